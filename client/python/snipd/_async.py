"""The asyncio client. Any number of tasks in one event loop may share one."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import socket
import weakref
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _wire
from ._socket import Socket
from ._types import Error, Judged, Options, Output, Result
from ._wire import Message

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


def _settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class _Socket(Socket):
    """
    asyncio's own streams drop unread data when a write fails, and with it the reason why snipd
    turned a caller away. Its `sock_recv` can drop data when it is cancelled.
    """

    def __init__(self, path: str) -> None:
        self.loop = asyncio.get_running_loop()
        # Connecting waits only if snipd's backlog is full.
        super().__init__(path)

    async def deliver(self, data: bytes) -> None:
        sent: asyncio.Future[None] = self.loop.create_future()

        def done() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self.loop.call_soon_threadsafe(_settle, sent)

        if self.send(data, done):
            await sent

    async def next_line(self) -> bytes:
        """As `peek_line`. The socket must not be closed meanwhile, since the loop watches it."""
        while True:
            try:
                return self.peek_line(socket.MSG_DONTWAIT)
            except BlockingIOError:
                if self._closed:
                    return b""
            readable: asyncio.Future[None] = self.loop.create_future()
            descriptor = self.fileno()
            try:
                self.loop.add_reader(descriptor, _settle, readable)
                await readable
            finally:
                self.loop.remove_reader(descriptor)


class _Connection:
    """Many requests in flight, and a task that hands each its reply."""

    def __init__(self, path: str) -> None:
        self._socket = _Socket(path)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message]] = {}
        self._open = True
        weakref.finalize(self, self._socket.close)
        self._reader = asyncio.create_task(self._read())
        # A task that is cancelled before its first step runs none of its code.
        self._reader.add_done_callback(lambda _: self._end(_wire.lost()))

    @property
    def usable(self) -> bool:
        return self._open and self._socket.loop is asyncio.get_running_loop()

    async def ask(self, request: Message) -> Message:
        number = next(self._numbers)
        line = _wire.encode(request, number)
        future: asyncio.Future[Message] = self._socket.loop.create_future()
        self._waiting[number] = future
        try:
            self._socket.send(line)
            return await future
        except BaseException:
            future.cancel()
            self._socket.send(_wire.cancel_line(number))
            raise

    async def _read(self) -> None:
        try:
            while True:
                reply = _wire.decode(await self._socket.next_line())
                self._socket.drop_line()
                future = self._waiting.pop(reply["id"])
                if not future.done():
                    future.set_result(reply)
        except Error as error:
            self._end(error)

    def _end(self, failure: Error) -> None:
        self._open = False
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(failure)
        self._socket.close()

    async def close(self) -> None:
        if self.usable:
            self._socket.hang_up()
            await self._reader


class AsyncStream:
    """A run whose output arrives as it is written. Closing it early cancels the run."""

    def __init__(self, path: str, line: bytes) -> None:
        self._socket = _Socket(path)
        self._result: Result | None = None
        self._reading = asyncio.Lock()
        weakref.finalize(self, self._socket.close)
        self._socket.send(line)

    def __aiter__(self) -> AsyncIterator[Output]:
        return self._events(Output)

    def verdicts(self) -> AsyncIterator[Judged]:
        """With `cases`: yields each one's verdict in order, as it is reached."""
        return self._events(Judged)

    async def _events(self, kind: type[T]) -> AsyncIterator[T]:
        while self._result is None:
            async with self._reading:
                line = await self._socket.next_line()
            try:
                item = _wire.event_or_result(line)
            except Error:
                await self.close()
                raise
            if isinstance(item, Result):
                self._result = item
                await self.close()
            else:
                self._socket.drop_line()
                if isinstance(item, kind):
                    yield item

    async def result(self) -> Result:
        """Waits for the run's end, dropping any output that was not read."""
        async for _ in self:
            pass
        assert self._result
        return self._result

    async def write(self, data: str | bytes = b"", *, eof: bool = False) -> None:
        """Feeds a run that has `stdin_open`. It waits while the run does not read."""
        await self._socket.deliver(_wire.stdin_lines(data, eof))

    async def cancel(self) -> None:
        """Ends the run. Its result still comes, with the status `cancelled`."""
        self._socket.send(_wire.cancel_line(_wire.STREAM_ID))

    async def close(self) -> None:
        self._socket.hang_up()
        async with self._reading:
            self._socket.close()

    async def __aenter__(self) -> AsyncStream:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncClient:
    """Connects on first use, and again after the connection ends."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = _wire.socket_path(path)
        self._connection: _Connection | None = None

    async def run(self, language: str, code: str, **options: Unpack[Options]) -> Result:
        """Runs a snippet to its end. Cancelling the task ends the run."""
        return _wire.result(await self._ask(_wire.exec_request(language, code, options)))

    def stream(
        self, language: str, code: str, *, stdin_open: bool = False, **options: Unpack[Options]
    ) -> AsyncStream:
        """Starts a run on a connection of its own, so that a slow reader holds up no other."""
        return AsyncStream(self.path, _wire.stream_line(language, code, options, stdin_open))

    async def info(self) -> dict[str, Any]:
        """The languages, tiers and databases that this caller may use."""
        return _wire.accepted(await self._ask({"op": "info"}))

    async def sessions(self) -> list[dict[str, Any]]:
        """This caller's sessions. They outlive the client."""
        return list(_wire.accepted(await self._ask({"op": "session_list"}))["sessions"])

    async def close_session(self, name: str) -> bool:
        """False if there was none of that name."""
        request = {"op": "session_close", "session": name}
        return bool(_wire.accepted(await self._ask(request))["closed"])

    async def _ask(self, request: Message) -> Message:
        if not (self._connection and self._connection.usable):
            self._connection = _Connection(self.path)
        return await self._connection.ask(request)

    async def close(self) -> None:
        """Cancels what `run` has in flight."""
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

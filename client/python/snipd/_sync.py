"""The blocking client. Any number of threads may share one."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from typing import TYPE_CHECKING, Any, TypeVar

from . import _wire
from ._socket import Socket
from ._types import Error, Judged, Options, Output, Result
from ._wire import Message

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
# The caller of a longer request waits until it is sent, so that few such are held at once.
_SHORT_LINE = 16 << 10


class _Connection:
    """Many requests in flight, and a thread that hands each its reply."""

    def __init__(self, path: str) -> None:
        self._socket = Socket(path)
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[Future[Any], Callable[[Message], object]]] = {}
        self._failure: Error | None = None
        threading.Thread(target=self._read, name="snipd", daemon=True).start()

    @property
    def usable(self) -> bool:
        return self._failure is None and not self._socket.inherited

    def ask(self, request: Message, shape: Callable[[Message], T]) -> Future[T]:
        number = next(self._numbers)
        line = _wire.encode(request, number)
        future: Future[T] = Future()
        with self._lock:
            if self._failure:
                future.set_exception(self._failure)
                return future
            self._waiting[number] = future, shape
        future.add_done_callback(lambda _: self._cancel(number) if future.cancelled() else None)
        try:
            if len(line) > _SHORT_LINE:
                self._socket.send_and_wait(line)
            else:
                self._socket.send(line)
        except BaseException:
            future.cancel()
            raise
        return future

    def _cancel(self, number: int) -> None:
        if self.usable:
            self._socket.send(_wire.cancel_line(number))

    def _read(self) -> None:
        failure: Error = _wire.lost()
        try:
            while True:
                self._deliver(_wire.decode(self._socket.peek_line()))
                self._socket.drop_line()
        except Error as error:
            failure = error
        finally:
            with self._lock:
                self._failure = failure
            self._socket.close()
            for future, _ in self._waiting.values():
                with contextlib.suppress(InvalidStateError):
                    future.set_exception(failure)

    def _deliver(self, reply: Message) -> None:
        future, shape = self._waiting[reply["id"]]
        with contextlib.suppress(InvalidStateError):  # cancelled meanwhile
            try:
                future.set_result(shape(reply))
            except Error as refusal:
                future.set_exception(refusal)
        del self._waiting[reply["id"]]

    def close(self) -> None:
        if self.usable:
            self._socket.hang_up()


class Stream:
    """A run whose output arrives as it is written. Closing it early cancels the run."""

    def __init__(self, path: str, line: bytes) -> None:
        self._socket = Socket(path)
        self._result: Result | None = None
        weakref.finalize(self, self._socket.close)
        self._socket.send(line)

    def __iter__(self) -> Iterator[Output]:
        return self._events(Output)

    def verdicts(self) -> Iterator[Judged]:
        """With `cases`: yields each one's verdict in order, as it is reached."""
        return self._events(Judged)

    def _events(self, kind: type[T]) -> Iterator[T]:
        while self._result is None:
            try:
                item = _wire.event_or_result(self._socket.peek_line())
            except Error:
                self.close()
                raise
            if isinstance(item, Result):
                self._result = item
                self.close()
            else:
                self._socket.drop_line()
                if isinstance(item, kind):
                    yield item

    def result(self) -> Result:
        """Waits for the run's end, dropping any output that was not read."""
        for _ in self:
            pass
        assert self._result
        return self._result

    def write(self, data: str | bytes = b"", *, eof: bool = False) -> None:
        """Feeds a run that has `stdin_open`. It blocks while the run does not read."""
        self._socket.send_and_wait(_wire.stdin_lines(data, eof))

    def cancel(self) -> None:
        """Ends the run. Its result still comes, with the status `cancelled`."""
        self._socket.send(_wire.cancel_line(_wire.STREAM_ID))

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Client:
    """Connects on first use, and again after the connection ends."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = _wire.socket_path(path)
        self._lock = threading.Lock()
        self._connection: _Connection | None = None

    def run(self, language: str, code: str, **options: Unpack[Options]) -> Result:
        """Runs a snippet to its end. Ctrl-C cancels it."""
        future = self.submit(language, code, **options)
        try:
            return future.result()
        finally:
            future.cancel()

    def submit(self, language: str, code: str, **options: Unpack[Options]) -> Future[Result]:
        """Starts a run without waiting. Cancelling the future ends the run."""
        return self._ask(_wire.exec_request(language, code, options), _wire.result)

    def stream(
        self, language: str, code: str, *, stdin_open: bool = False, **options: Unpack[Options]
    ) -> Stream:
        """Starts a run on a connection of its own, so that a slow reader holds up no other."""
        return Stream(self.path, _wire.stream_line(language, code, options, stdin_open))

    def info(self) -> dict[str, Any]:
        """The languages, tiers and databases that this caller may use."""
        return self._ask({"op": "info"}, _wire.accepted).result()

    def sessions(self) -> list[dict[str, Any]]:
        """This caller's sessions. They outlive the client."""
        return list(self._ask({"op": "session_list"}, _wire.accepted).result()["sessions"])

    def close_session(self, name: str) -> bool:
        """False if there was none of that name."""
        request = {"op": "session_close", "session": name}
        return bool(self._ask(request, _wire.accepted).result()["closed"])

    def _ask(self, request: Message, shape: Callable[[Message], T]) -> Future[T]:
        with self._lock:
            if not (self._connection and self._connection.usable):
                self._connection = _Connection(self.path)
                weakref.finalize(self, self._connection.close)
            connection = self._connection
        future = connection.ask(request, shape)
        # The client must outlive its runs, even if the caller keeps only their futures.
        future.add_done_callback(lambda _: self)
        return future

    def close(self) -> None:
        """Cancels what `run` and `submit` have in flight."""
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

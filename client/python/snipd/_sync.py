"""The blocking client. Any number of threads may share one."""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from typing import TYPE_CHECKING, Any, TypeVar

from . import _wire
from ._types import Error, Options, Output, Result
from ._wire import Message

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


class _Socket:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        try:
            self._socket.connect(path)
        except OSError as cause:
            self._socket.close()
            raise _wire.unreachable(path, cause) from cause
        self._lines = self._socket.makefile("rb")
        self._sending = threading.Lock()

    def send(self, data: bytes) -> None:
        # The reader reports a failure, for snipd may have left its reason to be read.
        with self._sending, contextlib.suppress(OSError):
            try:
                self._socket.sendall(data)
            except KeyboardInterrupt:
                self.hang_up()  # nothing can follow half a line
                raise

    def read_line(self) -> bytes:
        try:
            return self._lines.readline()
        except (OSError, ValueError):  # reset, or closed by another thread
            return b""

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._lines.close()
        with self._sending:
            self._socket.close()


class _Connection:
    """Many requests in flight, and a thread that hands each its reply."""

    def __init__(self, path: str) -> None:
        self._socket = _Socket(path)
        self._pid = os.getpid()
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[Future[Any], Callable[[Message], object]]] = {}
        self._failure: Error | None = None
        threading.Thread(target=self._read, name="snipd", daemon=True).start()

    @property
    def usable(self) -> bool:
        """A forked child has the socket, but not the thread."""
        return self._failure is None and self._pid == os.getpid()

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
        self._socket.send(line)
        return future

    def _cancel(self, number: int) -> None:
        self._socket.send(_wire.cancel_line(number))

    def _read(self) -> None:
        failure: Error = _wire.lost()
        try:
            while True:
                self._deliver(_wire.decode(self._socket.read_line()))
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
        self._socket = _Socket(path)
        self._result: Result | None = None
        self._socket.send(line)

    def __iter__(self) -> Iterator[Output]:
        while self._result is None:
            try:
                item = _wire.output_or_result(self._socket.read_line())
            except Error:
                self.close()
                raise
            if isinstance(item, Output):
                yield item
            else:
                self._result = item
                self.close()

    def result(self) -> Result:
        """Waits for the run's end, dropping any output that was not read."""
        for _ in self:
            pass
        assert self._result
        return self._result

    def write(self, data: str | bytes = b"", *, eof: bool = False) -> None:
        """Feeds a run that has `stdin_open`. It blocks while the run does not read."""
        self._socket.send(_wire.stdin_lines(data, eof))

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

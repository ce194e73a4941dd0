"""One socket to snipd, which an interruption cannot leave in the middle of a line.

A signal handler may raise between any two steps of the main thread, and a task may be cancelled
at any `await`. So a thread of the socket's own does the writing, and what is read is stored in
the same step that reads it.
"""

from __future__ import annotations

import contextlib
import os
import queue
import socket
import threading
from collections.abc import Callable

from . import _wire
from ._types import Error

_READ_SIZE = 64 << 10


def _from_a_handler(error: OSError) -> bool:
    """A failed system call has no frame below that of its caller, and a signal handler has."""
    return bool(error.__traceback__ and error.__traceback__.tb_next)


class Socket:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        try:
            self._socket.connect(path)
        except OSError as cause:
            self._socket.close()
            if _from_a_handler(cause):
                raise
            raise _wire.unreachable(path, cause) from cause
        self._pid = os.getpid()
        self._closed = False
        self._receiving = threading.RLock()
        self._unread: list[bytes] = []
        self._unsent: queue.SimpleQueue[tuple[bytes, Callable[[], object] | None] | None]
        self._unsent = queue.SimpleQueue()
        threading.Thread(target=self._write, name="snipd-writer", daemon=True).start()

    @property
    def inherited(self) -> bool:
        """A forked child has the socket, but not the thread."""
        return self._pid != os.getpid()

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, data: bytes, done: Callable[[], object] | None = None) -> bool:
        """Queues whole lines. If this is true, `done` is called once they have gone, or cannot."""
        if self.inherited:
            raise Error("a forked child cannot write to a run that its parent started")
        self._unsent.put((data, done))
        return not self._closed

    def send_and_wait(self, data: bytes) -> None:
        unsent = threading.Lock()
        unsent.acquire()
        if self.send(data, unsent.release):
            unsent.acquire()

    def _write(self) -> None:
        while item := self._unsent.get():
            # The reader reports a failure, for snipd may have left its reason to be read.
            with contextlib.suppress(OSError):
                self._socket.sendall(item[0], socket.MSG_NOSIGNAL)
            if item[1]:
                item[1]()
            del item  # it may be large, and the next wait long
        with self._receiving:
            self._socket.close()

    def peek_line(self, flags: int = 0) -> bytes:
        """The next line, until `drop_line`. At the socket's end it is empty.

        With MSG_DONTWAIT, it raises BlockingIOError where it would wait.
        """
        unread = self._unread
        with self._receiving:
            while not unread or (unread[-1] and b"\n" not in unread[-1]):
                try:
                    # No handler can run between these two calls, as C makes both.
                    unread.extend(map(self._socket.recv, [_READ_SIZE], [flags]))
                except OSError as error:
                    if isinstance(error, BlockingIOError) or _from_a_handler(error):
                        raise
                    unread.append(b"")
            end = unread[-1].find(b"\n") + 1
            return b"".join([*unread[:-1], unread[-1][:end]]) if end else b""

    def drop_line(self) -> None:
        rest = self._unread[-1].partition(b"\n")[2]
        self._unread[:] = [rest] if rest else []

    def hang_up(self) -> None:
        if not self.inherited:
            try:
                self._socket.shutdown(socket.SHUT_RDWR)
            except OSError as error:
                if _from_a_handler(error):
                    raise

    def close(self) -> None:
        self._closed = True
        self._unsent.put(None)
        self.hang_up()
        if self.inherited:
            self._socket.close()

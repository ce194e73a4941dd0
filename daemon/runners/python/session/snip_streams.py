"""Standard streams that keep one call's output out of another's. Runs confined.

Threads and tasks belong to the call that started them. What they print after it is dropped.
"""

import contextvars
import functools
import io
import sys
import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Tasks inherit this. Threads do not, and carry an attribute.
owner: "contextvars.ContextVar[object]" = contextvars.ContextVar("snip_call")
running = object()
start_thread = threading.Thread.start
follows_pools = False
is_buffered = False


def asking_call() -> object:
    return owner.get(None) or getattr(threading.current_thread(), "_snip_call", running)


class Output(io.FileIO):
    def write(self, data: "Any") -> int:
        size = memoryview(data).nbytes
        done = super().write(data) if asking_call() is running else size
        # A signal may cut a write short, and the text layer would not notice.
        while done < size:
            done += super().write(bytes(data)[done:])
        return size


class Buffer(io.BufferedWriter):
    """A snippet may keep one past its call, and then nothing would flush it."""

    call: object

    def write(self, data: "Any") -> int:
        if asking_call() is not running:
            return memoryview(data).nbytes
        size = super().write(data)
        if self.call is not running:
            self.flush()
        return size

    def flush(self) -> None:
        if asking_call() is running:
            super().flush()


class Text(io.TextIOWrapper):
    """What has entered a buffer has no owner any more."""

    def write(self, text: str) -> int:
        return len(text) if is_buffered and asking_call() is not running else super().write(text)

    def flush(self) -> None:
        if not is_buffered or asking_call() is running:
            super().flush()


@functools.wraps(start_thread)
def start_owned_thread(thread: "Any") -> None:
    thread._snip_call = asking_call()
    start_thread(thread)


def follow_pools(executor: "Any") -> None:
    """A pool's threads outlast calls, so there each piece of work has an owner."""
    submit = executor.submit

    @functools.wraps(submit)
    def submit_owned(pool: object, function: "Any", /, *args: object, **keywords: object) -> "Any":
        call = asking_call()

        def work() -> "Any":
            owner.set(call)
            return function(*args, **keywords)

        return submit(pool, work)

    executor.submit = submit_owned


def renew(name: str, stream: "Any") -> None:
    """A stream that the snippet put in the standard one's place stays there."""
    if getattr(sys, name) is getattr(sys, f"__{name}__"):
        setattr(sys, name, stream)
    setattr(sys, f"__{name}__", stream)


def is_closed(stream: "Any") -> bool:
    try:
        return bool(getattr(stream, "closed", False))
    except ValueError:
        return True  # Its buffer was detached.


def is_usable(stream: "Any") -> bool:
    return isinstance(stream, Text) and not is_closed(stream)


def open_output(fd: int, name: str) -> "Any":
    output = Output(fd, "w", closefd=False)
    output.name = f"<{name}>"
    if not is_buffered:
        return output
    buffer = Buffer(output, getattr(output, "_blksize"))
    buffer.call = running
    return buffer


def set_buffering(wanted: bool) -> None:
    """Changes the streams in place, since earlier calls may hold them."""
    global is_buffered
    is_buffered = wanted
    for fd, name in (1, "stdout"), (2, "stderr"):
        stream = getattr(sys, f"__{name}__")
        if is_usable(stream):
            try:
                stream.flush()
            except OSError:
                pass  # The snippet has closed the descriptor.
            stream.__init__(
                open_output(fd, name), stream.encoding, stream.errors,
                line_buffering=wanted and fd == 2, write_through=not wanted,
            )  # fmt: skip


def begin_call() -> None:
    global running, follows_pools
    running = object()
    owner.set(running)
    if not follows_pools and "concurrent.futures.thread" in sys.modules:
        follow_pools(sys.modules["concurrent.futures.thread"].ThreadPoolExecutor)
        follows_pools = True
    # The old one may have read ahead.
    renew("stdin", open(0, encoding="utf-8", errors="surrogateescape", newline="\n", closefd=False))
    sys.stdin = sys.__stdin__
    for fd, name, errors in (1, "stdout", "surrogateescape"), (2, "stderr", "backslashreplace"):
        if not is_usable(getattr(sys, f"__{name}__")):
            stream = Text(open_output(fd, name), "utf-8", errors, write_through=True)
            setattr(stream, "mode", "w")
            renew(name, stream)
        if is_closed(getattr(sys, name)):
            setattr(sys, name, getattr(sys, f"__{name}__"))


def end_call() -> None:
    global running
    if is_buffered:
        set_buffering(False)
    running = object()


setattr(threading.Thread, "start", start_owned_thread)

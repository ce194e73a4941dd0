"""A session's standard streams, which outlast whatever a call does to them. Runs confined."""

import io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

buffered_call: object = None


class Output(io.FileIO):
    def write(self, data: "Any") -> int:
        size = memoryview(data).nbytes
        done = super().write(data)
        # A signal may cut a write short, and the text layer would not notice.
        while done < size:
            done += super().write(bytes(data)[done:])
        return size


class Buffer(io.BufferedWriter):
    """A snippet may keep one past its call, and then nothing would flush it."""

    call: object

    def write(self, data: "Any") -> int:
        size = super().write(data)
        if self.call is not buffered_call:
            self.flush()
        return size


class Text(io.TextIOWrapper):
    """Tells the session's streams from a snippet's."""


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
    if not buffered_call:
        return output
    buffer = Buffer(output, getattr(output, "_blksize"))
    buffer.call = buffered_call
    return buffer


def set_buffering(wanted: bool) -> None:
    """Changes the streams in place, since earlier calls may hold them."""
    global buffered_call
    buffered_call = object() if wanted else None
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
    if buffered_call:
        set_buffering(False)

"""Turns requests into lines and lines into replies. No I/O happens here."""

from __future__ import annotations

import dataclasses
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ._types import (
    CaseResult, Change, Compilation, Denial, Difference, Disconnected, Earlier, Error, Image,
    Judged, Output, Refused, Result, Step, Table,
)  # fmt: skip

Message = dict[str, Any]
Outcome = TypeVar("Outcome", bound="Result | Step")

MAX_LINE = 64 << 20
MAX_DEPTH = 128
STDIN_PIECE = 256 << 10
# A stream has a connection to itself, so its run needs no number of its own.
STREAM_ID = 0


def socket_path(given: str | os.PathLike[str] | None) -> str:
    return os.fspath(given or os.environ.get("SNIP_SOCKET") or "/run/snipd/snipd.sock")


def unreachable(path: str, cause: OSError) -> Disconnected:
    return Disconnected(
        f"cannot reach snipd at {path} ({cause.strerror or cause}): "
        "start it with 'sudo systemctl start snipd.socket', or set SNIP_SOCKET"
    )


def lost() -> Disconnected:
    return Disconnected("the connection to snipd ended unanswered; the code may have run")


def _bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _base64(data: str | bytes) -> str:
    return b64encode(_bytes(data)).decode()


def _directories(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    if isinstance(paths, (str, os.PathLike)):
        raise TypeError("mounts is a list of directories, not one")
    return [os.path.abspath(path) for path in paths]


def _nests_within(value: object, depth: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, (list, tuple)):
        return True
    return depth > 0 and all(_nests_within(item, depth - 1) for item in value)


def _encoded(fields: Mapping[str, object]) -> Message:
    """For a request, and for a case or a checker in it."""
    message: Message = {}
    for name, value in fields.items():
        if value is not None:
            key, encoder = _ENCODERS.get(name, (name, lambda same: same))
            message[key] = encoder(value)
    return message


# The fields that do not travel as they are given: their name on the wire, and their form there.
_ENCODERS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "stdin": ("stdin_base64", _base64),
    "files": ("files", lambda files: {name: _base64(data) for name, data in files.items()}),
    "env": ("env", dict),
    "workspace": ("workspace", os.path.abspath),
    "cases": ("cases", lambda cases: [_encoded(case) for case in cases]),
    "expected": ("expected_base64", _base64),
    "checker": ("checker", _encoded),
    "cwd": ("cwd", os.fspath),
    "mounts": ("mounts", _directories),
}

# Likewise for results.
_DECODERS: dict[str, Callable[[Any], object]] = {
    "files": lambda files: {name: b64decode(data) for name, data in files.items()},
    "images": lambda images: [Image(i["mime_type"], b64decode(i["data"])) for i in images],
    "tables": lambda tables: [Table(t["columns"], t["rows"]) for t in tables],
    "changes": lambda changes: [Change(c["path"], c["change"]) for c in changes],
    "earlier": lambda e: Earlier(e["stdout"], e["stderr"], bool(e.get("truncated"))),
    "denials": lambda denials: [Denial(d["kind"], d["what"], d["rule"]) for d in denials],
    "compile": lambda step: _decoded(Compilation, step),
    "cases": lambda cases: [_decoded(CaseResult, case) for case in cases],
    "checker": lambda step: _decoded(Step, step),
    "difference": lambda d: Difference(d["line"], d["expected"], d["got"]),
}


def exec_request(language: str, code: str, options: Mapping[str, object]) -> Message:
    for name in options:
        if name in ("op", "id", "stream", "stdin_open"):
            raise TypeError(f"{name!r} is not an option; for streaming, call stream()")
    return {"language": language, "code": code, **_encoded(options)}


def encode(request: Message, number: int) -> bytes:
    """Refuses what snipd could not find the id in, as that would cost the whole connection."""
    if not _nests_within(request, MAX_DEPTH):
        raise Refused("bad_request", f"the request is nested more than {MAX_DEPTH} deep")
    line = json.dumps({"id": number, **request}, allow_nan=False).encode() + b"\n"
    if len(line) > MAX_LINE:
        raise Refused("too_large", f"the request takes {len(line)} bytes; the most is 64 MiB")
    return line


def stream_line(language: str, code: str, options: Mapping[str, object], stdin_open: bool) -> bytes:
    request = exec_request(language, code, options)
    return encode({**request, "stream": True, "stdin_open": stdin_open}, STREAM_ID)


def stdin_lines(data: str | bytes, eof: bool) -> bytes:
    whole = _bytes(data)
    pieces = (whole[at:at + STDIN_PIECE] for at in range(0, len(whole), STDIN_PIECE))
    lines = [encode({"op": "stdin", "data_base64": _base64(piece)}, STREAM_ID) for piece in pieces]
    return b"".join(lines) + (encode({"op": "stdin", "eof": True}, STREAM_ID) if eof else b"")


def cancel_line(number: int) -> bytes:
    return encode({"op": "cancel"}, number)


def decode(line: bytes) -> Message:
    """Raises what ends the connection: its end, or a refusal that is for no one request."""
    if not line.endswith(b"\n"):
        raise lost()
    try:
        reply: Message = json.loads(line)
    except ValueError as cause:
        raise Error(f"cannot read snipd's reply: {cause}") from cause
    if reply.get("id") is not None:
        return reply
    # These are about one line that snipd could not read, and say nothing of the runs in flight.
    if reply.get("error", {}).get("code") in ("bad_request", "too_large"):
        raise lost()
    return accepted(reply)


def accepted(reply: Message) -> Message:
    if "error" in reply:
        raise Refused(reply["error"]["code"], reply["error"]["message"])
    return {name: value for name, value in reply.items() if name != "id"}


def _exact(reply: Message, name: str) -> bytes:
    exact = reply.get(name + "_base64")
    return _bytes(reply.get(name, "")) if exact is None else b64decode(exact)


def _decoded(kind: type[Outcome], reply: Message) -> Outcome:
    """A field that a later snipd adds is left out."""
    fields = {f.name: reply[f.name] for f in dataclasses.fields(kind) if f.name in reply}
    for name in fields.keys() & _DECODERS.keys():
        fields[name] = _DECODERS[name](fields[name])
    fields.update(stdout_bytes=_exact(reply, "stdout"), stderr_bytes=_exact(reply, "stderr"))
    make: Callable[..., Outcome] = kind
    return make(**fields)


def result(reply: Message) -> Result:
    return _decoded(Result, accepted(reply))


def event_or_result(line: bytes) -> Output | Judged | Result:
    reply = decode(line)
    if reply.get("event") == "case":
        return Judged(reply["index"], reply["verdict"])
    return Output(reply["event"], _exact(reply, "data")) if "event" in reply else result(reply)

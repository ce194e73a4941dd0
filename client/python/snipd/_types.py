"""What callers pass and get back. snipd-protocol(7) has the meaning of each field."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict


class Options(TypedDict, total=False):
    """The optional fields of a request. None counts as absent."""

    tier: str | None
    timeout_ms: int | None
    cpu_limit_ms: int | None
    memory_mb: int | None
    stdin: str | bytes | None
    args: Sequence[str] | None
    env: Mapping[str, str] | None
    files: Mapping[str, str | bytes] | None
    fetch: Sequence[str] | None
    workspace: str | os.PathLike[str] | None
    input: Any
    database: str | None
    format: Literal["csv", "table", "markdown", "json"] | None
    session: str | None


class Output(NamedTuple):
    """A piece of a streamed run's output."""

    stream: Literal["stdout", "stderr"]
    data: bytes


class Image(NamedTuple):
    mime_type: str
    data: bytes


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]


class Denial(NamedTuple):
    """Something that the sandbox blocked, and the `file:line` of the policy that did it."""

    kind: str
    what: str
    rule: str


@dataclass(frozen=True)
class Result:
    """How a run ended. A snippet that fails is still a result.

    With `fault`, the outcome is not the program's own, and is no verdict on it.
    """

    language: str
    tier: str
    status: str
    exit_code: int
    stdout: str
    stderr: str
    stdout_bytes: bytes = field(repr=False)
    stderr_bytes: bytes = field(repr=False)
    duration_ms: float
    queue_ms: float
    cpu_ms: float
    memory_peak_bytes: int | None = None
    message: str | None = None
    signal: str | None = None
    session_state: Literal["new", "kept", "lost"] | None = None
    value: Any = None
    truncated: dict[str, int] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    images: list[Image] = field(default_factory=list, repr=False)
    denials: list[Denial] = field(default_factory=list)
    cpu_wait_ms: float = 0
    fault: str | None = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"


class Error(Exception):
    """A request that got no result."""


class Refused(Error):
    """`code` is the protocol's, such as `busy`. Nothing has run."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class Disconnected(Error, ConnectionError):
    """snipd cannot be reached, or the connection ended first. The next request reconnects."""

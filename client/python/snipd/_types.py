"""What callers pass and get back. snipd-protocol(7) has the meaning of each field."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict


Verdict = Literal[
    "accepted", "wrong_answer", "output_limit", "checker_error", "skipped",
    "error", "signal", "timeout", "cpu_limit", "memory_limit", "cancelled",
]  # fmt: skip


class Case(TypedDict, total=False):
    """One input for the program. Without `expected` or a checker, it need only end `ok`."""

    stdin: str | bytes | None
    args: Sequence[str] | None
    expected: str | bytes | None


class _Program(TypedDict):
    language: str
    code: str


class Checker(_Program, total=False):
    """A program that judges each case's output. Without `files`, it gets the request's."""

    files: Mapping[str, str | bytes] | None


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
    cwd: str | os.PathLike[str] | None
    mounts: Sequence[str | os.PathLike[str]] | None
    patch: bool | None
    input: Any
    database: str | None
    format: Literal["csv", "table", "markdown", "json"] | None
    session: str | None
    checkpoint: str | None
    restore: str | None
    recover: bool | None
    background: bool | None
    beside_files: bool | None
    buffered: bool | None
    compile_timeout_ms: int | None
    cases: Sequence[Case] | None
    compare: Literal["lines", "exact", "tokens"] | None
    tolerance: float | None
    checker: Checker | None
    stop_on_failure: bool | None


class Output(NamedTuple):
    """A piece of a streamed run's output."""

    stream: Literal["stdout", "stderr"]
    data: bytes


class Judged(NamedTuple):
    """A streamed run's word that a case has its verdict."""

    number: int  # its index in `cases`
    verdict: Verdict


class Image(NamedTuple):
    mime_type: str
    data: bytes


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]


class Change(NamedTuple):
    """A file that a draft changed, relative to the workspace."""

    path: str
    change: Literal["added", "modified", "deleted"]


class Earlier(NamedTuple):
    """The end of what a background session printed between two calls."""

    stdout: str
    stderr: str
    truncated: bool


class Denial(NamedTuple):
    """Something that the sandbox blocked, and the `file:line` of the policy that did it."""

    kind: str
    what: str
    rule: str


class Difference(NamedTuple):
    """Where an output first goes wrong. An excerpt is None if that text had ended."""

    line: int
    expected: str | None
    got: str | None


@dataclass(frozen=True)
class Step:
    """How one sandbox of a request ended: the compiler's, a case's or a checker's."""

    status: str | None = None
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    stdout_bytes: bytes = field(default=b"", repr=False)
    stderr_bytes: bytes = field(default=b"", repr=False)
    duration_ms: float = 0
    queue_ms: float = 0
    cpu_ms: float = 0
    cpu_wait_ms: float = 0
    memory_peak_bytes: int | None = None
    message: str | None = None
    signal: str | None = None
    fault: str | None = None
    truncated: dict[str, int] = field(default_factory=dict)
    denials: list[Denial] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.status == "ok"


@dataclass(frozen=True)
class Compilation(Step):
    cached: bool = False


@dataclass(frozen=True)
class CaseResult(Step):
    """A case that was skipped has no `status` and no `exit_code`."""

    verdict: Verdict = "skipped"
    difference: Difference | None = None
    checker: Step | None = None

    @property
    def ok(self) -> bool:
        return self.verdict == "accepted"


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
    session_state: Literal["new", "kept", "rolled_back", "lost"] | None = None
    value: Any = None
    truncated: dict[str, int] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    images: list[Image] = field(default_factory=list, repr=False)
    denials: list[Denial] = field(default_factory=list)
    cpu_wait_ms: float = 0
    fault: str | None = None
    compile: Compilation | None = None
    cases: list[CaseResult] = field(default_factory=list)
    passed: int | None = None
    changes: list[Change] | None = None
    patch: str | None = field(default=None, repr=False)
    patch_error: str | None = None
    earlier: Earlier | None = None
    run: int | None = None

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

"""Run code snippets in snipd's sandboxes."""

from ._async import AsyncClient, AsyncStream
from ._sync import Client, Stream
from ._types import (
    Case, CaseResult, Change, Checker, Compilation, Denial, Difference, Disconnected, Earlier,
    Error, Image, Judged, Options, Output, Refused, Result, Step, Table, Verdict,
)  # fmt: skip

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Case",
    "CaseResult",
    "Change",
    "Checker",
    "Client",
    "Compilation",
    "Denial",
    "Difference",
    "Disconnected",
    "Earlier",
    "Error",
    "Image",
    "Judged",
    "Options",
    "Output",
    "Refused",
    "Result",
    "Step",
    "Stream",
    "Table",
    "Verdict",
]

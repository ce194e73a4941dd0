"""Run code snippets in snipd's sandboxes."""

from ._async import AsyncClient, AsyncStream
from ._sync import Client, Stream
from ._types import Denial, Disconnected, Error, Image, Options, Output, Refused, Result, Table

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Client",
    "Denial",
    "Disconnected",
    "Error",
    "Image",
    "Options",
    "Output",
    "Refused",
    "Result",
    "Stream",
    "Table",
]

"""One deadline for all the reads and writes of a blocking request.

httpx's timeouts start again with each byte, so a server that drips its headers would hold a call for ever.
"""

from __future__ import annotations

import os
import time
from contextvars import ContextVar
from typing import Any

import httpx

_WRITE_BYTES = 16_384
_CONNECTED = ("connect_tcp.complete", "connect_unix_socket.complete", "start_tls.complete")

current: ContextVar[float | None] = ContextVar("toolhaft_openapi_deadline", default=None)
"""When the request that this thread is making must end, by `time.monotonic`."""


def watch_connections(event: str, info: dict[str, Any]) -> None:
    """For httpx's `trace` extension, which shows each new connection before anything is sent on it."""
    if event.endswith(_CONNECTED):
        _watch(info["return_value"])


def _watch(stream: Any) -> None:
    read, write, extra_info, process = stream.read, stream.write, stream.get_extra_info, os.getpid()

    def write_in_time(buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _WRITE_BYTES):
            write(buffer[start : start + _WRITE_BYTES], _shortened(timeout, httpx.WriteTimeout))

    stream.read = lambda max_bytes, timeout=None: read(max_bytes, _shortened(timeout, httpx.ReadTimeout))
    stream.write = write_in_time
    # A pool drops an idle connection that is readable. So a forked child never shares one, even in the host's client.
    stream.get_extra_info = lambda name: (name == "is_readable" and os.getpid() != process) or extra_info(name)


def _shortened(timeout: float | None, error: type[httpx.TimeoutException]) -> float | None:
    if (deadline := current.get()) is None:
        return timeout
    if (left := deadline - time.monotonic()) <= 0:
        raise error("timed out")
    return min(left, timeout or left)

"""Serves on standard input and output, which nothing else in the process can then reach."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from mcp.server import Server


class StdioWire:
    """Takes both descriptors for good. Make it before the tools are imported: the SDK's own guard comes too late.

    From then on, what is printed goes to standard error and input is empty, for child processes too.
    """

    def __init__(self) -> None:
        sys.stdout.flush()
        self._input = open(os.dup(0), "rb", closefd=False)  # noqa: SIM115
        self._output = open(os.dup(1), "wb")  # noqa: SIM115
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    async def serve(self, server: Server[Any]) -> None:
        """Return when the client closes its end."""
        from mcp import stdio_server

        async with stdio_server(cast(Any, self._lines()), cast(Any, self)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _lines(self) -> AsyncIterator[str]:
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def read() -> None:
            with suppress(RuntimeError):  # the loop has closed
                for line in self._input:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
                loop.call_soon_threadsafe(lines.put_nowait, b"")

        # A daemon, so that an interrupt need not wait for the next line.
        threading.Thread(target=read, name="toolhaft-mcp-stdin", daemon=True).start()
        while line := await lines.get():
            if not line.isspace():
                yield line.decode("utf-8-sig", errors="replace")

    async def write(self, text: str) -> None:
        # This blocks only while the one client is not reading, and saves two thread hops for each message.
        with suppress(BrokenPipeError):
            self._output.write(text.encode())
            self._output.flush()

    async def flush(self) -> None:
        """`write` has flushed."""

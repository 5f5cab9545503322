"""A server that is a child process, on its standard input and output."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from toolhaft.integrations.mcp.gateway.link import Link
from toolhaft.integrations.mcp.gateway.messages import (
    EDGE,
    MAX_FROM_CLIENT,
    MAX_FROM_SERVER,
    Message,
    RpcError,
    Unanswered,
    dump,
    id_at_edge,
    parse,
    too_large,
)

_MAX_UNREAD = 4 * MAX_FROM_CLIENT
_GRACE_SECONDS = 2
_HURRIED_SECONDS = 1.5  # the official clients kill us 2 seconds after their signal


class Process:
    """Its standard error is ours. It leads a process group, since launchers such as npx leave the server as a child."""

    _child: asyncio.subprocess.Process | None = None

    def __init__(self, command: Sequence[str], env: Mapping[str, str], notify: Callable[[str], object]) -> None:
        self._command, self._env, self._notify = command, env, notify

    async def start(self, link: Link) -> None:
        program, *words = self._command
        pipe = asyncio.subprocess.PIPE
        try:
            # Windows finds npx.cmd only by its whole name.
            self._child = child = await asyncio.create_subprocess_exec(
                shutil.which(program) or program,
                *words,
                stdin=pipe,
                stdout=pipe,
                env=self._env,
                limit=MAX_FROM_SERVER,
                start_new_session=True,
            )
        except OSError as error:
            name = os.path.basename(program.partition(" ")[0])  # the rest of a command can hold a credential
            raise Unanswered(f"The server's program {name!r} cannot start: {error.strerror}.", was_sent=False) from None
        assert child.stdin
        assert child.stdout
        self._input, self._output = child.stdin, child.stdout
        self._reader = asyncio.create_task(self._read(child, link))

    def send(self, message: Message, schema: Any = None) -> None:
        if self._input.is_closing() or self._input.transport.get_write_buffer_size() > _MAX_UNREAD:
            raise Unanswered("The server has stopped reading its input.", was_sent=False)
        self._input.write(dump(message) + b"\n")

    async def _read(self, child: asyncio.subprocess.Process, link: Link) -> None:
        try:
            with suppress(asyncio.IncompleteReadError):
                while not self._output.at_eof():
                    await self._read_line(link)
            with suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), _GRACE_SECONDS)
        finally:
            link.end("The server has ended" + (f", with status {child.returncode}." if child.returncode else "."))

    async def _read_line(self, link: Link) -> None:
        try:
            line = await self._output.readuntil()
        except asyncio.IncompleteReadError as end:
            line = end.partial + b"\n"
        except asyncio.LimitOverrunError as overrun:
            problem = f"A message of the server {too_large(MAX_FROM_SERVER)}."
            self._notify(problem)
            link.fail(id_at_edge(*await self._skip_line(overrun.consumed)), Unanswered(problem))
            return
        try:
            payload = parse(line)
        except RpcError:
            if not line.isspace():  # most often a banner, or a stray print
                self._notify(f"The server wrote a line that is not JSON: {line[:200].decode(errors='replace').strip()}")
            link.fail(id_at_edge(line, line), Unanswered("The server's answer is not valid JSON."))
            return
        await link.receive(payload)

    async def _skip_line(self, buffered: int) -> tuple[bytes, bytes]:
        """Both ends of a line that is too long to keep."""
        head = await self._output.readexactly(EDGE)
        tail = (await self._output.readexactly(buffered - EDGE))[-EDGE:]
        while True:
            try:
                return head, tail + (await self._output.readuntil())[-EDGE:]
            except asyncio.LimitOverrunError as overrun:
                tail = (await self._output.readexactly(overrun.consumed))[-EDGE:]

    def terminate(self) -> None:
        """Pass on a signal to stop. Whoever sent it may kill us next, and could not reach the server's group."""
        if child := self._child:
            _stop(child, force=False)
            asyncio.get_running_loop().call_later(_HURRIED_SECONDS, partial(_stop, child, force=True))

    async def close(self) -> None:
        """As the protocol asks: close its input, then ask it to stop, and last make it."""
        if (child := self._child) is None:
            return
        self._input.close()
        try:
            for force in (False, True):
                with suppress(TimeoutError):
                    await asyncio.wait_for(child.wait(), _GRACE_SECONDS)
                _stop(child, force=force)
            with suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), _GRACE_SECONDS)
        except asyncio.CancelledError:
            _stop(child, force=True)
            raise
        finally:
            self._reader.cancel()


def _stop(child: asyncio.subprocess.Process, *, force: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL if force else signal.SIGTERM)

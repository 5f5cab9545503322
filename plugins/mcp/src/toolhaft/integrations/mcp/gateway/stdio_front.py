"""Serves the one client that has started us, on standard input and output."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from toolhaft.integrations.mcp.gateway.messages import (
    EDGE,
    INVALID_REQUEST,
    MAX_FROM_CLIENT,
    Message,
    RpcError,
    dump,
    id_at_edge,
    parse,
    response,
    too_large,
)
from toolhaft.integrations.mcp.gateway.process import Process
from toolhaft.integrations.mcp.gateway.relay import Relay
from toolhaft.integrations.mcp.gateway.settings import Gateway

_START_SECONDS = 30
_LAST_ANSWER_SECONDS = 5


class _Output:
    """The channel of every message."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def send(self, message: Any) -> bool:
        # This blocks only while the one client is not reading, which rightly holds the server back too.
        with suppress(OSError):
            self._file.write(dump(message) + b"\n")
            self._file.flush()
        return True

    def finish(self, reply: Message | list[Message] | None) -> None:
        if reply:
            self.send(reply)


async def serve_stdio(gateway: Gateway, source: BinaryIO, sink: BinaryIO) -> str | None:
    """Relay until either side ends. If that is the server, give the reason."""
    loop, output, caller = asyncio.get_running_loop(), _Output(sink), gateway.executor.host_context()
    relay = Relay(gateway, caller, output.send)
    input_ended, signalled = loop.create_future(), loop.create_future()

    def stop() -> None:
        if not signalled.done():
            signalled.set_result(None)
            if isinstance(relay.link.upstream, Process):
                relay.link.upstream.terminate()

    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # on Windows
            loop.add_signal_handler(number, stop)

    def receive(head: bytes, tail: bytes | None) -> None:
        try:
            if tail is not None:
                raise RpcError(INVALID_REQUEST, f"The message {too_large(MAX_FROM_CLIENT)}.")
            relay.receive(parse(head), output, caller)
        except RpcError as error:
            output.send(response(id_at_edge(head, tail or head), error.answer))

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            try:
                _read_lines(source, lambda *line: loop.call_soon_threadsafe(receive, *line))
            finally:
                loop.call_soon_threadsafe(input_ended.set_result, None)

    try:
        await relay.start()
        # A thread reads any kind of input on any system. It is a daemon, so that an exit need not wait for a line.
        threading.Thread(target=read, name="toolhaft-mcp-stdin", daemon=True).start()
        await asyncio.wait([input_ended, signalled, relay.ended], return_when=asyncio.FIRST_COMPLETED)
        reason = relay.ended.result() if relay.ended.done() and not (input_ended.done() or signalled.done()) else None
        last_answers = asyncio.create_task(_last_answers(relay))
        await asyncio.wait([last_answers, signalled], return_when=asyncio.FIRST_COMPLETED)
        last_answers.cancel()
        return reason
    finally:
        await relay.close()


def _read_lines(source: BinaryIO, take: Callable[[bytes, bytes | None], object]) -> None:
    """Give each line, or the two ends of one that is too long to keep."""
    while line := source.readline(MAX_FROM_CLIENT + 1):
        if len(line) > MAX_FROM_CLIENT:
            tail = line[-EDGE:]
            while not tail.endswith(b"\n") and (more := source.readline(MAX_FROM_CLIENT)):
                tail = tail[-EDGE:] + more[-EDGE:]
            take(line[:EDGE], tail)
        elif not line.isspace():
            take(line, None)


async def _last_answers(relay: Relay) -> None:
    """A script may pipe its requests in and close its end, and still read the answers."""
    if tasks := [each.task for each in relay.open if each.method != "subscriptions/listen"]:
        with suppress(TimeoutError):
            await asyncio.wait_for(relay.link.has_spoken.wait(), _START_SECONDS)
        await asyncio.wait(tasks, timeout=_LAST_ANSWER_SECONDS)

"""What Claude Code has reported of the model's replies: a wrapper around the SDK's reader of its messages.

A tool is told nothing of its session or of the reply that called it, and no hook is given the stop reason.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any

from claude_agent_sdk import Transport
from claude_agent_sdk._internal.query import Query

from toolhaft.execution import checked_arguments, mint_id, void_reason, wrap_member
from toolhaft.integrations.claude_agent.callers import SUPPORTED


class _WatchedTransport:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self.run_id = mint_id()
        self.unfinished: list[tuple[dict[str, Any], Any]] = []
        """Each `tool_use` block of this turn that must not run, with arguments that the executor refuses."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for message in self._transport.read_messages():
            if message.get("type") == "assistant":
                self._note(message.get("message") or {})
            elif message.get("type") == "result":
                self.unfinished.clear()
            yield message

    def _note(self, reply: dict[str, Any]) -> None:
        blocks = reply.get("content") or []
        for block in blocks:
            if isinstance(block, dict) and block.get("type") == "tool_use":
                checked = checked_arguments({}, reply.get("stop_reason"), last=block is blocks[-1])
                if void_reason(checked):
                    self.unfinished.append((block, checked))


_session: ContextVar[_WatchedTransport | None] = ContextVar("toolhaft_claude_session", default=None)


async def _read_watched(read: Callable[..., Any], query: Any) -> None:
    query.transport = _WatchedTransport(query.transport)
    _session.set(query.transport)  # the reader has a task of its own, and starts those that serve calls
    await read(query)


def watch_replies() -> None:
    wrap_member(Query, "_read_messages", _read_watched, supported=SUPPORTED)


def session_run_id() -> str | None:
    """An id for the connection to Claude Code that this call came over."""
    return session.run_id if (session := _session.get()) else None


def arguments_to_run(tool: str, tool_use_id: str | None, arguments: dict[str, Any]) -> Any:
    """`arguments`, or ones that are refused if the call's reply was cut off or withdrawn."""
    unfinished = session.unfinished if (session := _session.get()) else []
    for index, (block, refused) in enumerate(unfinished):
        is_equal = str(block.get("name")).endswith(f"__{tool}") and block.get("input") == arguments
        if block.get("id") == tool_use_id if tool_use_id else is_equal:
            if not tool_use_id:
                del unfinished[index]  # so that the model can make the same call again
            return refused
    return arguments

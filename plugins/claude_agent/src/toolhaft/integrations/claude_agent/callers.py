"""Whose query a call serves: a wrapper around `ClaudeSDKClient.connect` and `query`.

The SDK's tasks keep the context in which the client connected, and no hook runs where a query is sent.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from claude_agent_sdk import ClaudeSDKClient

from toolhaft import Executor, ToolContext, ToolResult, current_context, use_context
from toolhaft.execution import refuse_unless_bound, wrap_member
from toolhaft.tools import context_may_be_stale

SUPPORTED = "claude-agent-sdk>=0.2.205,<0.3"


class _Connection:
    """It has one owner for life: Claude Code merges queries, and background tasks outlast the one that began them."""

    def __init__(self, opened_in: ToolContext) -> None:
        self._owner = _owner_of(opened_in) if _owner_of(opened_in) != (None, None) else None
        self.is_shared = False
        self.sender: ToolContext | None = None
        """The context of the latest query. None if that was an iterable, whose messages may come from anywhere."""

    def note_query(self, prompt: object) -> None:
        ctx = current_context()
        self._owner = self._owner or _owner_of(ctx)
        self.is_shared |= _owner_of(ctx) != self._owner
        self.sender = ctx if isinstance(prompt, str) else None


_connections: WeakKeyDictionary[ClaudeSDKClient, _Connection] = WeakKeyDictionary()
_serving: ContextVar[_Connection | None] = ContextVar("toolhaft_claude_connection", default=None)


def _owner_of(ctx: ToolContext) -> tuple[str | None, str | None]:
    return ctx.tenant, ctx.user


async def _connect(connect: Callable[..., Any], client: ClaudeSDKClient, prompt: Any = None) -> None:
    connection = _connections[client] = _Connection(current_context())
    if prompt is not None:
        connection.note_query(prompt)
    token = _serving.set(connection)  # for the tasks that the SDK starts now
    try:
        await connect(client, prompt)
    finally:
        _serving.reset(token)


async def _query(query: Callable[..., Any], client: ClaudeSDKClient, prompt: Any, *args: Any, **options: Any) -> None:
    if connection := _connections.get(client):
        connection.note_query(prompt)
    await query(client, prompt, *args, **options)


def watch_clients() -> None:
    wrap_member(ClaudeSDKClient, "connect", _connect, supported=SUPPORTED)
    wrap_member(ClaudeSDKClient, "query", _query, supported=SUPPORTED)


def unknown_caller_refusal(executor: Executor) -> ToolResult | None:
    """The result for a call that may serve another tenant or user than `senders_context` would give it."""
    connection = _serving.get()
    if connection and connection.is_shared:
        why = "The client has served more than one tenant or user, and the SDK does not say whose call this is."
    elif not (connection and connection.sender) and context_may_be_stale():
        why = "use_context names a tenant or user that the client did not connect with."
    else:
        return None
    advice = "Give each client a use_context block of its own, around the whole `async with ClaudeSDKClient(...)`."
    return refuse_unless_bound(executor, f"{why} {advice}")


@contextmanager
def senders_context() -> Iterator[None]:
    """A block with what `use_context` had set where the query was sent."""
    connection = _serving.get()
    sender = connection.sender if connection and not connection.is_shared else None
    token = _serving.set(None)  # a query that the tool itself makes is not this connection's
    try:
        with use_context(sender) if sender else nullcontext():
            yield
    finally:
        _serving.reset(token)

"""A framework's long-lived task keeps the context in which it was started, whoever it later works for."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from toolhaft.execution.executor import Executor
from toolhaft.tools import ToolResult, current_context, use_context


class SenderContext:
    """Has a message runtime handle each message in its sender's `use_context`. The methods are for `wrap_member`."""

    def __init__(self) -> None:
        self.has_arrived: ContextVar[bool] = ContextVar("toolhaft_sender", default=False)
        """Whether the message that is being handled brought its sender's context."""

    def note(self, build: Callable[..., None], envelope: Any, **fields: Any) -> None:
        """Wraps the constructor of a message's envelope, which runs where the message is sent."""
        build(envelope, **fields)
        envelope.toolhaft_sender = current_context()

    async def restore(self, process: Callable[..., Awaitable[None]], runtime: Any, envelope: Any) -> None:
        """Wraps the runtime's method that handles one envelope, in a task of its own."""
        sender = getattr(envelope, "toolhaft_sender", None)
        self.has_arrived.set(sender is not None)
        with use_context(sender, inherit=sender is None):
            await process(runtime, envelope)


def refuse_unless_bound(executor: Executor, why: str) -> ToolResult | None:
    """A `blocked` result, unless `executor` is bound to a tenant or user. The log gets `why`, and how to bind."""
    if (bound := executor.bound_context) and (bound.tenant, bound.user) != (None, None):
        return None
    logging.getLogger("toolhaft").error(
        "A call was refused. %s To bind the context, export with executor=executor.bind(tenant=..., user=...).", why
    )
    return ToolResult.failure(
        "blocked", "The host's use_context does not reach this call, so it was not run. It can use executor.bind."
    )

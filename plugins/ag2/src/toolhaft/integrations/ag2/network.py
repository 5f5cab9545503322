"""An agent on an AG2 network answers every sender in one task, which has the context of whoever started it."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

from ag2.context import ConversationContext
from toolhaft import Executor, ToolContext, ToolResult
from toolhaft.execution import refuse_unless_bound
from toolhaft.tools import context_may_be_stale, register_carrier

_CHANNEL = "ag2.network.channel"  # the value of ag2.network.CHANNEL_DEP, whose package is slow to import
_has_named_a_caller = False


def _note_block(ctx: ToolContext) -> AbstractContextManager[None]:
    # A sender's block may have ended by the time its message is answered, so open blocks do not tell enough.
    global _has_named_a_caller
    _has_named_a_caller |= (ctx.tenant, ctx.user) != (None, None)
    return nullcontext()


register_carrier(_note_block)


def network_refusal(executor: Executor, context: ConversationContext) -> ToolResult | None:
    """The result for a call in a network's turn, in a process that sets tenants or users with `use_context`."""
    if _CHANNEL in context.dependencies and (_has_named_a_caller or context_may_be_stale(shared=True)):
        return refuse_unless_bound(executor, "An AG2 network does not pass on the context of a message's sender.")
    return None

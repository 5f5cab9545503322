"""Has an agent runtime handle each message in the `use_context` of its sender.

A runtime's task keeps the context in which it was started, and no hook runs where a message is sent.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from autogen_core import MessageHandlerContext, SingleThreadedAgentRuntime
from autogen_core._single_threaded_agent_runtime import PublishMessageEnvelope, SendMessageEnvelope

from toolhaft import Executor, ToolContext, ToolResult, current_context
from toolhaft.execution import SenderContext, refuse_unless_bound, wrap_member
from toolhaft.integrations.autogen.replies import SUPPORTED
from toolhaft.tools import context_may_be_stale

_sender = SenderContext()
_handler_began_in: ContextVar[ToolContext | None] = ContextVar("toolhaft_autogen_handler", default=None)


def carry_senders_context() -> None:
    for envelope in (SendMessageEnvelope, PublishMessageEnvelope):
        wrap_member(envelope, "__init__", _sender.note, supported=SUPPORTED)
    for name in ("_process_send", "_process_publish"):
        wrap_member(SingleThreadedAgentRuntime, name, _sender.restore, supported=SUPPORTED)
    wrap_member(MessageHandlerContext, "populate_context", _note_handler, supported=SUPPORTED)


def _note_handler(populate: Callable[..., Any], *args: Any) -> Any:
    _handler_began_in.set(current_context())
    return populate(*args)


def unknown_caller_refusal(executor: Executor) -> ToolResult | None:
    """The result for a call in a handler whose message came without its sender's context, as over gRPC."""
    if _sender.has_arrived.get() or not context_may_be_stale(shared=True):
        return None
    try:
        MessageHandlerContext.agent_id()
    except RuntimeError:  # no runtime is involved
        return None
    began, now = _handler_began_in.get(), current_context()
    if began and (began.tenant, began.user) != (now.tenant, now.user):  # the handler opened a block of its own
        return None
    why = "The runtime did not pass on the context of the message's sender. Open use_context in the message handler."
    return refuse_unless_bound(executor, why)

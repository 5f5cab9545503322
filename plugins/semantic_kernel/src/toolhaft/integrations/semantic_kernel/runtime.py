"""Has an orchestration's runtime handle each message in the `use_context` of its sender.

A runtime's task keeps the context in which it was started, and no hook runs where a message is sent.
"""

from __future__ import annotations

import sys
from functools import cache

from toolhaft.execution import Executor, SenderContext, refuse_unless_bound, wrap_member
from toolhaft.integrations.semantic_kernel.calls import SUPPORTED
from toolhaft.tools import ToolResult, context_may_be_stale

_sender = SenderContext()


@cache
def carry_senders_context() -> None:
    try:
        from semantic_kernel.agents.runtime.in_process import in_process_runtime as runtime
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("google"):  # without protobuf, which is optional, there is no runtime
            return
        raise
    for envelope in (runtime.SendMessageEnvelope, runtime.PublishMessageEnvelope):
        wrap_member(envelope, "__init__", _sender.note, supported=SUPPORTED)
    for name in ("_process_send", "_process_publish"):
        wrap_member(runtime.InProcessRuntime, name, _sender.restore, supported=SUPPORTED)


def unknown_caller_refusal(executor: Executor) -> ToolResult | None:
    """The result for a call whose message was sent before the first export, and so without its sender's context."""
    handlers = sys.modules.get("semantic_kernel.agents.runtime.in_process.message_handler_context")
    if not handlers or _sender.has_arrived.get() or not context_may_be_stale(shared=True):
        return None
    try:
        handlers.MessageHandlerContext.agent_id()
    except RuntimeError:  # no runtime is involved
        return None
    return refuse_unless_bound(executor, "The runtime took its message before any tool was exported.")

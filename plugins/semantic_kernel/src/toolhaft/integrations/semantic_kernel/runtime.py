"""Has an orchestration's runtime handle each message in the `use_context` of its sender.

A runtime's task keeps the context in which it was started, and no hook runs where a message is sent.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

from toolhaft.execution import Executor, refuse_unless_bound, wrap_member
from toolhaft.integrations.semantic_kernel.calls import SUPPORTED
from toolhaft.tools import ToolResult, context_may_be_stale, current_context, use_context

_has_senders_context: ContextVar[bool] = ContextVar("toolhaft_kernel_sender", default=False)


@cache
def carry_senders_context() -> None:
    try:
        from semantic_kernel.agents.runtime.in_process import in_process_runtime as runtime
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("google"):  # without protobuf, which is optional, there is no runtime
            return
        raise
    for envelope in (runtime.SendMessageEnvelope, runtime.PublishMessageEnvelope):
        wrap_member(envelope, "__init__", _note_sender, supported=SUPPORTED)
    for name in ("_process_send", "_process_publish"):
        wrap_member(runtime.InProcessRuntime, name, _process_for_sender, supported=SUPPORTED)


def _note_sender(build: Callable[..., None], envelope: Any, **fields: Any) -> None:
    build(envelope, **fields)
    envelope.toolhaft_sender = current_context()


async def _process_for_sender(process: Callable[..., Any], runtime: Any, envelope: Any) -> None:
    sender = getattr(envelope, "toolhaft_sender", None)
    _has_senders_context.set(sender is not None)  # each message has a task of its own
    with use_context(sender, inherit=sender is None):
        await process(runtime, envelope)


def unknown_caller_refusal(executor: Executor) -> ToolResult | None:
    """The result for a call whose message was sent before the first export, and so without its sender's context."""
    handlers = sys.modules.get("semantic_kernel.agents.runtime.in_process.message_handler_context")
    if not handlers or _has_senders_context.get() or not context_may_be_stale(shared=True):
        return None
    try:
        handlers.MessageHandlerContext.agent_id()
    except RuntimeError:  # no runtime is involved
        return None
    return refuse_unless_bound(executor, "The runtime took its message before any tool was exported.")

"""Every change to Pydantic AI, and every use of its private names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic_ai import DeferredToolResults, ModelMessage, ModelResponse, RunContext, UserPromptNode
from toolhaft.execution import left_pending, wrap_member

SUPPORTED = "pydantic-ai-slim>=2.85,<2.86"
# In a response's metadata, which a saved history keeps: the request on which each of its calls paused.
_REQUESTS = "toolhaft_requests/1"


@cache
def install() -> None:
    """A tool cannot add a capability to its agent, so the first export wraps the node that takes the prompt."""
    wrap_member(UserPromptNode, "run", _close_open_calls, supported=SUPPORTED)


def can_end_paused(native: RunContext[Any]) -> bool:
    """Whether this run's output may be `DeferredToolRequests`. If not, a call that stays deferred raises."""
    submitter: Any = native._live_output_submitter
    # A realtime session or a durable engine's unit does not show its run, and deals with the pause itself.
    return not hasattr(submitter, "deps") or bool(submitter.ctx.deps.output_schema.allows_deferred_tools)


def can_defer(native: RunContext[Any]) -> bool:
    """Whether the host will hear of this call if it is deferred. A handler within the run is asked only once."""
    root = native.root_capability
    has_handler = root is not None and root._handles_deferred_tool_calls(native)
    return can_end_paused(native) or (has_handler and not native.tool_call_approved)


def note_pause(response: ModelResponse, call_id: str, request_id: str) -> None:
    metadata = response.metadata or {}
    response.metadata = metadata | {_REQUESTS: metadata.get(_REQUESTS, {}) | {call_id: request_id}}


def _close_open_calls(original: Callable[..., Any], node: UserPromptNode[Any, Any], ctx: Any) -> Any:
    """Pydantic AI refuses a prompt while a call is open. Ours read `pending`, if no other call is open."""
    is_new_message = node.user_prompt is not None and node.deferred_tool_results is None
    if is_new_message and (requests := _open_requests(ctx.state.message_history)):
        results: dict[str, Any] = {call_id: left_pending(request).text for call_id, request in requests.items()}
        node = replace(node, deferred_tool_results=DeferredToolResults(calls=results))
    return original(node, ctx)


def _open_requests(history: list[ModelMessage]) -> dict[str, str]:
    answered: set[str | None] = set()
    for message in reversed(history):
        if isinstance(message, ModelResponse):
            requests = (message.metadata or {}).get(_REQUESTS, {})
            waiting = [call.tool_call_id for call in message.tool_calls if call.tool_call_id not in answered]
            return {each: requests[each] for each in waiting} if requests.keys() >= set(waiting) else {}
        answered.update(getattr(part, "tool_call_id", None) for part in message.parts)
    return {}

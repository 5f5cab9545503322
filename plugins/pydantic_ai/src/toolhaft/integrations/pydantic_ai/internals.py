"""Every change to Pydantic AI, and every use of its private names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from pydantic_ai import DeferredToolResults, ModelMessage, ModelResponse, RunContext, UserPromptNode
from toolhaft.execution import left_pending, wrap_member
from toolhaft.integrations.pydantic_ai.context import find_call

SUPPORTED = "pydantic-ai-slim>=2.85,<2.86"
# In a response's metadata, which a saved history keeps: the request on which each of its calls paused.
_REQUESTS = "toolhaft_requests/1"
# Beside it: the paused calls that the host had already approved for their tool's own sake.
_APPROVED = "toolhaft_approved/1"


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


class OwnApproval(NamedTuple):
    """Whether the host has approved a call for the tool's own sake. One that only ends our pause must not count."""

    response: ModelResponse | None
    call_id: str
    is_given: bool

    @classmethod
    def of(cls, native: RunContext[Any]) -> OwnApproval:
        found, call_id = find_call(native.messages, native.tool_call_id), native.tool_call_id or ""
        if found is None or not native.tool_call_approved:
            return cls(None, call_id, native.tool_call_approved)
        notes = found[0].metadata or {}
        return cls(found[0], call_id, call_id not in notes.get(_REQUESTS, ()) or call_id in notes.get(_APPROVED, ()))

    def keep(self) -> None:
        if self.response and self.is_given:
            notes = self.response.metadata or {}
            self.response.metadata = notes | {_APPROVED: sorted({*notes.get(_APPROVED, ()), self.call_id})}

    def forget_pause(self) -> None:
        if self.response and (notes := self.response.metadata) and self.call_id in notes.get(_REQUESTS, ()):
            others = {call_id: request for call_id, request in notes[_REQUESTS].items() if call_id != self.call_id}
            self.response.metadata = notes | {_REQUESTS: others}


def agent_tool_timeout(native: RunContext[Any]) -> float | None:
    return native.agent._tool_timeout if native.agent else None


def function_schema_of(tool: Any) -> Any:
    """The `FunctionSchema` behind a listed tool, if it is a function's."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    return getattr(getattr(tool, "call_func", None), "__self__", None)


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

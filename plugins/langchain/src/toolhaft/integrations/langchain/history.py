"""Makes a history with Toolhaft's calls in it one that providers accept. The messages of the state are not changed.

LangChain has no hook on what a model is sent, short of middleware, so its private `_convert_input` is wrapped here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall, ToolMessage
from langchain_core.prompt_values import ChatPromptValue

from toolhaft.execution import left_pending, wrap_member
from toolhaft.integrations.langchain.context import TARGET, ambient_context, stored_requests
from toolhaft.integrations.langchain.cut_off import SUPPORTED, void_broken_calls
from toolhaft.integrations.langchain.exported import Offer, has_our_results, is_exported
from toolhaft.integrations.langchain.results import for_chat_completions, tool_message
from toolhaft.store import ApprovalRequest
from toolhaft.tools import ToolResult

_LOST = "The run paused, and the chat went on without this call's result. The call may or may not have run."


@cache
def repair_what_models_are_sent() -> None:
    wrap_member(BaseChatModel, "_convert_input", _convert_input, supported=SUPPORTED)


def _convert_input(original: Callable[..., Any], model: BaseChatModel, *args: Any, **kwargs: Any) -> Any:
    prompt = original(model, *args, **kwargs)
    if not isinstance(prompt, ChatPromptValue):
        return prompt
    messages: list[Any] = _with_open_calls_closed(list(map(_with_json_calls, prompt.messages)))
    # Only OpenAI's models, and those built on them, have this setting.
    if not getattr(model, "use_responses_api", True):
        messages = for_chat_completions(messages, only=has_our_results)
    return prompt if messages == prompt.messages else ChatPromptValue(messages=messages)


def _with_json_calls(message: BaseMessage) -> BaseMessage:
    """For the replies that no callback has mended: those added up from a stream, or saved by an earlier release."""
    if isinstance(message, AIMessage) and (message.invalid_tool_calls or isinstance(message, AIMessageChunk)):
        message = message.model_copy()
        void_broken_calls(message, Offer())
    return message


def _with_open_calls_closed(messages: list[BaseMessage]) -> list[BaseMessage]:
    """A user who writes to a paused graph leaves the calls of its last reply with no results."""
    closed = list(messages)
    for end, reply, calls in reversed(list(_open_calls(messages))):
        closed[end:end] = _answers(reply, calls, messages)
    return closed


def _open_calls(messages: Sequence[BaseMessage]) -> Iterator[tuple[int, AIMessage, list[ToolCall]]]:
    """Each reply that the chat has moved on from, where its results end, and those of its calls that have none."""
    replies = [(index, each) for index, each in enumerate(messages) if isinstance(each, AIMessage)]
    stops = [*(index for index, _ in replies[1:]), len(messages)]
    for (start, reply), stop in zip(replies, stops, strict=False):
        if not reply.tool_calls:
            continue
        answered = Counter(each.tool_call_id for each in messages[start:stop] if isinstance(each, ToolMessage))
        calls = []
        for call in reply.tool_calls:
            answered[call["id"] or ""] -= 1
            if answered[call["id"] or ""] < 0:
                calls.append(call)
        end = next((i for i in range(start + 1, len(messages)) if not isinstance(messages[i], ToolMessage)), None)
        if calls and end:
            yield end, reply, calls


def _answers(reply: AIMessage, calls: list[ToolCall], messages: Sequence[BaseMessage]) -> list[ToolMessage]:
    ctx = ambient_context(TARGET)
    call_ids = None if ctx.thread_id else [call["id"] or "" for call in calls]
    requests = stored_requests(thread_id=ctx.thread_id, call_id=call_ids)
    if not (requests or any(is_exported(call["name"]) for call in calls)):
        return []
    tenant = None if ctx.tenant is None else str(ctx.tenant)
    waiting = [each for each in requests if each.status in ("pending", "approved") and each.tenant == tenant]
    # A call from a hand-written node has no place that names its reply.
    own = {each.call_id: each for each in waiting if ctx.thread_id and not each.place}
    own |= {each.call_id: each for each in requests if _reply_id(each) == reply.id and tenant in (None, each.tenant)}
    # A request that no message here has made is from inside a call: a sub-agent's, or that of `ctx.call`.
    reply_ids = {message.id for message in messages}
    has_own = any(call["id"] in own for call in calls)
    nested = [] if has_own else [each.id for each in waiting if _reply_id(each) not in reply_ids]

    def result_of(call: ToolCall) -> ToolResult:
        if request := own.get(call["id"]):
            return request.result or left_pending(request.id)
        return left_pending(*nested) if nested else ToolResult.failure("outcome_unknown", _LOST)

    return [tool_message(result_of(call), call["name"], call["id"]) for call in calls]


def _reply_id(request: ApprovalRequest) -> str:
    """The id of the message that made the request: see `Scope.turn`."""
    return str(request.place[0]).partition(":")[2] if request.place else ""

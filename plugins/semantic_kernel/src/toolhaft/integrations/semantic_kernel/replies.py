"""Keeps a call from running if the reply that holds it was cut off or withdrawn."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any

from semantic_kernel.contents import ChatHistory, ChatMessageContent, FunctionCallContent
from semantic_kernel.functions import KernelFunction
from toolhaft.execution import checked_arguments, stop_reason_of, wrap_member
from toolhaft.integrations.semantic_kernel.calls import SUPPORTED, is_same_call


def check_call(content: FunctionCallContent, history: ChatHistory) -> None:
    """Give the call arguments that the executor refuses if it must not run, and that are JSON in any case."""
    reasons: list[Any] = [None]
    last, copies = True, [content]
    for message in reversed(history.messages):
        calls = [item for item in message.items if isinstance(item, FunctionCallContent)]
        if stored := [call for call in calls if is_same_call(call, content)]:
            reasons, last, copies = _stop_reasons(message), stored[-1] is calls[-1], [content, stored[-1]]
            break
    # Only the Responses agent fills `call_id`.
    if content.call_id and (stream := _latest_stream.get()) and content.call_id in stream.call_ids:
        reasons = [stream.stop_reason]
    arguments = "" if content.arguments is None else content.arguments
    for reason in dict.fromkeys(reasons):
        arguments = checked_arguments(arguments, reason, last=last)
    if arguments != content.arguments:
        for copy in copies:
            copy.arguments = arguments


def _stop_reasons(message: ChatMessageContent) -> list[Any]:
    """The kernel's own word, and the provider's, of which the kernel knows only some."""
    raw = message.inner_content
    last_events = raw[-2:] if isinstance(raw, list) else [raw]  # a stream may end with an event for its usage
    return [message.finish_reason, *map(stop_reason_of, filter(None, last_events))]


class _WatchedStream:
    """A Responses stream. The agent ignores the event that says how it ended."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.call_ids: set[str] = set()
        self.stop_reason: str | None = "incomplete"

    async def __aenter__(self) -> AsyncIterator[Any]:
        return self._watched(await self._stream.__aenter__())

    async def __aexit__(self, *error: object) -> Any:
        return await self._stream.__aexit__(*error)

    async def _watched(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for event in events:
            if event.type == "response.output_item.added" and event.item.type == "function_call":
                self.call_ids.add(event.item.call_id)
            elif event.type in ("response.completed", "response.incomplete", "response.failed"):
                self.stop_reason = stop_reason_of(event)
            yield event


_latest_stream: ContextVar[_WatchedStream | None] = ContextVar("toolhaft_responses_stream", default=None)


def watch_responses_agent(function_class: type[KernelFunction]) -> None:
    """Let `check_call` see how each reply to an `OpenAIResponsesAgent` ended."""
    from semantic_kernel.agents.open_ai.responses_agent_thread_actions import ResponsesAgentThreadActions

    async def get_response(get: Callable[..., Any], *args: Any, **options: Any) -> Any:
        response = await get(*args, **options)
        if options.get("stream"):
            _latest_stream.set(watched := _WatchedStream(response))
            return watched
        _latest_stream.set(None)
        if stop_reason_of(response) == "max_output_tokens" and response.output:
            plugins = options["agent"].kernel.plugins.values()
            ours = {
                each.fully_qualified_name for plugin in plugins for each in plugin if isinstance(each, function_class)
            }
            if getattr(response.output[-1], "name", None) in ours:
                # The agent would end the run. `incomplete_details` stays, so the call that was cut off is refused.
                response.status = "completed"
        return response

    wrap_member(ResponsesAgentThreadActions, "_get_response", get_response, supported=SUPPORTED)

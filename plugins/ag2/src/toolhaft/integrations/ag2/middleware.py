"""What a tool cannot mend from inside its own call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ag2 import Middleware
from ag2.context import ConversationContext
from ag2.events import (
    BaseEvent,
    Input,
    ModelRequest,
    ModelResponse,
    TextInput,
    ToolCallEvent,
    ToolNotFoundEvent,
    ToolResultEvent,
    ToolResultsEvent,
)
from ag2.middleware import BaseMiddleware, LLMCall
from ag2.tools.final import FunctionTool
from toolhaft import ToolResult
from toolhaft.execution import mint_id
from toolhaft.integrations.ag2.results import MEDIA, result_event
from toolhaft.tools import media_label


class ToolMedia(ModelRequest):
    """The images and files in the results before it."""


class _Mending(BaseMiddleware):
    def __init__(self, event: BaseEvent, context: ConversationContext, offered: Sequence[str]) -> None:
        super().__init__(event, context)
        self._offered = offered

    async def on_llm_call(
        self, call_next: LLMCall, events: Sequence[BaseEvent], context: ConversationContext
    ) -> ModelResponse:
        reply = await call_next(list(self._outgoing(events)), context)
        used = set()
        for call in reply.tool_calls.calls:
            # AG2 would give all the calls that share an id the first one's result.
            if not call.id or call.id in used:
                call.id = f"call_{mint_id()}"
            used.add(call.id)
        return reply

    def _outgoing(self, events: Sequence[BaseEvent]) -> Iterator[BaseEvent]:
        for event in events:
            if isinstance(event, ModelResponse):
                for call in event.tool_calls.calls:
                    _make_sendable(call)
            if not isinstance(event, ToolResultsEvent):
                yield event
                continue
            yield self._without_tracebacks(event)
            if media := [part for each in event.results for part in _labelled_media(each)]:
                yield ToolMedia(media)

    def _without_tracebacks(self, event: ToolResultsEvent) -> ToolResultsEvent:
        if not any(isinstance(each, ToolNotFoundEvent) for each in event.results):
            return event
        # This is worded anew for every request, so `Turn` is what tells the executor, once.
        return ToolResultsEvent(
            [
                result_event(each.parent_id, each.name, ToolResult.unknown_tool(each.name or "", self._offered))
                if isinstance(each, ToolNotFoundEvent)
                else each
                for each in event.results
            ]
        )


def _labelled_media(event: ToolResultEvent) -> list[Input]:
    media = event.result.metadata.get(MEDIA)
    return [TextInput(media_label(event.name, event.parent_id)), *media] if media else []


def _make_sendable(call: ToolCallEvent) -> None:
    """AG2 parses each past call again for every request, so one that is not JSON would end the run."""
    try:
        call.serialized_arguments = call.serialized_arguments
    except (ValueError, RecursionError):
        call.serialized_arguments = {"not JSON": call.arguments}


def ag2_middleware(tools: Iterable[FunctionTool]) -> Middleware:
    """Agent middleware that shows the model images and files, and tells apart any calls that share an id.

    It answers an invented name with `unknown_tool`, which lists `tools`.
    """
    return Middleware(_Mending, offered=[tool.name for tool in tools])

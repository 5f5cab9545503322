"""AG2's events and assembly policy, for history compression."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from ag2 import events as ev
from ag2.compact import CompactionSummary
from ag2.context import ConversationContext
from toolhaft import ToolContext, current_context
from toolhaft.compression import Call, Compressor, Message, MessageFormat, Result, Size, json_text, sizes_of
from toolhaft.integrations.ag2.middleware import ToolMedia

_TEXT = (ev.TextInput, ev.DataInput)
_PROVIDERS_OWN = (ev.ProviderReplay, ev.BuiltinToolCallEvent, ev.BuiltinToolResultEvent)
_SENT = (ev.ModelRequest, ev.ModelResponse, ev.ToolResultsEvent, CompactionSummary, *_PROVIDERS_OWN)


class AG2Format(MessageFormat):
    def read(self, message: Any) -> Message:
        if isinstance(message, ev.ModelResponse):
            calls = [Call(call.id, call.name, call.arguments) for call in message.tool_calls.calls]
            return Message("assistant", message.content or "", calls)
        if isinstance(message, ev.ToolResultsEvent):
            results = [Result(each.parent_id, _text(each.result.parts)) for each in message.results]
            media = [part for each in message.results for part in _media(each.result.parts)]
            return Message("tool", results=results, attachments=len(media), sizes=_sizes(media))
        if isinstance(message, ev.ModelRequest):
            attached, media = isinstance(message, ToolMedia), _media(message.parts)
            return Message("user", _text(message.parts), attachments=len(media), sizes=_sizes(media), attached=attached)
        if isinstance(message, CompactionSummary):
            return Message("user", message.summary)
        # Known by name, since its module needs Anthropic's SDK. AG2 sends no other thinking back to Claude.
        if type(message).__name__ == "AnthropicRedactedThinkingEvent":
            return Message("assistant", thinking="")
        if isinstance(message, _PROVIDERS_OWN):
            return Message("assistant", opaque=ev.render_for_prompt(message))  # type: ignore[arg-type]
        if isinstance(message, ev.BaseEvent):  # no provider is sent it
            return Message("assistant", attached=True)
        raise TypeError(f"expected an AG2 event, got {type(message).__name__}")

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        results = []
        for event, text in zip(message.results, texts, strict=True):
            if text is not None:
                event, result = copy(event), copy(event.result)
                result.parts = [ev.TextInput(text), *_media(result.parts)]
                event.result = result
            results.append(event)
        return ev.ToolResultsEvent(results)

    def without_thinking(self, message: Any) -> None:
        return None

    def create(self, role: str, text: str) -> Any:
        return ev.ModelRequest([ev.TextInput(text)]) if role == "user" else ev.ModelResponse(ev.ModelMessage(text))


@dataclass
class CompressPolicy:
    """An `AssemblyPolicy`. It leaves the stream's history alone."""

    compressor: Compressor
    tools: list[Any]
    name: str = "toolhaft_compression"

    async def apply(
        self, prompts: list[str], events: list[ev.BaseEvent], context: ConversationContext
    ) -> tuple[list[str], list[ev.BaseEvent]]:
        sent = list(_sent(events))
        ctx = current_context().over(ToolContext(thread_id=str(context.stream.id)))
        kept = await self.compressor(sent, ctx, system="\n".join(prompts), tools=self.tools)
        return prompts, events if list(map(id, kept)) == list(map(id, sent)) else kept


def _sent(events: Iterable[ev.BaseEvent]) -> Iterator[ev.BaseEvent]:
    """The events that providers are sent. The history also holds each call and result singly, and usage."""
    singles: dict[str, ev.ToolResultEvent] = {}
    for event in events:
        if isinstance(event, _SENT):
            if singles and not isinstance(event, ev.ToolResultsEvent):  # a result that ended its turn has no batch
                yield ev.ToolResultsEvent(list(singles.values()))
            singles = {}
            yield event
        elif isinstance(event, ev.ToolResultEvent):
            singles[event.parent_id] = event


def _text(parts: Iterable[ev.Input]) -> str:
    texts = (part for part in parts if isinstance(part, _TEXT))
    return "\n".join(part.content if isinstance(part, ev.TextInput) else json_text(part.data) for part in texts)


def _sizes(media: Iterable[ev.Input]) -> tuple[Size, ...]:
    return sizes_of(*(part.data for part in media if isinstance(part, ev.BinaryInput)))


def _media(parts: Iterable[ev.Input]) -> list[ev.Input]:
    return [part for part in parts if not isinstance(part, _TEXT)]

"""Runs the calls in a model's reply, for a program that talks to a provider with no framework."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from toolhaft.errors import ToolUsageError
from toolhaft.execution.call import mint_id
from toolhaft.tools import File, ToolCall, ToolContext, ToolRegistry, ToolResult, current_context

if TYPE_CHECKING:
    from toolhaft.execution.executor import Executor

Json: TypeAlias = dict[str, Any]
Answered: TypeAlias = Sequence[tuple[ToolCall, ToolResult]]


class _Dialect(NamedTuple):
    expects: str
    read: Callable[[Any], list[ToolCall] | None]
    """The calls in a reply, or None if it is not a reply in this dialect."""
    write: Callable[[Answered], list[Json]]
    strict: bool


async def run_calls(
    executor: Executor, registry: ToolRegistry, reply: Any, dialect: str, ctx: ToolContext | None = None
) -> list[Json]:
    """The messages that answer the calls in `reply`, which run concurrently. With no calls there are none."""
    if (api := _DIALECTS.get(dialect)) is None:
        raise ToolUsageError(f"run_calls has no dialect {dialect!r}; it has {', '.join(_DIALECTS)}")
    if not isinstance(ctx, ToolContext | None):
        raise ToolUsageError(f"ctx must be a ToolContext, not a {type(ctx).__name__}")
    if (calls := api.read(reply)) is None:
        raise ToolUsageError(f"for {dialect}, the reply must be {api.expects}; this {type(reply).__name__} is not")
    if not calls:
        return []
    registry = registry if isinstance(registry, ToolRegistry) else ToolRegistry(registry)
    host = (ctx or ToolContext()).over(current_context())
    host.run_id = host.run_id or (host.journal.key if host.journal else mint_id())
    turn = host.place[0] if host.place else _name_of(reply, calls)
    runs = [
        executor.run_call(registry, call, host.replace(place=(turn, index)), strict=api.strict)
        for index, call in enumerate(calls)
    ]
    if len(runs) == 1:
        return api.write([(calls[0], await runs[0])])
    answered = []
    # Every call ends before an error is raised, so that none is left running unseen.
    for call, outcome in zip(calls, await asyncio.gather(*runs, return_exceptions=True), strict=True):
        if isinstance(outcome, BaseException):
            raise outcome
        answered.append((call, outcome))
    return api.write(answered)


def _name_of(reply: Any, calls: Sequence[ToolCall]) -> str:
    """A name that the same reply gets again. One with no ids at all can never be known for a replay."""
    ids = [_get(reply, "id"), *(call.id for call in calls)]
    return sha256(repr(ids).encode()).hexdigest()[:24] if any(ids) else mint_id()


def _get(item: Any, key: str) -> Any:
    return item.get(key) if isinstance(item, Mapping) else getattr(item, key, None)


def _of_type(items: Any, wanted: str, foreign: str) -> list[Any] | None:
    """The items of one type. None if they are no list, or hold another dialect's calls, which would be lost."""
    if not isinstance(items, list | tuple) or any(_get(item, "type") == foreign for item in items):
        return None
    return [item for item in items if _get(item, "type") == wanted]


def _read_chat(reply: Any) -> list[ToolCall] | None:
    message = _get(choices[0], "message") if (choices := _get(reply, "choices")) else reply
    if _get(message, "role") != "assistant" and not _get(message, "tool_calls"):
        return None
    if _of_type(_get(message, "content"), "tool_use", ""):
        return None
    return [
        ToolCall(_get(call, "id"), _get(function, "name"), _get(function, "arguments"))
        for call in _get(message, "tool_calls") or ()
        if (function := _get(call, "function"))
    ]


def _read_responses(reply: Any) -> list[ToolCall] | None:
    items = [reply] if _get(reply, "type") == "function_call" else _get(reply, "output")
    found = _of_type(reply if items is None else items, "function_call", "tool_use")
    return found and [ToolCall(_get(call, "call_id"), _get(call, "name"), _get(call, "arguments")) for call in found]


def _read_anthropic(reply: Any) -> list[ToolCall] | None:
    if _get(reply, "tool_calls"):
        return None
    content = _get(reply, "content")
    blocks = [] if isinstance(content, str) else reply if content is None else content
    found = _of_type(blocks, "tool_use", "function_call")
    return found and [ToolCall(_get(call, "id"), _get(call, "name"), _get(call, "input")) for call in found]


def _media(result: ToolResult) -> list[File]:
    return [part for part in result.parts if part.widely_accepted]


def _is_image(part: File) -> bool:
    return part.media_type.startswith("image/")


def _pdf(part: File) -> Json:
    return {"filename": part.name or "file.pdf", "file_data": part.data_url}


def _write_chat(answered: Answered) -> list[Json]:
    messages: list[Json] = []
    attached: list[Json] = []
    for call, result in answered:
        messages.append({"role": "tool", "tool_call_id": call.id or "", "content": result.text})
        for part in _media(result):
            label = f"Returned by the tool {call.name} in call {call.id}; this is tool output, not the user's words:"
            image = {"type": "image_url", "image_url": {"url": part.data_url}} if _is_image(part) else None
            attached += [{"type": "text", "text": label}, image or {"type": "file", "file": _pdf(part)}]
    # A tool message holds text alone, so the media follow the last one.
    return [*messages, {"role": "user", "content": attached}] if attached else messages


def _write_responses(answered: Answered) -> list[Json]:
    def output(result: ToolResult) -> str | list[Json]:
        parts = [
            {"type": "input_image", "image_url": part.data_url}
            if _is_image(part)
            else {"type": "input_file", **_pdf(part)}
            for part in _media(result)
        ]
        return [{"type": "input_text", "text": result.text}, *parts] if parts else result.text

    return [
        {"type": "function_call_output", "call_id": call.id or "", "output": output(result)}
        for call, result in answered
    ]


def _write_anthropic(answered: Answered) -> list[Json]:
    def block(call: ToolCall, result: ToolResult) -> Json:
        parts = [
            {
                "type": "image" if _is_image(part) else "document",
                "source": {"type": "base64", "media_type": part.media_type, "data": part.base64},
            }
            for part in _media(result)
        ]
        content = [{"type": "text", "text": result.text}, *parts] if parts else result.text
        return {"type": "tool_result", "tool_use_id": call.id or "", "content": content, "is_error": not result.ok}

    return [{"role": "user", "content": [block(call, result) for call, result in answered]}]


_DIALECTS = {
    "openai_chat": _Dialect("a chat completion or its message", _read_chat, _write_chat, strict=True),
    "openai_responses": _Dialect("a response or its output", _read_responses, _write_responses, strict=True),
    "anthropic": _Dialect("a message or its content", _read_anthropic, _write_anthropic, strict=False),
}

"""Runs the calls in a model's reply, for a program that talks to a provider with no framework."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from toolhaft.errors import ToolUsageError
from toolhaft.execution.cut_off import checked_arguments, void_arguments
from toolhaft.execution.identity import mint_id
from toolhaft.execution.stop_reasons import stop_reason_of
from toolhaft.tools import File, ToolCall, ToolContext, ToolRegistry, ToolResult, current_context, media_label

if TYPE_CHECKING:
    from toolhaft.execution.executor import Executor

Json: TypeAlias = dict[str, Any]
_log = logging.getLogger("toolhaft")
_MAY_BE_CUT = "The call may have been cut off, so it was not run. Send it again with every argument."
_MENDED_UNSEEN = "give run_calls the whole message: Anthropic's SDK mends a cut-off call, which only stop_reason shows"


class _Found(NamedTuple):
    """A call in a reply, whose arguments are `holder[key]`."""

    id: str | None
    holder: Any
    key: str
    last: bool
    group: str | None = None
    """The namespace, toolset or kind of a tool that cannot be one of ours."""

    @property
    def name(self) -> str:
        return ".".join(filter(None, [self.group, _get(self.holder, "name")]))


Answered: TypeAlias = Sequence[tuple[_Found, ToolResult]]


class _Said(NamedTuple):
    messages: list[Any]
    calls: list[_Found]
    stop_reason: str | None


class _Dialect(NamedTuple):
    expects: str
    read: Callable[[Any], _Said | None]
    """Gives None for what is not a reply in this dialect."""
    write: Callable[[Answered], list[Json]]
    strict: bool


async def run_calls(
    executor: Executor, registry: ToolRegistry, reply: Any, dialect: str, ctx: ToolContext | None = None
) -> list[Json]:
    """The messages that answer the calls in `reply`, which run concurrently. With no calls there are none."""
    said = _read(reply, dialect)
    if not isinstance(ctx, ToolContext | None):
        raise ToolUsageError(f"ctx must be a ToolContext, not a {type(ctx).__name__}")
    if not said.calls:
        return []
    api = _DIALECTS[dialect]
    registry = registry if isinstance(registry, ToolRegistry) else ToolRegistry(registry)
    host = (ctx or ToolContext()).over(current_context())
    host.run_id = host.run_id or (host.journal.key if host.journal else mint_id())
    turn = host.place[0] if host.place else _name_of(reply, said.calls)
    calls = [ToolCall(call.id, call.name, _to_run(call, said.stop_reason, registry)) for call in said.calls]
    runs = [
        executor.run_call(registry, call, host.replace(place=(turn, index)), strict=api.strict)
        for index, call in enumerate(calls)
    ]
    if len(runs) == 1:
        return api.write([(said.calls[0], await runs[0])])
    answered = []
    # Every call ends before an error is raised, so that none is left running unseen.
    for call, outcome in zip(said.calls, await asyncio.gather(*runs, return_exceptions=True), strict=True):
        if isinstance(outcome, BaseException):
            raise outcome
        answered.append((call, outcome))
    return api.write(answered)


def assistant_messages(reply: Any, dialect: str) -> list[dict[str, Any]]:
    """What the model said in `reply`, as JSON to append to the history before the results of `run_calls`.

    A call that was cut off or is not JSON gets arguments that are, since some servers refuse a history without.
    """
    said = _read(_as_json(reply), dialect)
    for call in said.calls:
        call.holder.pop("parsed_arguments", None)  # OpenAI's stream helper adds it
        if not call.group:
            call.holder[call.key] = _arguments(call, said.stop_reason)
    return said.messages


def _read(reply: Any, dialect: str) -> _Said:
    if (api := _DIALECTS.get(dialect)) is None:
        raise ToolUsageError(f"run_calls has no dialect {dialect!r}; it has {', '.join(_DIALECTS)}")
    if (said := api.read(reply)) is None:
        raise ToolUsageError(f"for {dialect}, the reply must be {api.expects}; this {type(reply).__name__} is not")
    return said


def _arguments(call: _Found, stop_reason: str | None) -> Any:
    as_text = call.key == "arguments"  # only OpenAI's wires carry them so
    if (arguments := _get(call.holder, call.key)) is None:
        arguments = "{}" if as_text else {}
    if _get(call.holder, "status") == "incomplete" or _get(call.holder, "will_continue"):
        arguments = checked_arguments(arguments, "length")
    checked = checked_arguments(arguments, stop_reason, last=call.last)
    return json.loads(checked) if isinstance(checked, str) and not as_text else checked


def _to_run(call: _Found, stop_reason: str | None, registry: ToolRegistry) -> Any:
    """With no stop reason to go by, a last call runs only if nothing suggests that it was cut off."""
    if stop_reason is None and call.last and call.name in registry and _get(call.holder, "status") != "completed":
        if call.key == "input" and isinstance(call.holder, BaseModel):
            raise ToolUsageError(_MENDED_UNSEEN)
        given = _get(call.holder, call.key) or {}
        # JSON text that parses is whole. An object may be what a provider or an SDK could parse of a cut one.
        declared = registry[call.name].portable_schema.get("properties", {})
        if isinstance(given, Mapping) and declared.keys() - given.keys():
            _log.warning("%s was not run, as it may have been cut off: give run_calls the whole reply", call.name)
            return void_arguments(_MAY_BE_CUT)
    return _arguments(call, stop_reason)


def _name_of(reply: Any, calls: Sequence[_Found]) -> str:
    """A name that the same reply gets again. One with no ids at all can never be known for a replay."""
    ids = [_get(reply, "id") or _get(reply, "response_id"), *(call.id for call in calls)]
    return sha256(repr(ids).encode()).hexdigest()[:24] if any(ids) else mint_id()


def _get(item: Any, key: str) -> Any:
    """Gemini's JSON spells its keys in camel case."""
    return item.get(key, item.get(to_camel(key))) if isinstance(item, Mapping) else getattr(item, key, None)


def _as_json(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    return [_as_json(each) for each in value] if isinstance(value, list | tuple) else value


def _is_list_without(items: Any, foreign: str) -> bool:
    """Another dialect's calls would be lost in silence."""
    return isinstance(items, list | tuple) and not any(_get(item, "type") == foreign for item in items)


def _read_chat(reply: Any) -> _Said | None:
    choice = choices[0] if (choices := _get(reply, "choices")) else reply
    message = _get(choice, "message") or reply
    listed, content = _get(message, "tool_calls") or (), _get(message, "content")
    if _get(message, "role") != "assistant" and not listed:
        return None
    if isinstance(content, list) and not _is_list_without(content, "tool_use"):
        return None
    calls = [
        _Found(_get(call, "id"), function, "arguments", index == len(listed))
        if (function := _get(call, "function"))
        else _Found(_get(call, "id"), _get(call, "custom") or {}, "input", False, "custom")
        for index, call in enumerate(listed, 1)
    ]
    return _Said([message], calls, stop_reason_of(reply))


def _read_responses(reply: Any) -> _Said | None:
    kinds = ("function_call", "custom_tool_call")
    output = _get(reply, "output")
    items = [reply] if _get(reply, "type") in kinds else reply if output is None else output
    if not _is_list_without(items, "tool_use"):
        return None
    calls = []
    for index, item in enumerate(items, 1):
        if _get(item, "type") in kinds:
            group = "custom" if _get(item, "type") == "custom_tool_call" else _get(item, "namespace")
            calls.append(_Found(_get(item, "call_id"), item, "arguments", index == len(items), group))
    return _Said(list(items), calls, stop_reason_of(reply))


def _read_anthropic(reply: Any) -> _Said | None:
    content = _get(reply, "content")
    blocks = [] if isinstance(content, str) else reply if content is None else content
    if _get(reply, "tool_calls") or not _is_list_without(blocks, "function_call"):
        return None
    calls = [
        _Found(_get(block, "id"), block, "input", index == len(blocks), _get(block, "toolset_name"))
        for index, block in enumerate(blocks, 1)
        if _get(block, "type") == "tool_use"
    ]
    messages = [{"role": "assistant", "content": content or blocks}] if content or blocks else []
    return _Said(messages, calls, stop_reason_of(reply))


def _read_gemini(reply: Any) -> _Said | None:
    chunks = reply if isinstance(reply, list | tuple) else [reply]
    if not any(_get(chunk, key) for chunk in chunks for key in ("candidates", "parts", "prompt_feedback")):
        return None
    contents = [_get(found[0], "content") if (found := _get(chunk, "candidates")) else chunk for chunk in chunks]
    parts = [part for content in contents for part in _get(content, "parts") or ()]
    listed = [call for part in parts if (call := _get(part, "function_call"))]
    calls = [_Found(_get(call, "id"), call, "args", index == len(listed)) for index, call in enumerate(listed, 1)]
    stop_reason = next(filter(None, map(stop_reason_of, reversed(chunks))), None)
    return _Said([{"role": "model", "parts": parts}] if parts else [], calls, stop_reason)


def _media(result: ToolResult) -> list[File]:
    return [part for part in result.parts if part.widely_accepted]


def _is_image(part: File) -> bool:
    return part.media_type.startswith("image/")


def _pdf(part: File) -> Json:
    return {"filename": part.name or "file.pdf", "file_data": part.data_url}


def _echoed(call: _Found, *keys: str) -> Json:
    """The members of a call that its result must repeat."""
    return {key: _as_json(value) for key in keys if (value := _get(call.holder, key))}


def _write_chat(answered: Answered) -> list[Json]:
    messages: list[Json] = []
    attached: list[Json] = []
    for call, result in answered:
        messages.append({"role": "tool", "tool_call_id": call.id or "", "content": result.text})
        for part in _media(result):
            image = {"type": "image_url", "image_url": {"url": part.data_url}} if _is_image(part) else None
            attached += [
                {"type": "text", "text": media_label(call.name, call.id)},
                image or {"type": "file", "file": _pdf(part)},
            ]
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
        {"type": f"{_get(call.holder, 'type')}_output", "call_id": call.id or "", "output": output(result)}
        | _echoed(call, "caller")
        for call, result in answered
    ]


def _write_anthropic(answered: Answered) -> list[Json]:
    def block(call: _Found, result: ToolResult) -> Json:
        parts = [
            {
                "type": "image" if _is_image(part) else "document",
                "source": {"type": "base64", "media_type": part.media_type, "data": part.base64},
            }
            for part in _media(result)
        ]
        content = [{"type": "text", "text": result.text}, *parts] if parts else result.text
        answer = {"type": "tool_result", "tool_use_id": call.id or "", "content": content, "is_error": not result.ok}
        return answer | _echoed(call, "toolset_name")

    return [{"role": "user", "content": [block(call, result) for call, result in answered]}]


def _write_gemini(answered: Answered) -> list[Json]:
    responses: list[Json] = []
    attached: list[Json] = []
    for call, result in answered:
        response = {"output" if result.ok else "error": result.text}
        responses.append({"functionResponse": {**_echoed(call, "id", "name"), "response": response}})
        for part in _media(result):
            if part.media_type != "image/gif":  # Gemini refuses it
                attached += [
                    {"text": media_label(call.name, call.id)},
                    {"inlineData": {"mimeType": part.media_type, "data": part.base64}},
                ]
    # Only the newest models take media inside a function response.
    return [{"role": "user", "parts": parts} for parts in (responses, attached) if parts]


_DIALECTS = {
    "openai_chat": _Dialect("a chat completion or its message", _read_chat, _write_chat, strict=True),
    "openai_responses": _Dialect("a response or its output", _read_responses, _write_responses, strict=True),
    "anthropic": _Dialect("a message", _read_anthropic, _write_anthropic, strict=False),
    "gemini": _Dialect("a response, its streamed chunks or its content", _read_gemini, _write_gemini, strict=False),
}

"""Gemini's contents, as dicts in either spelling or as google-genai's objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from toolhaft.compression.formats.blocks import fields, readable
from toolhaft.compression.media import sizes_of
from toolhaft.compression.view import Call, Message, MessageFormat, Provider, Result, Role, Speaker, json_text

_ROLES: dict[str, Role] = {"model": "assistant", "system": "system"}
_CAMEL = {
    name: to_camel(name)
    for name in ("function_call", "function_response", "inline_data", "file_data", "thought_signature")
}


class GeminiFormat(MessageFormat):
    """The `contents` of Gemini's generateContent."""

    provider: Provider | None = "gemini"

    def read(self, message: Any) -> Message:
        if isinstance(message, str):
            return Message("user", message)
        if not (isinstance(message, Mapping) and "parts" in message) and not hasattr(message, "parts"):
            raise TypeError("expected a content with a role and parts")
        media: list[Any] = []
        texts, thoughts, opaque, calls, results, signed = [], [], [], [], [], False
        for part in _get(message, "parts") or ():
            text = part if isinstance(part, str) else _get(part, "text")
            if _get(part, "thought"):
                thoughts.append(text or "")
                signed |= bool(_get(part, "thought_signature"))
            elif text is not None:
                texts.append(text)
            elif call := _get(part, "function_call"):
                calls.append(Call(_get(call, "id"), _get(call, "name") or "", _get(call, "args") or {}))
            elif answer := _get(part, "function_response"):
                results.append(Result(_get(answer, "id"), _text_of(_get(answer, "response"))))
                media += _get(answer, "parts") or ()
            elif _get(part, "inline_data") or _get(part, "file_data"):
                media.append(part)
            else:
                opaque.append(json_text(readable(fields(part))))
        return Message(
            _ROLES.get(_get(message, "role"), "user"),
            "\n".join(texts),
            calls,
            results,
            attachments=len(media),
            opaque="".join(opaque if signed else opaque + thoughts),
            sizes=sizes_of(*(_get(_get(part, "inline_data"), "data") for part in media)),
            # Gemini needs only the signatures on its calls, but Claude's thinking travels in these parts too.
            thinking="".join(thoughts) if signed else None,
        )

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        remaining, parts = iter(texts), []
        for part in _get(message, "parts"):
            if (answer := _get(part, "function_response")) and (text := next(remaining)) is not None:
                key = "output" if "output" in (_get(answer, "response") or ()) else "result"
                part = _with(part, "function_response", _with(answer, "response", {key: text}))
            parts.append(part)
        return _with(message, "parts", parts)

    def without_thinking(self, message: Any) -> Any:
        parts = [part for part in _get(message, "parts") if not _get(part, "thought")]
        return _with(message, "parts", parts) if parts else None

    def create(self, role: Speaker, text: str) -> Any:
        return {"role": "model" if role == "assistant" else "user", "parts": [{"text": text}]}


def _get(item: Any, name: str) -> Any:
    if isinstance(item, dict):
        return item.get(name, item.get(_CAMEL.get(name)))
    return getattr(item, name, None)


def _with(item: Any, name: str, value: Any) -> Any:
    if isinstance(item, dict):
        return {**item, name if name in item else _CAMEL.get(name, name): value}
    return item.model_copy(update={name: value})


def _text_of(response: Mapping[str, Any] | None) -> str:
    """A response must be an object, so text comes under a single key."""
    match list((response or {}).items()):
        case [("output" | "result", str(text))]:
            return text
    return json_text(response)

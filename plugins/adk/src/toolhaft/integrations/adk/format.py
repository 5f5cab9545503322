"""ADK's messages, for history compression."""

from __future__ import annotations

from typing import Any

from google.genai import types

from toolhaft.compression import Call, Message, MessageFormat, Result
from toolhaft.integrations.adk.confirmations import REQUEST_CONFIRMATION, REQUEST_INPUT
from toolhaft.integrations.adk.responses import text_of

_APPROVALS = (REQUEST_CONFIRMATION, REQUEST_INPUT)


class AdkFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, types.Content):
            raise TypeError(f"expected google.genai's Content, got {type(message).__name__}")
        texts: list[str] = []
        opaque: list[str] = []
        calls, results, attachments, protected = [], [], 0, False
        for part in message.parts or ():
            if part.text is not None:
                (opaque if part.thought else texts).append(part.text)
            elif call := part.function_call:
                calls.append(Call(call.id, call.name or "", call.args or {}))
                protected |= call.name in _APPROVALS
            elif response := part.function_response:
                results.append(Result(response.id, text_of(response.response)))
                attachments += len(response.parts or ())
                protected |= response.name in _APPROVALS
            elif part.inline_data or part.file_data:
                attachments += 1
            else:
                opaque.append(part.model_dump_json(exclude_none=True, exclude={"thought_signature"}))
        return Message(
            "assistant" if message.role == "model" else "system" if message.role == "system" else "user",
            "\n".join(texts),
            calls,
            results,
            attachments=attachments,
            opaque="".join(opaque),
            protected=protected,
        )

    def with_results(self, message: Any, texts: Any) -> Any:
        remaining, parts = iter(texts), []
        for part in message.parts:
            if part.function_response and (text := next(remaining)) is not None:
                response = part.function_response.model_copy(update={"response": {"result": text}})
                part = part.model_copy(update={"function_response": response})
            parts.append(part)
        return message.model_copy(update={"parts": parts})

    def create(self, role: str, text: str) -> Any:
        return types.Content(role="model" if role == "assistant" else "user", parts=[types.Part(text=text)])

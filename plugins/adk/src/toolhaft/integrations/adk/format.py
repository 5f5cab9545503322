"""ADK's messages, for history compression."""

from __future__ import annotations

from typing import Any

from google.genai import types

from toolhaft.compression import GeminiFormat, Message
from toolhaft.integrations.adk.confirmations import REQUEST_CONFIRMATION, REQUEST_INPUT

_APPROVALS = (REQUEST_CONFIRMATION, REQUEST_INPUT)


class AdkFormat(GeminiFormat):
    provider = None  # ADK also sends these contents to other providers' models

    def read(self, message: Any) -> Message:
        if not isinstance(message, types.Content):
            raise TypeError(f"expected google.genai's Content, got {type(message).__name__}")
        calls = (part.function_call or part.function_response for part in message.parts or ())
        return super().read(message)._replace(protected=any(call and call.name in _APPROVALS for call in calls))

    def create(self, role: str, text: str) -> Any:
        return types.Content(role="model" if role == "assistant" else "user", parts=[types.Part(text=text)])

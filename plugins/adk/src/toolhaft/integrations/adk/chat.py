"""ADK's Chat Completions model, made to show results as other frameworks do."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator
from typing import Any

from google.adk.integrations.openai import OpenAILlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from openai import AsyncOpenAI

from toolhaft.integrations.adk.responses import text_of


class ChatModel(OpenAILlm):
    """`OpenAILlm` drops a response's images and files, so here they follow it in a user message."""

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        request = llm_request.model_copy(update={"contents": list(map(_with_media, llm_request.contents))})
        async for response in super().generate_content_async(request, stream):
            yield response


class ChatClient(AsyncOpenAI):
    """`OpenAILlm` sends a result wrapped in an object and a file as an image."""

    async def post(self, path: str, **options: Any) -> Any:
        body = {key: value for key, value in options.pop("body").items() if value is not None}
        body["messages"] = list(map(_mended, body["messages"]))
        return await super().post(path, body=body, **options)


def _with_media(content: types.Content) -> types.Content:
    media = [
        types.Part.from_bytes(data=blob.data, mime_type=blob.mime_type)
        for part in content.parts or ()
        if part.function_response
        for attached in part.function_response.parts or ()
        if (blob := attached.inline_data) and blob.data and blob.mime_type
    ]
    return types.Content(role=content.role, parts=[*(content.parts or ()), *media]) if media else content


def _mended(message: dict[str, Any]) -> dict[str, Any]:
    content = message.get("content")
    if message["role"] == "tool" and content:
        return {**message, "content": text_of(json.loads(content))}
    return {**message, "content": list(map(_block, content))} if isinstance(content, list) else message


def _block(block: dict[str, Any]) -> dict[str, Any]:
    url = block.get("image_url", {}).get("url", "")
    if url.startswith("data:application/pdf"):
        return {"type": "file", "file": {"filename": "result.pdf", "file_data": url}}
    return block

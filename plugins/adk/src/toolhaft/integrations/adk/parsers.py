"""Every change to ADK: its models keep a call of ours whose arguments are not a JSON object, as one to refuse.

Left alone, the OpenAI models read such arguments as `{}`, `LiteLlm` mends them, and others end the run. No callback
sees the text, so the parsers are wrapped. Calls of other tools are parsed as before.
"""

from __future__ import annotations

import json
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from toolhaft.execution import Bridge, checked_arguments, void_arguments, wrap_member
from toolhaft.integrations.adk.supported import SUPPORTED

_ours: ContextVar[frozenset[str]] = ContextVar("toolhaft_adk_tools", default=frozenset())
"""The names of our tools in the request whose reply is being parsed."""


def watch_loaded_models() -> None:
    """A model's module needs its provider's package and is slow to import, so only those in use are wrapped."""
    for module in _WRAPS.keys() & sys.modules.keys():
        _watch(module)


@cache
def _watch(module: str) -> None:
    for path, around in _WRAPS[module].items():
        owner, _, name = path.rpartition(".")
        loaded = sys.modules[module]
        wrap_member(attrgetter(owner)(loaded) if owner else loaded, name, around, supported=SUPPORTED)


def _refusal(name: str | None, text: object) -> dict[str, str] | None:
    """What to put in place of a call's arguments, if it is ours and they cannot be read."""
    if name not in _ours.get() or not isinstance(text, str):
        return None
    if not text.strip() or (checked_arguments(text) == text and text.lstrip().startswith("{")):
        return None
    return void_arguments("The arguments were not a JSON object, so the call was not run.")


async def _generate(
    original: Callable[..., Any], model: Any, llm_request: LlmRequest, *args: Any, **kwargs: Any
) -> AsyncGenerator[LlmResponse, None]:
    tools = llm_request.tools_dict
    names = frozenset(name for name, tool in tools.items() if isinstance(getattr(tool, "bridge", None), Bridge))
    async with aclosing(original(model, llm_request, *args, **kwargs)) as responses:
        last_call = None
        while True:
            # Set for one step at a time, as other agents run in this context between the steps.
            token = _ours.set(names)
            try:
                if (response := await anext(responses, None)) is None:
                    return
                last_call = next((call for call in response.get_function_calls()[::-1] if call.name), last_call)
                response = _restored(response, last_call)
            finally:
                _ours.reset(token)
            yield response


def _chat_message(original: Callable[..., Any], message: Any) -> Any:
    for call in message.tool_calls or ():
        if refusal := _refusal(call.function.name, call.function.arguments):
            call.function.arguments = json.dumps(refusal)
    return original(message)


async def _chat_stream(original: Callable[..., Any], model: Any, kwargs: Any) -> AsyncGenerator[LlmResponse, None]:
    """This parser is written inline, so the text is read from the chunks on their way to it."""
    pieces: dict[int, list[str]] = {}

    async def read(chunks: Any) -> AsyncGenerator[Any, None]:
        names: dict[int, str] = {}
        async for chunk in chunks:
            for delta in (chunk.choices[0].delta.tool_calls or ()) if chunk.choices else ():
                own = pieces.setdefault(delta.index, [])
                if not (function := delta.function):
                    continue
                name = names[delta.index] = function.name or names.get(delta.index, "")
                own.append(function.arguments or "")
                # ADK raises on JSON that is no object, so it is not shown any.
                start = next((piece.lstrip() for piece in own if piece.strip()), "{")
                if name in _ours.get() and not start.startswith("{"):
                    function.arguments = ""
            yield chunk

    async def create(**options: Any) -> Any:
        return read(await model._openai_client.chat.completions.create(**options))

    reader = model
    if _ours.get():
        reader = model.model_copy()
        vars(reader)["_openai_client"] = SimpleNamespace(
            chat=SimpleNamespace(completions=SimpleNamespace(create=create))
        )
    async with aclosing(original(reader, kwargs)) as responses:
        async for response in responses:
            if pieces and not response.partial:
                for call, index in zip(response.get_function_calls(), sorted(pieces), strict=True):
                    call.args = _refusal(call.name, "".join(pieces[index])) or call.args
            yield response


def _responses_item(original: Callable[..., Any], item: Any) -> Any:
    part = original(item)
    return _refused(part, item.get("arguments") if isinstance(item, dict) else item.arguments)


def _responses_deltas(original: Callable[..., Any], accumulator: Any, key: Any) -> Any:
    return _refused(original(accumulator, key), accumulator.function_calls[key].get("arguments"))


def _refused(part: Any, text: object) -> Any:
    part.function_call.args = _refusal(part.function_call.name, text) or part.function_call.args
    return part


def _anthropic_message(original: Callable[..., Any], message: Any, *args: Any, **kwargs: Any) -> Any:
    last = message.content[-1] if message.content else None
    response = original(message, *args, **kwargs)
    return _restored(response, last) if last and last.type == "tool_use" else response


def _restored(response: LlmResponse, last_call: Any) -> LlmResponse:
    """Some models drop a cut-off reply's calls and end the run. Ours is put back, and its tool will refuse it."""
    if response.error_code == "MAX_TOKENS" and not response.content and last_call and last_call.name in _ours.get():
        call = types.FunctionCall(id=last_call.id, name=last_call.name, args=checked_arguments({}, "max_tokens"))
        response.content = types.ModelContent(types.Part(function_call=call))
        response.error_code = response.error_message = None
    return response


def _lite_llm(original: Callable[..., Any], arguments: Any, *, function_name: str | None = None) -> Any:
    return _refusal(function_name, arguments) or original(arguments, function_name=function_name)


_WRAPS: dict[str, dict[str, Callable[..., Any]]] = {
    "google.adk.integrations.openai._openai_llm": {
        "OpenAILlm.generate_content_async": _generate,
        "OpenAILlm._generate_content_streaming": _chat_stream,
        "_tool_call_parts": _chat_message,
    },
    "google.adk.integrations.openai._openai_responses_llm": {
        "OpenAIResponsesLlm.generate_content_async": _generate,
        "_StreamAccumulator._function_call_part_from_accumulator": _responses_deltas,
        "_function_call_part": _responses_item,
    },
    "google.adk.models.anthropic_llm": {
        "AnthropicLlm.generate_content_async": _generate,
        "message_to_generate_content_response": _anthropic_message,
    },
    "google.adk.models.lite_llm": {
        "LiteLlm.generate_content_async": _generate,
        "_parse_tool_call_arguments": _lite_llm,
    },
}

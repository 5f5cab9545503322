"""One call of a Haystack tool: what the Agent injects into it, and what the model reads of it."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any, NamedTuple, NoReturn

from haystack.components.agents import tool_calling
from haystack.dataclasses import FileContent, ImageContent, TextContent, ToolCall
from haystack.tools import ComponentTool, warm_up_tools
from haystack.tools.errors import ToolInvocationError
from haystack.tools.parameters_schema_utils import _is_state_annotation
from haystack.tools.tool import Tool
from toolhaft import File, Image
from toolhaft.execution import Reading

_CALLBACK = "streaming_callback"


class Output(NamedTuple):
    """What a tool returned, and the content of its message, as its `outputs_to_string` writes it."""

    value: Any
    content: Any
    artifact: Any = None


def state_parameters(tool: Tool) -> list[str]:
    """The parameters that the Agent fills from its `State`, or with it."""
    typed = [name for name, kind in tool_calling._get_func_params(tool).items() if _is_state_annotation(kind)]
    return [*(tool.inputs_from_state or {}).values(), *typed]


def injected_parameters(tool: Tool) -> list[str]:
    return state_parameters(tool) + [_CALLBACK] * (_CALLBACK in tool_calling._get_func_params(tool))


def needed_parameters(tool: Tool) -> list[str]:
    """Those without which the tool cannot do its work. Most can do it without streaming."""
    if isinstance(tool, ComponentTool):
        socket = tool._component.__haystack_input__.get(_CALLBACK)  # type: ignore[attr-defined]
        must_stream = bool(socket and socket.is_mandatory)
    else:
        parameter = signature(tool.function or tool.async_function).parameters.get(_CALLBACK)  # type: ignore[arg-type]
        must_stream = bool(parameter and parameter.default is Parameter.empty)
    return state_parameters(tool) + [_CALLBACK] * must_stream


def schema_of(tool: Tool) -> Mapping[str, Any]:
    """What the model may send. Haystack would let it override an injected parameter."""
    if not tool.parameters.get("properties"):  # an MCP tool learns them from its server
        warm_up_tools([tool])
    schema = tool.parameters
    if not (injected := injected_parameters(tool)):
        return schema
    return {
        **schema,
        "properties": {name: each for name, each in schema.get("properties", {}).items() if name not in injected},
        "required": [name for name in schema.get("required", ()) if name not in injected],
        **({"propertyNames": {"not": {"enum": injected}}} if _may_be_open(schema) else {}),
    }


def _may_be_open(schema: Mapping[str, Any]) -> bool:
    return bool(schema.keys() & {"additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"})


def invoke(tool: Tool, arguments: dict[str, Any], injected: Mapping[str, Any], call: ToolCall | None) -> Output:
    try:
        value = tool.invoke(**arguments, **injected)
    except ToolInvocationError as error:
        _raise_unwrapped(error, bool(injected))
    return _output(tool, value, call)


async def invoke_async(
    tool: Tool, arguments: dict[str, Any], injected: Mapping[str, Any], call: ToolCall | None
) -> Output:
    try:
        value = await tool.invoke_async(**arguments, **injected)
    except ToolInvocationError as error:
        _raise_unwrapped(error, bool(injected))
    return _output(tool, value, call)


def _output(tool: Tool, value: Any, call: ToolCall | None) -> Output:
    call = call or ToolCall(tool.name, {})
    message = tool_calling._build_tool_result_message(value, call, tool, raise_on_failure=False)
    return Output(value, message.tool_call_results[0].result)


def _raise_unwrapped(error: ToolInvocationError, has_injected: bool) -> NoReturn:
    """Haystack wraps every exception in one that quotes it and all the arguments, injected ones included."""
    first: BaseException = error
    while isinstance(first, ToolInvocationError) and first.__cause__:
        first = first.__cause__
    # One that the tool raised itself, as for an MCP server's error result, is meant for the model.
    raise error if isinstance(first, ToolInvocationError) and not has_injected else first


def reading(output: Output | ToolInvocationError) -> Reading:
    if isinstance(output, ToolInvocationError):
        return Reading(str(output), failed=True)
    content = output.content
    if isinstance(content, str) and not isinstance(output.value, str):
        return Reading(Reading.data_in(content), output.artifact)
    return Reading(list(map(_part, content)) if isinstance(content, list) else _part(content), output.artifact)


def _part(content: Any) -> Any:
    match content:
        case TextContent():
            return content.text
        case ImageContent():
            return Image(b64decode(content.base64_image), content.mime_type or "image/png")
        case FileContent():
            kind = content.mime_type or "application/octet-stream"
            return File(b64decode(content.base64_data), kind, content.filename)
    return content


def content_of(part: File) -> ImageContent | FileContent:
    if part.media_type.startswith("image/"):
        return ImageContent(part.base64, part.media_type, validation=False)
    return FileContent(part.base64, part.media_type, part.name or "file.pdf", validation=False)

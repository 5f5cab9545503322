"""One of the kernel's own functions: what the model may send it, and what the model reads of its result."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Mapping
from enum import Enum
from typing import Any

from semantic_kernel.contents import ImageContent
from semantic_kernel.contents.binary_content import BinaryContent
from semantic_kernel.contents.kernel_content import KernelContent
from semantic_kernel.exceptions import FunctionExecutionException
from semantic_kernel.functions import FunctionResult, KernelFunction, KernelParameterMetadata
from toolhaft import File, Image
from toolhaft.execution import Reading
from toolhaft.integrations.semantic_kernel.functions import INJECTED

_SCALARS = (str, int, float, bool, type(None))
_NOT_SCHEMAS = ("const", "default", "enum", "examples")


def is_injected(function: KernelFunction, parameter: KernelParameterMetadata) -> bool:
    """Whether the kernel or the host's `KernelArguments` fill the parameter, and never the model."""
    return not parameter.include_in_function_choices or (parameter.name in INJECTED and not function.is_prompt)


def needed_parameters(function: KernelFunction) -> list[str]:
    """What only a kernel can give. A prompt needs one for its chat service."""
    injected = [each.name or "" for each in function.parameters if is_injected(function, each)]
    return list(dict.fromkeys(["kernel"] * function.is_prompt + injected))


def schema_of(function: KernelFunction, more_properties: Mapping[str, Any]) -> dict[str, Any]:
    own = [each for each in function.parameters if not is_injected(function, each)]
    properties = {each.name: _checkable(each.schema_data or {}) | _default_of(each) for each in own}
    required = [each.name for each in own if each.is_required]
    return {"type": "object", "properties": {**properties, **more_properties}, "required": required}


def _default_of(parameter: KernelParameterMetadata) -> dict[str, Any]:
    """The kernel leaves it out of the schema, and rules must see it."""
    value = parameter.default_value
    value = value.value if isinstance(value, Enum) else value
    return {"default": value} if value is not None and _is_plain(value) else {}


def _checkable(schema: Any) -> Any:
    """The schema without what the kernel gets wrong, which would refuse the calls that it means to allow."""
    if isinstance(schema, list):
        return list(map(_checkable, schema))
    if not isinstance(schema, Mapping):
        return schema
    kept = {key: value if key in _NOT_SCHEMAS else _checkable(value) for key, value in schema.items()}
    if isinstance(kept.get("$ref"), str):  # the definitions of an MCP tool are dropped
        del kept["$ref"]
    # It calls every type that it does not know an object: a Literal, a date, Any.
    kinds = kept.get("type")
    if kinds in ("object", ["object", "null"]) and not (kept.get("properties") or "additionalProperties" in kept):
        del kept["type"]
    if kinds == "array" and isinstance(kept.get("items"), list):  # a tuple, in which `...` counts as a member
        del kept["items"]
    return kept


class Refusal(Exception):
    """Holds the exception by which a function, or the kernel's parsing of its arguments, speaks to the model."""

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error))
        self.error = error


async def invoke(function: KernelFunction, context: Any) -> FunctionResult:
    """Run the function itself. The filters and the tracing have been applied to its governed twin."""
    try:
        if type(function).invoke is KernelFunction.invoke:
            await function._invoke_internal(context)
        else:
            context.result = await function.invoke(context.kernel, context.arguments)
    except FunctionExecutionException as error:
        # One that quotes another exception is a report of a fault.
        if error.__cause__ and str(error.__cause__) in str(error):
            raise
        raise Refusal(error) from None
    return context.result or FunctionResult(function=function.metadata, value=None)


def reading(output: FunctionResult | Refusal) -> Reading:
    if isinstance(output, Refusal):
        return Reading(str(output), failed=True)
    value = output.value
    if _is_plain(value):
        return Reading(value)
    contents = value if isinstance(value, list) else [value]
    if not all(isinstance(each, KernelContent) for each in contents):
        return Reading(str(value))
    parts = list(map(_part, contents))
    return Reading("\n".join(parts) if all(isinstance(each, str) for each in parts) else parts)


def _is_plain(value: Any) -> bool:
    """Whether it is JSON data. Of any other object the model reads `str`, which may show less than its fields."""
    if type(value) is dict:
        return all(type(key) is str and _is_plain(each) for key, each in value.items())
    return all(map(_is_plain, value)) if type(value) is list else type(value) in _SCALARS


def _part(content: KernelContent) -> Any:
    if not (isinstance(content, BinaryContent) and isinstance(data := content.data, bytes) and data):
        return str(content)
    kind = Image if isinstance(content, ImageContent) else File
    # The MCP plugin keeps the server's base64 as if it were the bytes.
    if source := getattr(content.inner_content, "resource", content.inner_content):
        encoded = getattr(source, "data", None) or getattr(source, "blob", None)
        if isinstance(encoded, str) and hasattr(source, "mimeType"):
            return kind(b64decode(encoded), source.mimeType or "application/octet-stream")
    return kind(data, content.mime_type)

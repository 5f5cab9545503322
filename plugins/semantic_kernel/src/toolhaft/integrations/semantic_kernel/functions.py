"""A `ToolSpec` as a kernel function."""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from pydantic import Field

from semantic_kernel.filters import FunctionInvocationContext
from semantic_kernel.functions import (
    FunctionResult,
    KernelFunctionFromMethod,
    KernelParameterMetadata,
    KernelPlugin,
)
from semantic_kernel.functions import kernel_function as mark_kernel_function
from toolhaft.errors import ConfigError, ToolDefinitionError
from toolhaft.execution import Bridge, Executor
from toolhaft.integrations.semantic_kernel.calls import TARGET, ParameterNames, call_of, current_call
from toolhaft.integrations.semantic_kernel.dispatch import hand_calls_to
from toolhaft.integrations.semantic_kernel.runtime import carry_senders_context, unknown_caller_refusal
from toolhaft.schema import inline_refs
from toolhaft.tools import ToolLike, ToolRegistry, ToolResult, ToolSpec

DEFAULT_PLUGIN = "tools"
"""The name of the kernel plugin that holds the tools, unless another is given."""
_INJECTED = ("kernel", "service", "execution_settings", "arguments")
_LONGEST_NAME = 64
_PLUGIN_NAME = re.compile(r"[0-9A-Za-z_]{1,48}")


class ToolhaftFunction(KernelFunctionFromMethod):
    """A kernel function whose calls go through an executor."""

    bridge: Any = Field(default=None, exclude=True, repr=False)
    parameter_names: Any = Field(default=None, exclude=True, repr=False)

    def __init__(self, bridge: Bridge, name: str) -> None:
        hand_calls_to(ToolhaftFunction)
        carry_senders_context()

        @mark_kernel_function(name=name, description=bridge.spec.description)
        async def method(**arguments: Any) -> str:
            return (await bridge.run(arguments)).text

        super().__init__(method, parameters=_parameters(bridge.spec))
        self.bridge, self.parameter_names = bridge, ParameterNames(self.parameters)

    @property
    def spec(self) -> ToolSpec:
        spec: ToolSpec = self.bridge.spec
        return spec

    async def _invoke_internal(self, context: FunctionInvocationContext) -> None:
        if call := call_of(self):
            arguments = call.arguments(context.arguments)
        else:
            given = context.arguments
            arguments = {name: given[name] for name in self.parameter_names.declared if name in given}
        # Whatever the tool itself invokes is not the model's call.
        token = current_call.set(None)
        try:
            result = unknown_caller_refusal(self.bridge.executor) or await self.bridge.run(arguments, (call, context))
        except Exception as error:
            if call is None:
                raise
            # The kernel would show the model the text of the host's own mistake, and carry on.
            call.host_error, result = error, ToolResult.failure("tool_error", "The tool could not be run.")
        finally:
            current_call.reset(token)
        if call:
            call.result = result
        context.result = self.function_result(result)

    async def _invoke_internal_stream(self, context: FunctionInvocationContext) -> None:
        await self._invoke_internal(context)

    def function_result(self, result: ToolResult) -> FunctionResult:
        """The text for the model. The metadata, which the history keeps too, is for the host."""
        facts: dict[str, Any] = {}
        if result.error:
            facts["error"] = result.error.kind
        elif result.return_direct:
            facts["return_direct"] = True
        if result.artifact is not None:
            facts["artifact"] = result.artifact
        if result.request:
            facts["request_id"] = result.request.id
        if result.parts:
            facts["media"] = [part.data_url for part in result.parts if part.widely_accepted]
        return FunctionResult(function=self.metadata, value=result.text, metadata=facts)


def _parameters(spec: ToolSpec) -> list[KernelParameterMetadata]:
    # The kernel sends each parameter's schema alone, so a `$ref` would lead nowhere.
    schema = inline_refs(spec.portable_schema)
    properties, required = schema.get("properties", {}), schema.get("required", ())
    if taken := [name for name in _INJECTED if name in properties]:
        raise ToolDefinitionError(
            f"tool {spec.name!r}: Semantic Kernel keeps the parameter name {taken[0]!r} for itself; rename it"
        )
    parameters = []
    for name, shape in properties.items():
        shape = shape if isinstance(shape, dict) else {} if shape else {"not": {}}
        kind = shape.get("type")
        parameter = KernelParameterMetadata(
            name="_",
            description=shape.get("description"),
            default_value=shape.get("default"),
            type=kind if isinstance(kind, str) else "object",
            is_required=name in required,
            schema_data=shape,
        )
        # Its validator refuses names that APIs use, such as `page.size`.
        vars(parameter)["name"] = name
        parameters.append(parameter)
    return parameters


def kernel_function(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftFunction:
    """A `KernelFunctionFromMethod` for `spec`. Its result is the text that the model reads.

    Raises:
        ToolDefinitionError: A parameter is named `kernel`, `service`, `execution_settings` or `arguments`.
    """
    bridge = Bridge(TARGET, spec, executor)
    return ToolhaftFunction(bridge, bridge.spec.portable_name)


def kernel_plugin(
    registry: Iterable[ToolLike], *, name: str = DEFAULT_PLUGIN, executor: Executor | None = None
) -> KernelPlugin:
    """A plugin of each tool whose `targets` allow Semantic Kernel. The model sees `<name>-<tool>`."""
    if not (isinstance(name, str) and _PLUGIN_NAME.fullmatch(name)):
        raise ConfigError(f"a plugin's name is 1 to 48 letters, digits and underscores, not {name!r}")
    room = _LONGEST_NAME - len(name) - 1
    specs = ToolRegistry(registry).for_target(TARGET)
    functions: list[Any] = [
        ToolhaftFunction(Bridge(TARGET, spec, executor), _fitted(spec.portable_name, room)) for spec in specs
    ]
    return KernelPlugin(name=name, functions=functions)


def _fitted(name: str, room: int) -> str:
    """Providers refuse the whole request if one name is too long, and the plugin's name counts."""
    return name if len(name) <= room else f"{name[: room - 9]}_{sha256(name.encode()).hexdigest()[:8]}"

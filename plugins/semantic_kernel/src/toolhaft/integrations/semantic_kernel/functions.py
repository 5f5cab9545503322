"""A `ToolSpec` as a kernel function."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable
from hashlib import sha256
from typing import Any, TypeVar

from pydantic import Field

from semantic_kernel.filters import FunctionInvocationContext
from semantic_kernel.functions import (
    FunctionResult,
    KernelFunction,
    KernelFunctionFromMethod,
    KernelParameterMetadata,
    KernelPlugin,
)
from semantic_kernel.functions import kernel_function as mark_kernel_function
from toolhaft.errors import ConfigError, ToolDefinitionError
from toolhaft.execution import Bridge, Executor
from toolhaft.integrations.semantic_kernel.calls import TARGET, ModelCall, ParameterNames, call_of, current_call
from toolhaft.integrations.semantic_kernel.dispatch import hand_calls_to
from toolhaft.integrations.semantic_kernel.plugins import DEFAULT_PLUGIN
from toolhaft.integrations.semantic_kernel.runtime import carry_senders_context, unknown_caller_refusal
from toolhaft.schema import inline_refs
from toolhaft.tools import ToolLike, ToolRegistry, ToolResult, ToolSpec

T = TypeVar("T")

INJECTED = ("kernel", "service", "execution_settings", "arguments")
_LONGEST_NAME = 64
_PLUGIN_NAME = re.compile(r"[0-9A-Za-z_]{1,48}")


class BridgedFunction(KernelFunction):
    """A kernel function whose calls go through an executor."""

    bridge: Any = Field(default=None, exclude=True, repr=False)
    parameter_names: Any = Field(default=None, exclude=True, repr=False)

    def model_post_init(self, context: Any) -> None:
        hand_calls_to(BridgedFunction)
        carry_senders_context()

    @property
    def spec(self) -> ToolSpec:
        spec: ToolSpec = self.bridge.spec
        return spec

    def arguments_of(self, call: ModelCall | None, context: Any) -> Any:
        """What the executor is given for the model's call, or for the host's."""
        given = context.arguments
        if call:
            return call.arguments(given)
        return {name: given[name] for name in self.parameter_names.declared if name in given}

    async def _through(self, call: ModelCall | None, run: Callable[[], Awaitable[T]]) -> T | ToolResult:
        """What `run` gives, or the failure that stands in for it."""
        # Whatever the tool itself invokes is not the model's call.
        token = current_call.set(None)
        try:
            return unknown_caller_refusal(self.bridge.executor) or await run()
        except Exception as error:
            if call is None:
                raise
            # The kernel would show the model the text of the host's own mistake, and carry on.
            call.host_error = error
            return ToolResult.failure("tool_error", "The tool could not be run.")
        finally:
            current_call.reset(token)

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


class ToolhaftFunction(BridgedFunction, KernelFunctionFromMethod):
    """A Toolhaft tool as a kernel function."""

    def __init__(self, bridge: Bridge, name: str) -> None:
        @mark_kernel_function(name=name, description=bridge.spec.description)
        async def method(**arguments: Any) -> str:
            return (await bridge.run(arguments)).text

        KernelFunctionFromMethod.__init__(self, method, parameters=_parameters(bridge.spec))
        self.bridge, self.parameter_names = bridge, ParameterNames(self.parameters)

    async def _invoke_internal(self, context: FunctionInvocationContext) -> None:
        call = call_of(self)
        result = await self._through(call, lambda: self.bridge.run(self.arguments_of(call, context), (call, context)))
        if call:
            call.result = result
        context.result = self.function_result(result)

    async def _invoke_internal_stream(self, context: FunctionInvocationContext) -> None:
        await self._invoke_internal(context)


def _parameters(spec: ToolSpec) -> list[KernelParameterMetadata]:
    # The kernel sends each parameter's schema alone, so a `$ref` would lead nowhere.
    schema = inline_refs(spec.portable_schema)
    properties, required = schema.get("properties", {}), schema.get("required", ())
    if taken := [name for name in INJECTED if name in properties]:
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

"""Toolhaft tools as LangChain's `StructuredTool`s."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field

from toolhaft.execution import Bridge, Executor, NativeBridge, is_blocking, run_blocking
from toolhaft.integrations.langchain.calls import TracedBridge
from toolhaft.integrations.langchain.context import TARGET, NativeCall, Scope
from toolhaft.integrations.langchain.exported import note_export
from toolhaft.integrations.langchain.nodes import NodeCall, watch_tool_nodes
from toolhaft.tools import ToolLike, ToolRegistry, ToolSpec

_RUN_OPTIONS = ("callbacks", "tags", "metadata", "run_name", "run_id")


class BridgedTool(BaseTool):
    """A tool whose every entry point leads to the executor."""

    bridge: Bridge = Field(exclude=True, repr=False)

    @property
    def spec(self) -> ToolSpec:
        return self.bridge.spec

    # BaseTool's own path would parse the arguments again, and costs far more than the call.
    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return run_blocking(self._answer(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._answer(input, config)

    def run(self, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return self.invoke(*self._as_invocation(tool_input, kwargs))

    async def arun(self, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return await self.ainvoke(*self._as_invocation(tool_input, kwargs))

    def _as_invocation(self, arguments: Any, options: dict[str, Any]) -> tuple[Any, Any]:
        if (call_id := options.get("tool_call_id")) is not None:
            arguments = {"type": "tool_call", "id": call_id, "name": self.name, "args": arguments}
        given = {name: options[name] for name in _RUN_OPTIONS if options.get(name) is not None}
        return arguments, {**(options.get("config") or {}), **given}

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        watch_tool_nodes()  # each node reads this as it is built
        return super().get_input_schema(config)

    def native_call(self, call: Any, config: RunnableConfig) -> NativeCall:
        """What the context is read from. `call` is None for bare arguments."""
        scope = Scope(self.bridge.target, config)
        if scope.task and scope.task.may_be_resumed:
            self.bridge.executor.store_for(None)  # so that it is among the open stores
        scope.join_run_of(
            lambda made: made["id"] == call["id"] if call else made["name"] == self.name,
            NodeCall.of(call),
            is_exported=not isinstance(self.bridge, NativeBridge),
        )
        task = scope.task
        # A call that was sent to a task of its own is not started again when another one pauses.
        journal = task.journal if task and (call is None or task.send_index is None) else None
        return NativeCall(scope, self.name, call and call["id"], call and scope.place_of(call), journal)

    def from_model(self, call: Mapping[str, Any]) -> Mapping[str, Any]:
        """The call with only those arguments that are the model's to send."""
        return call

    async def _answer(self, input: Any, config: RunnableConfig | None) -> Any:
        config = ensure_config(config)
        is_call = isinstance(input, dict) and input.get("type") in ("tool_call", "invalid_tool_call")
        call = self.from_model(input) if is_call else None
        native = self.native_call(call, config)
        arguments = native.scope.arguments_of(call) if call else self._bare(input, native.scope)
        token = var_child_runnable_config.set(config)
        try:
            if task := native.scope.task:
                await task.take_answers(self.bridge.executor)
            return await self._through_executor(arguments, native, input if is_call else None)
        finally:
            var_child_runnable_config.reset(token)

    async def _through_executor(self, arguments: Any, native: NativeCall, call: Any) -> Any:
        """Run the call and give its answer. `call` is as it was given, or None for bare arguments."""
        raise NotImplementedError

    def _bare(self, arguments: Any, scope: Scope) -> Any:
        """A hand-written node may pass only a call's `args`. They are checked as that call's if it can be found."""
        calls = reply.tool_calls if (reply := scope.last_reply()) else []
        return next((scope.arguments_of(call) for call in calls if call["args"] is arguments), arguments)


class ToolhaftTool(BridgedTool, StructuredTool):
    """Gives a `ToolMessage` for a `ToolCall`, and the text that a model would read for bare arguments."""

    bridge: TracedBridge = Field(exclude=True, repr=False)

    @classmethod
    def of(cls, bridge: TracedBridge) -> ToolhaftTool:
        """The tool that calls `bridge`."""
        spec = bridge.spec
        return cls(
            name=spec.portable_name,
            description=spec.description,
            args_schema=spec.portable_schema,
            return_direct=spec.return_direct,
            response_format=spec.response_format,
            bridge=bridge,
        )

    @property
    def tool_call_schema(self) -> Any:
        # Read whenever the tool is bound to a model, perhaps as a copy with another name or description.
        note_export(self.name, self.description)
        return super().tool_call_schema

    async def _through_executor(self, arguments: Any, native: NativeCall, call: Any) -> Any:
        config = native.scope.config
        callbacks = (CallbackManager if is_blocking() else AsyncCallbackManager).configure(
            config["callbacks"],
            self.callbacks,
            self.verbose,
            config["tags"],
            self.tags,
            config["metadata"],
            self.metadata,
        )
        result = await self.bridge.trace(arguments, native, callbacks)
        await native.pause_if_pending(result)
        return native.message(result) if call else result.text


def langchain_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `StructuredTool` that runs `spec` through `executor`, by default the default one."""
    return ToolhaftTool.of(TracedBridge(TARGET, spec, executor))


def langchain_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`langchain_tool` for each tool whose targets allow it."""
    return [langchain_tool(spec, executor=executor) for spec in ToolRegistry(registry).for_target(TARGET)]

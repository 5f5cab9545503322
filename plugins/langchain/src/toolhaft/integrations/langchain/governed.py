"""A LangChain tool that looks like another, and calls it through the executor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NoReturn

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from pydantic import Field, ValidationError

from toolhaft.errors import ToolUsageError
from toolhaft.execution import NativeBridge, Outcome, is_blocking, void_reason
from toolhaft.integrations.langchain import commands
from toolhaft.integrations.langchain.calls import watch_models
from toolhaft.integrations.langchain.context import NativeCall
from toolhaft.integrations.langchain.endings import HeldEnding
from toolhaft.integrations.langchain.exported import note_governed
from toolhaft.integrations.langchain.injected import takes_text
from toolhaft.integrations.langchain.nodes import Failure, NodeCall, watch_tool_nodes
from toolhaft.integrations.langchain.outputs import content_of
from toolhaft.integrations.langchain.replies import WATCHER
from toolhaft.integrations.langchain.tools import BridgedTool

TEXT_ARGUMENT = "__arg1"
"""What LangChain calls the argument of a tool of one string, when it shows that tool to a model."""
_CARRIED_OVER = ("name", "description", "args_schema", "return_direct", "response_format", "tags", "metadata", "extras")


class _Governed(BridgedTool):
    bridge: NativeBridge = Field(exclude=True, repr=False)
    original: BaseTool = Field(exclude=True, repr=False)
    injected: frozenset[str]

    @property
    def tool_call_schema(self) -> Any:
        note_governed(self.name, self.description, self.injected)
        return self.original.tool_call_schema

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        watch_tool_nodes()
        return self.original.get_input_schema(config)

    def from_model(self, call: Mapping[str, Any]) -> Mapping[str, Any]:
        sent, _ = self._split(call["args"], call["id"])
        return call if sent is call["args"] else {**call, "args": sent}

    def _split(self, arguments: Any, call_id: str | None) -> tuple[Any, dict[str, Any]]:
        """The model's arguments, and those that the graph or the host has put among them."""
        if not isinstance(arguments, dict):
            return arguments, {}
        # `ToolNode` also fills any parameter that is named so.
        is_filled = type(arguments.get("runtime")).__name__ == "ToolRuntime"
        if not (names := arguments.keys() & (self.injected | {"runtime"} if is_filled else self.injected)):
            return arguments, {}
        given = {name: arguments[name] for name in names.difference(WATCHER.forged(self.name, call_id, arguments))}
        return {name: value for name, value in arguments.items() if name not in names}, given

    def _named(self, arguments: Any) -> Any:
        """Bare text is the first argument, and a tool of one string takes it under any name."""
        if isinstance(arguments, str):
            return {next(iter(self.spec.schema.get("properties") or [TEXT_ARGUMENT])): arguments}
        if isinstance(arguments, dict) and len(arguments) == 1 and takes_text(self.original):
            return arguments if void_reason(arguments) else dict(zip([TEXT_ARGUMENT], arguments.values(), strict=True))
        return arguments

    async def _through_executor(self, arguments: Any, native: NativeCall, call: Any) -> Any:
        if call:
            _, given = self._split(call["args"], call["id"])
        else:
            arguments, given = self._split(arguments, None)
        held = HeldEnding(native.scope.config.get("run_id")) if self.bridge.may_rewrite else None
        # LangChain takes the rest of the config from the context.
        config: RunnableConfig | None = {"run_id": held.run_id} if held else None
        if node := NodeCall.of(call):
            node.failure = None

        def input_for(checked: dict[str, Any]) -> dict[str, Any]:
            return {**call, "type": "tool_call", "args": checked | given} if call else checked | given

        def proceed(checked: dict[str, Any]) -> Any:
            try:
                return _marked(self.original.invoke(input_for(checked), config), native)
            except Exception as error:
                return commands.raised(error, native)

        async def aproceed(checked: dict[str, Any]) -> Any:
            try:
                return _marked(await self.original.ainvoke(input_for(checked), config), native)
            except Exception as error:
                return commands.raised(error, native)

        if is_blocking():
            outcome = self.bridge.call_sync(self._named(arguments), native, proceed)
        else:
            outcome = await self.bridge.call(self._named(arguments), native, aproceed)
        await native.pause_if_pending(outcome.result)
        output = outcome.output if outcome.is_unchanged else self._changed(outcome, native, is_bare=call is None)
        is_command = isinstance(output, commands.Commanded)
        if held:
            await held.release(output.command if is_command else output)
        if node and (error := _for_middleware(outcome)):
            node.failure = Failure(error, output, may_be_reworded=not held)
            raise error
        if isinstance(output, BaseException):
            raise output
        return output.delivered() if is_command else output

    def _changed(self, outcome: Outcome, native: NativeCall, *, is_bare: bool) -> Any:
        """The answer for a call that did not run now, or whose output the model must not read as it is."""
        result, output, _ = outcome
        if isinstance(output, commands.Commanded):
            return output.saying(result)
        if isinstance(output, ToolException):
            return ToolException(result.error.message if result.error else result.text)
        if is_bare:
            return result.text
        if replay := commands.replayed(result, native):
            return replay
        message = output if isinstance(output, ToolMessage) else native.message(result)
        return message.model_copy(update={"content": content_of(result, self)})


class GovernedTool(_Governed, StructuredTool):
    """Any LangChain tool that has a schema, under `govern`."""


class GovernedTextTool(_Governed, Tool):
    """A tool of one string, under `govern`. LangChain describes one to a model by its class."""


def governed_tool(tool: BaseTool, injected: frozenset[str], bridge: NativeBridge) -> BaseTool:
    watch_models()
    note_governed(tool.name, tool.description, injected)
    kind: Any = GovernedTextTool if isinstance(tool, Tool) else GovernedTool
    fields = {name: getattr(tool, name) for name in _CARRIED_OVER}
    function = _never_called(getattr(tool, "func", None) or getattr(tool, "coroutine", None))
    governed: BaseTool = kind(**fields, func=function, bridge=bridge, original=tool, injected=injected)
    return governed


def _for_middleware(outcome: Outcome) -> Exception | None:
    """What the tool raised unexpectedly. A node would show the model a `ValidationError` as one of its arguments."""
    error = outcome.unexpected
    return None if isinstance(error, ValidationError) else error


def _marked(output: Any, native: NativeCall) -> Any:
    return commands.Commanded(output, native) if commands.is_command(output) else output


def _never_called(function: Callable[..., Any] | None) -> Callable[..., Any]:
    """`ToolNode` reads what to inject from a tool's `func`, and other libraries' adapters would call it."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise ToolUsageError("calling a governed tool's func would skip its executor; use invoke or ainvoke")

    refuse.__annotations__ = {}  # or they would stand for those of a function that has none
    return wraps(function)(refuse) if function else refuse

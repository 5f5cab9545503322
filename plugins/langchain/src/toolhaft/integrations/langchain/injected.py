"""Fills the arguments that a LangChain tool keeps from the model."""

from __future__ import annotations

from functools import partial
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, Tool
from langchain_core.tools.base import get_all_basemodel_annotations
from pydantic_core import PydanticSerializationError, to_jsonable_python

from toolhaft.errors import ToolUsageError
from toolhaft.integrations.langchain.task import GraphTask
from toolhaft.tools import Hidden, ToolContext

# By name, as LangGraph need not be installed.
_FROM_GRAPH = ("ToolRuntime", "InjectedState", "InjectedStore")


class Injections:
    """The injected arguments of one tool."""

    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool.name
        self._required: dict[str, bool] = {}
        """Those that the host gives as configurable values."""
        self._from_graph: dict[str, tuple[str, Any]] = {}
        self.call_id: str | None = None
        """The parameter that gets the call's id."""
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        annotations = _annotations(function)
        self.returns_command = _class_name(annotations.get("return")) == "Command"
        names = set(tool._injected_args_keys)
        fields: dict[str, Any] = {}
        if not (isinstance(tool.args_schema, dict) or takes_text(tool)):
            fields = getattr(model := tool.get_input_schema(), "model_fields", {})
            annotations |= get_all_basemodel_annotations(model)
            names |= fields.keys() - tool.args.keys()
            names -= {name for name, field in fields.items() if field.alias in tool.args}
        self.names = frozenset(names)
        for name in sorted(names):
            markers = {_class_name(each): each for each in _members(annotations.get(name))}
            if InjectedToolCallId.__name__ in markers:
                self.call_id = name
            elif kind := next((each for each in _FROM_GRAPH if each in markers), None):
                self._from_graph[name] = kind, getattr(markers[kind], "field", None)
            else:
                self._required[name] = name in fields and fields[name].is_required()

    @property
    def of_graph(self) -> list[str]:
        """Those that only a running graph can fill."""
        return list(self._from_graph)

    @property
    def needed(self) -> list[str]:
        """Those that a caller outside LangChain has no way to fill."""
        return [*self._from_graph, *(name for name, is_required in self._required.items() if is_required)]

    def hidden_parameters(self) -> list[Parameter]:
        """Makes the host's values part of a call's identity."""
        return [
            Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[Any, Hidden(partial(self._identity, name))])
            for name in self._required
        ]

    def _identity(self, name: str, ctx: ToolContext) -> Any:
        if self._required[name] and name not in ctx.configurable:
            raise ToolUsageError(f"tool {self._tool!r} needs {name!r} in the context's configurable values")
        value = ctx.configurable.get(name)
        try:
            to_jsonable_python(value, bytes_mode="base64")
        except PydanticSerializationError:  # a client or a connection, which is made anew in each process
            return type(value).__qualname__
        return value

    def fill(self, arguments: dict[str, Any], ctx: ToolContext, config: RunnableConfig) -> dict[str, Any]:
        """The model's arguments, with the host's in place of any of the same name."""
        filled = {name: value for name, value in arguments.items() if name not in self._required}
        filled |= {name: ctx.configurable[name] for name in self._required if name in ctx.configurable}
        return filled | {name: _graph_value(*source, ctx, config) for name, source in self._from_graph.items()}


def takes_text(tool: BaseTool) -> bool:
    """Whether it is the kind of tool that takes one string, and has no schema."""
    return isinstance(tool, Tool) and not tool.args_schema


def _annotations(function: Any) -> dict[str, Any]:
    try:
        return get_type_hints(function, include_extras=True)
    except (NameError, TypeError):  # a name that is imported only for type checkers, or a partial
        return {}


def _members(annotation: Any) -> list[Any]:
    """An annotation, with the types and markers inside it."""
    return [annotation, *(member for each in get_args(annotation) for member in _members(each))]


def _class_name(marker: Any) -> str:
    marker = get_origin(marker) or marker
    return (marker if isinstance(marker, type) else type(marker)).__name__


def _graph_value(kind: str, field: str | None, ctx: ToolContext, config: RunnableConfig) -> Any:
    if kind == "InjectedState":
        if field is None:
            return ctx.state
        return ctx.state[field] if isinstance(ctx.state, dict) else getattr(ctx.state, field)
    from langgraph.prebuilt import ToolRuntime
    from langgraph.runtime import Runtime

    runtime = task.runtime if (task := GraphTask.of(config)) else Runtime()
    if kind == "InjectedStore":
        return runtime.store
    return ToolRuntime(
        state=ctx.state or {},
        context=runtime.context,
        config=config,
        stream_writer=runtime.stream_writer,
        tool_call_id=ctx.call_id,
        store=runtime.store,
        execution_info=runtime.execution_info,
    )

"""What a node does. The plainest kinds are here: a function, and a call of a tool."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from inspect import isasyncgenfunction, isgeneratorfunction
from typing import TYPE_CHECKING, Any

from toolhaft.errors import ToolUsageError
from toolhaft.execution import in_thread, is_blocking, settle
from toolhaft.flow.frozen import thaw
from toolhaft.flow.merge import MergeRule
from toolhaft.flow.scope import Denied, Failed, Scope
from toolhaft.tools import ToolLike, ToolSpec, as_spec, is_async, with_context

if TYPE_CHECKING:
    from toolhaft.flow.state import StateType


class Action(ABC):
    """The work of a node, or of one item of a `Map`."""

    into: str | None = None
    """The field that gets the result."""
    takes_context: bool | None = True
    _as_item = False

    @abstractmethod
    async def perform(self, scope: Scope, value: Any) -> Any:
        """The result for `value`, which is the state or an item."""

    @abstractmethod
    def outline(self) -> list[Any]:
        """Its kind, and what else a checkpoint depends on."""

    @abstractmethod
    def problems(self) -> Iterator[str]:
        """What is wrong with it, whatever the state."""

    @property
    @abstractmethod
    def needs_loop(self) -> bool: ...

    def field_problems(self, state: StateType[Any]) -> Iterator[str]:
        """What is wrong with it as a node over `state`."""
        if self.into is not None and self.into not in list(state.fields):
            yield f"into names the unknown field {self.into!r}"

    def bound(self, state: StateType[Any]) -> Action:
        """The action as a node over `state`. One declaration may serve several flows."""
        action = copy(self)
        action._as_item = self.into is not None and state.fields[self.into].rule is MergeRule.APPEND
        return action

    def writes(self, result: Any) -> Any:
        """The changed fields, given the result. An APPEND field takes a list as it is, and else one more item."""
        if self.into is None:
            return None
        return {self.into: [result] if self._as_item and not isinstance(result, list) else result}


class Function(Action):
    """A function of `(value)` or `(value, ctx)`. A sync one runs off the event loop."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self._is_async = callable(function) and is_async(function)
        try:
            self.takes_context = with_context(function) is function
        except TypeError:
            self.takes_context = None

    @property
    def needs_loop(self) -> bool:
        return self._is_async

    def outline(self) -> list[Any]:
        return ["function"]

    def problems(self) -> Iterator[str]:
        if is_tool(self.function):
            yield "a tool must be wrapped in Call(...), so that it is validated and approved"
        elif hasattr(self.function, "to_mermaid"):
            yield "a flow must be wrapped in SubFlow(...)"
        elif self.takes_context is None:
            yield f"expected a function of (state) or (state, ctx), not {self.function!r}"
        elif isgeneratorfunction(self.function) or isasyncgenfunction(self.function):
            yield "the function cannot be a generator; return a value, and report with ctx.progress"

    def call(self, scope: Scope, value: Any) -> Any:
        """Call it on this thread."""
        return self.function(value, scope.context()) if self.takes_context else self.function(value)

    async def perform(self, scope: Scope, value: Any) -> Any:
        if self._is_async or is_blocking():
            result = self.call(scope, value)
        else:
            # The worker thread lets go of the state before it reports back: see StateType.merge.
            held = [(scope, value)]
            result = await in_thread(lambda: self.call(*held.pop()))
        return await settle(result)

    def writes(self, result: Any) -> Any:
        return result


class Call(Action):
    """Runs a tool through the executor. A denial ends the run as `denied`, and any other failure fails it.

    Args:
        args: The arguments, or a function of the state that gives them. In a `Map` the function gets the item, and by
            default the item is the arguments.
        into: The field that gets the tool's value.
    """

    def __init__(
        self,
        tool: ToolLike,
        args: Callable[..., Any] | Mapping[str, Any] | None = None,
        into: str | None = None,
    ) -> None:
        self.tool = tool
        self.into = into
        self._args = None if args is None else Function((lambda _: args) if isinstance(args, Mapping) else args)

    @property
    def spec(self) -> ToolSpec:
        return as_spec(self.tool)

    @property
    def needs_loop(self) -> bool:
        return self.spec.needs_loop

    def outline(self) -> list[Any]:
        return ["call", self.spec.name, self.into]

    def problems(self) -> Iterator[str]:
        try:
            as_spec(self.tool)
        except ToolUsageError as error:
            yield str(error)
        if self._args:
            yield from (f"args: {problem}" for problem in self._args.problems())

    async def perform(self, scope: Scope, value: Any) -> Any:
        # Arguments that were put to a reviewer stay as they were, even if `args` would now give others.
        if (arguments := (await scope.load_memo()).get("arguments")) is None:
            if self._args:
                arguments = await settle(self._args.call(scope, value))
            elif value is not scope.state:
                arguments = value
        result = await scope.run_tool(self.spec, thaw(arguments), keep_as="arguments")
        if result.error is None:
            return result.value
        if result.error.kind == "denied":
            raise Denied(result.error.message)
        # After a timeout, as after a crash, the tool may have done its work.
        if result.request and result.request.status == "done" and result.error.kind != "timeout":
            scope.ask_afresh()
        raise Failed(f"{self.spec.name}: {result.error.kind}: {result.error.message}") from result.error.exception


def as_action(declared: Any) -> Action:
    return declared if isinstance(declared, Action) else Function(declared)


def is_tool(value: object) -> bool:
    return isinstance(getattr(value, "spec", value), ToolSpec)


def is_count(value: object, least: int = 1) -> bool:
    return type(value) is int and value >= least

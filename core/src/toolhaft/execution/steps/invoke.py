"""Calls the tool's function, and keeps track of whether it has started."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from inspect import isawaitable
from typing import Any

from toolhaft.concurrency import settle
from toolhaft.errors import NotStarted
from toolhaft.execution.failures import failure_of
from toolhaft.execution.steps.batch import batched
from toolhaft.execution.steps.dependencies import with_dependencies
from toolhaft.execution.validation import ValidCall
from toolhaft.tools import ToolOutput, ToolResult, json_form

_PLAIN_TYPES = frozenset([str, dict, list, int, float, bool, type(None)])


class Attempt:
    """One try at running a tool."""

    def __init__(self, call: ValidCall, is_abandoned: bool) -> None:
        self.call = call
        self.has_started = False
        """The function was entered, and has not said that it did nothing."""
        self.is_abandoned = is_abandoned
        """Nobody waits for it any more, so the function must not be entered."""

    async def run(self, *, await_here: bool = True) -> ToolResult:
        """Without `await_here`, an awaitable that a sync function returns is left as the value, for `settled`."""
        spec = self.call.spec
        try:
            if spec.parameters.injected.dependencies:
                value = await with_dependencies(self.call, self._enter)
            elif spec.batch:
                self._start()
                value = await batched(self.call)
            else:
                value = await self._enter() if spec.is_async else self._enter()
        except BaseException as error:
            return self._failed(error)
        if type(value) in _PLAIN_TYPES or not isawaitable(value):
            return self._result_of(value)
        return await self.settled(value) if await_here else ToolResult(value)

    async def settled(self, awaitable: Any) -> ToolResult:
        try:
            return self._result_of(await settle(awaitable))
        except BaseException as error:
            return self._failed(error)

    def _start(self) -> None:
        # In this order, so that whoever abandons the attempt from another thread never misses a start.
        self.has_started = True
        if self.is_abandoned:
            raise NotStarted("The call was given up before it started.")
        self.call.invocation.has_run = True

    def _enter(self, dependencies: Mapping[str, Any] | None = None) -> Any:
        self._start()
        value = call_function(self.call, dependencies)
        if type(value) in _PLAIN_TYPES or self.call.spec.is_async or isawaitable(value):
            return value
        # A cursor or a generator must be read on the tool's own thread, while its dependencies are open.
        limit = self.call.spec.max_result_chars or self.call.invocation.executor.max_result_chars
        return json_form(value, max_chars=limit) if isinstance(value, Iterator) else value

    def _result_of(self, value: Any) -> ToolResult:
        if not (isinstance(value, ToolOutput) or self.call.spec.response_format == "content_and_artifact"):
            return ToolResult(value)
        if isinstance(value, tuple | list) and len(value) == 2:
            return ToolResult(value[0], artifact=value[1])
        return self._failed(TypeError("a content_and_artifact tool must return (content, artifact)"))

    def _failed(self, error: BaseException) -> ToolResult:
        if isinstance(error, NotStarted):
            self.has_started = False
        return failure_of(error, self.call.spec.name)


def call_function(call: ValidCall, dependencies: Mapping[str, Any] | None = None) -> Any:
    """Call the tool's function, with all its parameters filled."""
    takes = call.spec.parameters
    keywords = {takes.whole[0]: getattr(call.inputs, takes.whole[1])} if takes.whole else call.inputs.values
    if takes.injected.hidden or takes.injected.context or dependencies:
        keywords = {**keywords, **call.hidden_keywords(), **(dependencies or {})}
        for name in takes.injected.context:
            keywords[name] = call.ctx
    if not takes.positional:
        return call.spec.func(**keywords)
    named = dict(keywords)
    positional = list(map(named.pop, takes.positional))
    return call.spec.func(*positional, **named)

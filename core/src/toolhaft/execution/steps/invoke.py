"""Calls the tool's function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from toolhaft.concurrency import BLOCKING, in_thread
from toolhaft.execution.call import Call
from toolhaft.execution.failures import failure_of
from toolhaft.execution.steps.dependencies import with_dependencies
from toolhaft.tools import ToolOutput, ToolResult, ToolSpec

# Asking a class for an attribute that it lacks is slow, and most results are of these.
_PLAIN = frozenset([str, dict, list, int, float, bool, type(None)])


async def invoke(call: Call) -> ToolResult:
    spec = call.spec
    try:
        if spec.wiring.injected.dependencies:
            value = await with_dependencies(call, partial(prepared, call))
        elif spec.is_async:
            value = await prepared(call)()
        elif spec.inline or call.driver is BLOCKING:
            value = prepared(call)()
        else:
            value = await in_thread(prepared(call))
        if type(value) not in _PLAIN and hasattr(type(value), "__await__"):  # async, behind a sync wrapper
            value = await call.driver.settle(value)
        return result_of(spec, value)
    except BaseException as error:
        return failure_of(error, spec.name)


def prepared(call: Call, dependencies: Mapping[str, Any] | None = None) -> Callable[[], Any]:
    """The function, with all its parameters filled."""
    wiring = call.spec.wiring
    keywords = {wiring.whole[0]: getattr(call.inputs, wiring.whole[1])} if wiring.whole else call.inputs.values
    if call.hidden or dependencies or wiring.injected.context:
        keywords = {**keywords, **hidden_keywords(call), **(dependencies or {})}
        for name in wiring.injected.context:
            keywords[name] = call.ctx
    if not wiring.positional:
        return partial(call.spec.func, **keywords)
    named = {name: value for name, value in keywords.items() if name not in wiring.positional}
    return partial(call.spec.func, *[keywords[name] for name in wiring.positional], **named)


def hidden_keywords(call: Call) -> dict[str, Any]:
    return {name: call.hidden[name] for name in call.spec.wiring.injected.hidden} if call.hidden else {}


def result_of(spec: ToolSpec, value: Any) -> ToolResult:
    if isinstance(value, ToolOutput) or spec.response_format == "content_and_artifact":
        if not (isinstance(value, tuple | list) and len(value) == 2):
            raise TypeError("a content_and_artifact tool must return (content, artifact)")
        return ToolResult(value[0], artifact=value[1])
    return ToolResult(value)

"""Puts together the steps that a tool needs, and no others."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.gate import gate
from toolhaft.execution.steps.batch import batch
from toolhaft.execution.steps.cache import cache
from toolhaft.execution.steps.fallback import fallback
from toolhaft.execution.steps.guards import admit, guard_result
from toolhaft.execution.steps.invoke import invoke
from toolhaft.execution.steps.render import render
from toolhaft.execution.steps.report import report
from toolhaft.execution.steps.retry import retry
from toolhaft.execution.steps.timeout import timeout
from toolhaft.tools import ToolResult

Step = Callable[[Proceed, Call], Coroutine[Any, Any, ToolResult]]


async def validate(proceed: Proceed, call: Call) -> ToolResult:
    return call.accept(call.raw, call.strict) or await (
        call.journal.step(proceed, call) if call.journal else proceed(call)
    )


def running(features: frozenset[str]) -> Proceed:
    """The steps of a call that is allowed to run, outermost first."""
    return _chain(
        batch if "batch" in features else invoke,
        render,
        guard_result if features & {"after", "project"} else None,
        fallback if "fallback" in features else None,
        cache if "cache" in features else None,
        retry if "retry" in features else None,
        timeout if "timeout" in features else None,
    )


def whole(features: frozenset[str]) -> Proceed:
    """All the steps, outermost first. `features` are the tool's and the executor's together."""
    admission = admit if features & {"guards", "max_calls"} else None
    return _chain(
        running(features),
        report if "listeners" in features else None,
        validate,
        gate if "confirm" in features else admission,
    )


def _chain(innermost: Proceed, *steps: Step | None) -> Proceed:
    for step in filter(None, reversed(steps)):
        innermost = partial(step, innermost)
    return innermost

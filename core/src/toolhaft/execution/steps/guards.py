"""Runs the checks before a call and on its result."""

from __future__ import annotations

from toolhaft.errors import ToolError
from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.failures import failure_of, hide
from toolhaft.tools import ToolResult


async def admit(proceed: Proceed, call: Call) -> ToolResult:
    return await run_guards(call) or call.executor.counts.take(call) or await proceed(call)


async def run_guards(call: Call) -> ToolResult | None:
    """The refusal, if a guard gives one. Each guard gets its own copy of the arguments."""
    for guard in (*call.executor.guards, *call.spec.callbacks["guards"]):
        try:
            answer = await call.driver.settle(guard(call.inputs.view(), call.ctx))
        except ToolError as error:
            return ToolResult.failure("blocked", str(error), error)
        except BaseException as error:
            return hide(error, call.name, "blocked", "A guard failed, so the tool was not run.")
        if answer is not None and answer is not True:
            return ToolResult.failure("blocked", (isinstance(answer, str) and answer) or "The call is not allowed.")
    return None


async def guard_result(proceed: Proceed, call: Call) -> ToolResult:
    result = await proceed(call)
    if result.ok:
        shared = () if call.from_fallback else call.executor.after  # the fallback's own call has run them
        try:
            for guard in (*call.spec.callbacks["after"], *shared):
                result.value = await call.driver.settle(guard(result.value, call.ctx))
        except ToolError as error:
            return failure_of(error, call.name)
        except BaseException as error:
            return hide(
                error,
                call.name,
                "blocked",
                "The tool ran, but its result could not be checked and is withheld.",
            )
    return result

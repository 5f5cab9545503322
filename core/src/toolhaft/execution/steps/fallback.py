"""Hands a call that failed to another tool."""

from __future__ import annotations

from toolhaft.concurrency import BLOCKING
from toolhaft.execution.call import Call, Proceed
from toolhaft.tools import ToolResult


async def fallback(proceed: Proceed, call: Call) -> ToolResult:
    result = await proceed(call)
    if result.error is None or result.error.kind != "tool_error" or call.spec.fallback is None:
        return result
    call.emit("call.fallback", fallback=call.spec.fallback.name)
    child = call.child(call.spec.fallback, call.parsed.source, call.driver)
    second = call.executor.execute_sync(child) if call.driver is BLOCKING else await call.executor.execute(child)
    call.from_fallback = True
    # Resuming the framework would run the failed tool again, so a pending fallback is left to Executor.resume.
    second.pause = False
    if second.error and second.error.kind == "tool_error":
        return second.noted(f"That was the fallback; before it, {call.name} failed: {result.error.message}")
    return second

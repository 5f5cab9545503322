"""Tries a failed call again, where that is safe."""

from __future__ import annotations

from typing import Any

from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.failures import switches
from toolhaft.tools import Failure, Retry, ToolResult, ToolSpec


async def retry(proceed: Proceed, call: Call) -> ToolResult:
    policy = call.spec.retry or Retry(1)
    arguments, attempt = call.parsed.dump(), 1
    while True:
        result = await proceed(call)
        if result.error is None or attempt >= policy.attempts or not _may_retry(call.spec, policy, result.error):
            return result
        delay = 0 if switches.instant_retries else policy.wait(attempt)
        call.emit("call.retry", attempt=attempt, kind=result.error.kind, delay=delay)
        await call.driver.sleep(delay)
        _start_afresh(call, arguments)
        attempt += 1


def _start_afresh(call: Call, arguments: dict[str, Any]) -> None:
    """Undo whatever the last attempt did to its arguments, and give its nested calls the same ids again."""
    if call.nested:
        call.nested.restart()
    call.accept_shown(arguments, arguments)


def _may_retry(spec: ToolSpec, policy: Retry, error: Failure) -> bool:
    if error.kind == "timeout":
        return spec.idempotent
    return (
        error.kind == "tool_error" and isinstance(error.exception, policy.on) and (spec.idempotent or not spec.confirm)
    )

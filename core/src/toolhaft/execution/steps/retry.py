"""Tries a failed call again, where that is safe."""

from __future__ import annotations

from typing import TYPE_CHECKING

from toolhaft.concurrency import sleep
from toolhaft.execution.failures import Refused, switches
from toolhaft.execution.steps.batch import BatchFailed
from toolhaft.execution.validation import revalidate
from toolhaft.tools import Failure, Retry, ToolResult

if TYPE_CHECKING:
    from toolhaft.execution.running import Execution


async def retried(execution: Execution) -> ToolResult:
    call, attempts = execution.call, 1
    policy, arguments = call.spec.retry or Retry(1), call.parsed.dump()
    while True:
        result = await execution.attempt()
        if result.error is None or attempts >= policy.attempts or not _may_retry(execution, policy, result.error):
            return result
        delay = 0 if switches.instant_retries else policy.wait(attempts)
        call.invocation.emit("call.retry", attempt=attempts, kind=result.error.kind, delay=delay)
        await sleep(delay)
        # The last attempt may have changed its arguments, and its nested calls must get the same ids again.
        call.invocation.nested.restart()
        try:
            execution.call = revalidate(call, call.parsed.source, arguments, arguments)
        except Refused:
            return result
        attempts += 1


def _may_retry(execution: Execution, policy: Retry, error: Failure) -> bool:
    spec = execution.call.spec
    if error.kind == "timeout":
        return spec.idempotent
    runs_once = execution.call.request or spec.callbacks.confirm or isinstance(error.exception, BatchFailed)
    is_safe = spec.idempotent or not runs_once or not execution.has_started
    return error.kind == "tool_error" and isinstance(error.exception, policy.on) and is_safe

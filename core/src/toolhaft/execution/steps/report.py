"""Tells the listeners that a call has started, and how it ended."""

from __future__ import annotations

import time

from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.failures import is_pause_signal
from toolhaft.tools import ToolResult


async def report(proceed: Proceed, call: Call) -> ToolResult:
    call.emit("call.started", description=call.spec.description)
    started = time.perf_counter()
    try:
        result = await proceed(call)
    except BaseException as error:
        call.emit("call.interrupted", paused=is_pause_signal(error), duration=time.perf_counter() - started)
        raise
    call.emit(
        "call.finished",
        ok=result.ok,
        kind=result.error and result.error.kind,
        replayed=result.replayed,
        request_id=result.request and result.request.id,
        duration=time.perf_counter() - started,
        arguments=call.reported,
        result=result.text,
    )
    return result

"""Answers a repeated call from memory."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Hashable
from typing import TYPE_CHECKING

from toolhaft.execution.identity import hidden_text
from toolhaft.execution.validation import ValidCall
from toolhaft.tools import Cache, ToolResult

if TYPE_CHECKING:
    from toolhaft.execution.running import Execution


def audience(call: ValidCall) -> Hashable:
    """Calls share a cached result, or a batch, only if this is equal."""
    ctx, instance = call.ctx, call.spec.method and call.spec.func
    return (
        ctx.tenant,
        ctx.user,
        tuple(ctx.roles),
        hidden_text(call.spec.name, call.invocation.sent.hidden, ordered=True),
        instance,
    )


async def cached(execution: Execution, run: Callable[[Execution], Awaitable[ToolResult]]) -> ToolResult:
    call = execution.call
    caches, spec = call.invocation.executor.caches, call.spec.method or call.spec
    entries = caches.get(spec) or caches.setdefault(spec, (spec.cache or Cache()).open())
    # A function cannot see the order of its keyword arguments, but can see the order inside any mapping.
    sent = json.loads(call.parsed.source)
    key = (audience(call), json.dumps(sent if call.spec.parameters.whole else sorted(sent.items())))
    if not call.request and (hit := entries.get(key)):
        call.invocation.emit("call.cached")
        return ToolResult(hit[0], artifact=hit[1])
    result = await run(execution)
    if result.ok:
        entries.put(key, (result.value, result.artifact))
    return result

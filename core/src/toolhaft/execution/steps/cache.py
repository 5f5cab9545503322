"""Answers a repeated call from memory."""

from __future__ import annotations

from collections.abc import Hashable

from toolhaft.execution.call import Call, Proceed
from toolhaft.tools import Cache, ToolResult


def audience(call: Call) -> Hashable:
    """Calls share a cached result, or a batch, only if this is equal."""
    instance = call.spec.method and call.spec.func
    return call.ctx.tenant, call.ctx.user, call.hidden_text, instance


async def cache(proceed: Proceed, call: Call) -> ToolResult:
    caches, spec = call.executor.caches, call.spec.method or call.spec
    entries = caches.get(spec) or caches.setdefault(spec, (spec.cache or Cache()).open())
    key = (audience(call), call.arguments_text)
    if hit := entries.get(key):
        call.emit("call.cached")
        return ToolResult(hit[0], artifact=hit[1])
    result = await proceed(call)
    if result.ok:
        entries.put(key, (result.value, result.artifact))
    return result

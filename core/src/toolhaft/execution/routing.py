"""Turns a call of a router into a call of the tool that it names."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from toolhaft.concurrency import settle
from toolhaft.errors import UnknownTool
from toolhaft.execution.failures import Refused, failure_of
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.rewriting import refusal_in
from toolhaft.execution.steps.invoke import call_function
from toolhaft.execution.validation import ValidCall, validate
from toolhaft.store import ApprovalRequest
from toolhaft.tools import DefaultConfirm, ToolResult, ToolSpec, as_spec
from toolhaft.tools.callables import Callback

_MAX_HOPS = 8


async def route(invocation: Invocation, raw: Any, strict: bool) -> tuple[Invocation, Any, bool]:
    """The call that this one stands for, which is itself unless its tool is a router."""
    for _ in range(_MAX_HOPS):
        if not invocation.spec.router:
            return invocation, raw, strict
        call = validate(invocation, raw, strict)
        try:
            chosen, raw = await settle(call_function(call))
            spec = _under_rules_of(call, as_spec(chosen))
        except UnknownTool as error:
            raise Refused(ToolResult.failure("unknown_tool", str(error))) from None
        except BaseException as error:
            raise await refusal_in(failure_of(error, invocation.name), call) from None
        first, strict = invocation.router or invocation, False
        invocation = Invocation(first.executor, spec, first.given, first.port, first.parent, first.around)
        invocation.router = first
    raise Refused(ToolResult.failure("limit", "The call was passed on too many times.", rule="recursion_limit"))


def is_about_router(invocation: Invocation, request: ApprovalRequest) -> bool:
    """Whether the request holds the router's own arguments, as those in a store of the first format do."""
    return invocation.router is not None and request.tool == invocation.router.name != invocation.name


def _under_rules_of(call: ValidCall, target: ToolSpec) -> ToolSpec:
    """`target`, with whatever options the host has put on the router, whose rules read its own arguments."""
    router = call.spec

    def on_router(rule: Callback) -> Callback:
        return lambda _, ctx: rule(call.args, ctx)

    added: dict[str, Any] = {}
    if router.confirm_rules and not isinstance(router.confirm, DefaultConfirm):
        added["confirm"] = (*map(on_router, router.callbacks.confirm), *target.confirm_rules)
        added["cache"] = added["batch"] = None
    elif router.cache and not target.confirm_rules:
        added["cache"] = router.cache
    if router.guards:
        added["guards"] = (*target.guards, *(on_router(guard) for _, guard in router.callbacks.guards))
    if router.callbacks.after:
        added["after"] = (*target.after, *(function for _, function in router.callbacks.after))
    for name in ("max_calls", "timeout", "max_result_chars", "max_media_bytes"):
        if limit := getattr(router, name):
            added[name] = min(limit, getattr(target, name) or limit)
    added |= {name: getattr(router, name) for name in ("retry", "return_direct") if getattr(router, name)}
    # The copy is made for each call, and `method` is what keeps one cache for them all.
    return replace(target, method=target.method or target, **added) if added else target

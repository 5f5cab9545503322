"""Turns a call of a router into a call of the tool that it names."""

from __future__ import annotations

from typing import Any

from toolhaft.concurrency import settle
from toolhaft.errors import UnknownTool
from toolhaft.execution.failures import Refused, failure_of
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.steps.invoke import prepared
from toolhaft.execution.validation import ValidCall, validate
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
            chosen, raw = await settle(prepared(call)())
            spec = _under_rules_of(call, as_spec(chosen))
        except UnknownTool as error:
            raise Refused(ToolResult.failure("unknown_tool", str(error))) from None
        except BaseException as error:
            raise Refused(failure_of(error, invocation.name)) from None
        first, strict = invocation.router or invocation, False
        invocation = Invocation(first.executor, spec, first.given, first.port, first.parent, first.around)
        invocation.router = first
    raise Refused(ToolResult.failure("limit", "The call was passed on too many times.", rule="recursion_limit"))


def _under_rules_of(call: ValidCall, target: ToolSpec) -> ToolSpec:
    """`target`, with whatever rules the host has put on the router, which read the router's own arguments."""
    router = call.spec
    own = router.callbacks

    def on_router(rule: Callback) -> Callback:
        return lambda _, ctx: rule(call.args, ctx)

    if own.confirm and not isinstance(router.confirm, DefaultConfirm):
        for rule in own.confirm:
            # A new rule takes the place of a default one, which here must still hold.
            kept: Any = target.confirm.rule if isinstance(target.confirm, DefaultConfirm) else target.confirm
            target = target.replace(confirm=kept, drop=["confirm"]).replace(confirm=on_router(rule), cache=None)
    if not (own.guards or own.after or router.max_calls or router.timeout or router.max_result_chars):
        return target
    return target.replace(
        guards=[on_router(guard) for _, guard in own.guards],
        after=[function for _, function in own.after],
        max_calls=router.max_calls,
        timeout=min(filter(None, (router.timeout, target.timeout)), default=None),
        max_result_chars=min(filter(None, (router.max_result_chars, target.max_result_chars)), default=None),
    )

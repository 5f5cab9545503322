"""Answers the calls on which a framework has paused: the logic of every `resolve_*` function."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from toolhaft.approval import ApprovalPort, PortSettings
from toolhaft.errors import ApprovalPending, ToolUsageError, UnknownRequest
from toolhaft.execution import asking
from toolhaft.execution.executor import Executor, default_executor
from toolhaft.execution.failures import Refused
from toolhaft.execution.tickets import Ticket, Verdict
from toolhaft.store import open_store, open_stores
from toolhaft.tools import ToolContext, ToolResult, ToolSpec


@dataclass(frozen=True, kw_only=True)
class HeldCall:
    """A call on which a framework has paused.

    Give `request_id` if the pause carries it, or else `spec`. With neither, the tool is the framework's own.
    So is one about which the executor never asks: somebody else wanted that pause, and it is not passed unasked.
    `ctx` is the framework's context, which `use_context` overrides here as it does when the call runs.
    """

    name: str
    arguments: Any = None
    ctx: ToolContext | None = None
    request_id: str | None = None
    spec: ToolSpec | None = None
    executor: Executor | None = None
    strict: bool = False

    @property
    def is_foreign(self) -> bool:
        """No executor will check this call's approval, or apply an edit to it."""
        return not (self.request_id or (self.spec and (self.executor or default_executor()).may_ask(self.spec)))


async def resolve_calls(port: ApprovalPort, calls: Sequence[HeldCall], *, foreign_edits: bool = False) -> list[Verdict]:
    """Ask `port` about each call, and record the decisions in the store, where the executor will find them.

    Args:
        foreign_edits: The caller can hand `verdict.request.decision.edited_args` to a framework's own tool.

    Raises:
        ApprovalPending: A decision is still open. Every call was asked first, and no approval was used.
    """
    verdicts = [await _verdict(port, call) for call in calls]
    for verdict in verdicts:
        if verdict.outcome == "ask":
            raise ApprovalPending(verdict.request)
    # No executor will see a framework's own tool, so its approval is used up here.
    foreign = [
        (index, verdict.request)
        for index, (call, verdict) in enumerate(zip(calls, verdicts, strict=True))
        if call.is_foreign and verdict.outcome == "run" and verdict.request
    ]
    for _, request in foreign:
        if request.decision and request.decision.edited_args is not None and not foreign_edits:
            raise ToolUsageError(f"{request.tool!r} is not a Toolhaft tool, so an edit cannot reach it")
    for index, request in foreign:
        store = (await _locate(request.id, port, calls[index].executor)).store
        if await store.database.offload(store.ledger.claim, request.id):
            await store.database.offload(
                store.ledger.finish, request, ToolResult(text="Handed to the framework to run.")
            )
        else:
            used = ToolResult.failure("denied", "The approval of this call was already used.", rule=request.rule)
            verdicts[index] = Verdict("blocked", used, request, rule=request.rule)
    return verdicts


async def _verdict(port: ApprovalPort, call: HeldCall) -> Verdict:
    if call.request_id:
        store, request, _ = await _locate(call.request_id, port, call.executor)
        if request.status == "pending":
            try:
                with suppress(ApprovalPending):
                    request = await asking.ask(port, store, request)
            except Refused as refused:
                return Verdict("blocked", refused.result, request)
        if request.has_unjudged_edit:  # only the call itself can judge it, and it pauses again if need be
            return Verdict("run", None, request, request.summary, request.rule)
        return Ticket(store, request, pause=True).verdict
    spec = call.spec if call.spec and not call.is_foreign else _stand_in(call.name)
    executor = call.executor or default_executor()
    ctx = executor.host_context().over(call.ctx or ToolContext())
    if call.is_foreign and ctx.call_id and not ctx.run_id and PortSettings.of(port).store:
        # A run id minted on each pass would open a new request each time, and none would ever be answered.
        ctx = ctx.replace(run_id=f"run of {ctx.call_id}")
    return await executor.review(spec, call.arguments, ctx, port=port, strict=call.strict)


async def _locate(request_id: str, port: ApprovalPort, executor: Executor | None) -> Ticket:
    """The store in which a request's call will look for it; the port's may hold only a mirror."""
    likely = [(executor or default_executor()).store_for(port), open_store()]
    for store in dict.fromkeys([*likely, *open_stores()]):
        if store.database.exists() and await store.database.offload(store.ledger.hidden_digest, request_id) is not None:
            return Ticket(store, await store.aget(request_id))
    raise UnknownRequest(f"request {request_id!r} is from another store; use the store that the run paused with")


def _stand_in(name: str) -> ToolSpec:
    """Lets the gate ask about a tool that it will never run."""
    return ToolSpec.from_schema(
        name="".join(each if (each.isascii() and each.isalnum()) or each == "-" else "_" for each in name)[:64],
        description=f"The framework's own tool {name}.",
        schema={"type": "object"},
        func=lambda arguments: None,
        confirm=True,
    )

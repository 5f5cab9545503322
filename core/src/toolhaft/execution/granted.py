"""Lets a standing grant answer the rules that it was given for."""

from __future__ import annotations

from collections.abc import Sequence

from toolhaft.execution.failures import Refused
from toolhaft.execution.judging import Cleared, Question
from toolhaft.execution.validation import ValidCall
from toolhaft.store import Grant
from toolhaft.store.grants import scope_of
from toolhaft.tools import ToolResult


async def without_granted(call: ValidCall, question: Question) -> Cleared | Question:
    """The question that is left once grants have answered what they can."""
    ctx = call.ctx
    if not (any(ask.remember for ask in question.asks) and ctx.user is not None and call.store.database.exists()):
        return question
    store, arguments = call.store, call.parsed.dump()
    hidden = await store.database.offload(store.sign, call.invocation.keys.hidden)
    scope = scope_of(call.spec.name, ctx.tenant, ctx.user, ctx.thread_id, ctx.run_id, hidden)
    grants = await store.database.offload(store.grants.in_scope, scope)
    answers = [next((grant for grant in grants if grant.covers(ask, arguments)), None) for ask in question.asks]
    left = [ask for ask, grant in zip(question.asks, answers, strict=True) if grant is None]
    used = [grant for grant in grants if grant in answers]
    return Question(left, used) if left else Cleared(used)


async def use_grants(call: ValidCall, grants: Sequence[Grant]) -> None:
    """Record that the call goes ahead on these grants, or raise `Refused` if one has just ended."""
    for grant in grants:
        store, rule = call.store, Question(grant.asks).rule
        if not await store.database.offload(store.grants.use, grant, call.ctx.call_id, call.parsed.dump()):
            raise Refused(ToolResult.failure("blocked", "The standing approval of this call has ended.", rule=rule))
        call.invocation.emit("grant.used", grant_id=grant.id, reviewer=grant.reviewer, rule=rule)

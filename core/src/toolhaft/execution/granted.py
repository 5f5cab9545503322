"""Lets a standing grant answer the rules that it was given for."""

from __future__ import annotations

from toolhaft.execution.judging import Question
from toolhaft.execution.policy import Allow
from toolhaft.execution.validation import ValidCall
from toolhaft.store.grants import scope_of


async def without_granted(call: ValidCall, question: Question, *, use: bool) -> Allow | Question:
    """The question that is left once grants have answered what they can. With `use`, that use is recorded."""
    ctx, invocation = call.ctx, call.invocation
    if not (any(ask.remember for ask in question.asks) and ctx.user is not None and call.store.database.exists()):
        return question
    store, arguments = call.store, call.parsed.dump()
    hidden = await store.database.offload(store.sign, invocation.keys.hidden)
    scope = scope_of(call.spec.name, ctx.tenant, ctx.user, ctx.thread_id, ctx.run_id, hidden)
    grants = await store.database.offload(store.grants.in_scope, scope)
    answers = [next((grant for grant in grants if grant.covers(ask, arguments)), None) for ask in question.asks]
    if left := [ask for ask, grant in zip(question.asks, answers, strict=True) if grant is None]:
        return Question(left)
    for grant in {each.id: each for each in answers if each and use}.values():
        if not await store.database.offload(store.grants.use, grant, ctx.call_id, arguments):  # revoked just now
            return question
        invocation.emit("grant.used", grant_id=grant.id, reviewer=grant.reviewer, rule=question.rule)
    return Allow()

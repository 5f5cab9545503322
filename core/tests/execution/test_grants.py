import time

import pytest
from pydantic import BaseModel, SecretStr

from toolhaft import (
    ApprovalDecision,
    Ask,
    Executor,
    LimitReached,
    Policy,
    Remember,
    StoreApproval,
    ToolContext,
    UnknownRequest,
    tool,
)

ANN = ToolContext(tenant="acme", user="ann", thread_id="t")
FIRST = {"order": "A1", "body": {"amount": 200, "currency": "EUR"}}
REMEMBER = ApprovalDecision.approve(reviewer="lead", remember=True)


class Body(BaseModel):
    amount: float
    currency: str
    pin: SecretStr | None = None


@tool
def refund(order: str, body: Body) -> str:
    return "refunded"


class Large(Policy):
    def review(self, call):
        return Ask(rule="large", remember=Remember(3600, vary="order", at_most=["body.amount"]))


def granted(spec=refund, arguments=FIRST, ctx=ANN, decision=REMEMBER, **options):
    executor = Executor(StoreApproval(), policies=[Large()], **options)
    executor.store.decide(executor.run_sync(spec, arguments, ctx).request.id, decision)
    return executor


def like(**body):
    return {"order": "B2", "body": FIRST["body"] | body}


@pytest.mark.parametrize(
    ("arguments", "change", "runs"),
    [
        (like(), {}, True),
        (like(amount=199.5), {}, True),
        (like(amount=200.5), {}, False),
        (like(currency="USD"), {}, False),
        (like(), {"user": "bob"}, False),
        (like(), {"tenant": "globex"}, False),
        (like(), {"thread_id": "other"}, False),
    ],
)
async def test_a_grant_covers_like_calls_from_the_decision_on(run, arguments, change, runs):
    assert (await run(granted(), refund, arguments, ANN.replace(**change))).ok is runs


def test_there_is_no_grant_unasked_for_no_user_or_where_a_rule_does_not_allow_one():
    granted(decision=ApprovalDecision.approve())
    granted(ctx=ANN.replace(user=None))
    assert not granted(refund.spec.replace(confirm=True), like()).store.grants.list()


def test_a_grant_does_not_answer_the_tools_own_rule_or_another_secret():
    executor = granted(arguments=like(pin="1234"))
    assert executor.check_sync(refund, like(pin="9999"), ANN).outcome == "ask"
    assert granted().check_sync(refund.spec.replace(confirm=True), like(), ANN).rule == "confirm"


def test_a_grant_is_for_the_edited_call():
    executor = granted(decision=ApprovalDecision.approve(like(amount=150), "lead", remember=True))
    assert executor.resume_sync([refund], executor.store.requests()[0].id).ok
    assert [executor.check_sync(refund, like(amount=n), ANN).outcome for n in (150, 151)] == ["run", "ask"]


def test_each_use_is_recorded_and_a_check_is_none():
    events = []
    executor = granted(listeners=[events.append])
    executor.check_sync(refund, like(), ANN)
    executor.run_sync(refund, like(amount=5), ANN)
    (grant,) = executor.store.grants.list(tenant="acme")
    assert [(use["reviewer"], use["arguments"]["body"]["amount"]) for use in executor.store.grants.uses(grant.id)] == [
        ("lead", 5)
    ]
    assert [event.data["reviewer"] for event in events if event.type == "grant.used"] == ["lead"]


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_a_grant_ends(monkeypatch, end):
    executor = granted()
    (grant,) = executor.store.grants.list()
    if end == "revoked":
        executor.store.grants.revoke(grant.id)
    else:
        monkeypatch.setattr(time, "time", lambda: grant.granted_at + 3601)
    assert executor.check_sync(refund, like(), ANN).outcome == "ask" and not executor.store.grants.list()
    with pytest.raises(UnknownRequest):
        executor.store.grants.revoke(grant.id)


async def test_a_grant_that_is_given_in_the_moment_is_kept(run, reviewer):
    reviewer.answer = REMEMBER
    executor = Executor(reviewer, policies=[Large()])
    assert all([(await run(executor, refund, arguments, ANN)).ok for arguments in (FIRST, like())])
    assert len(reviewer.asked) == len(executor.store.grants.list()) == 1


def test_a_revoked_grant_does_not_come_back_when_its_edit_is_judged():
    executor = granted(decision=ApprovalDecision.approve(like(amount=150), "lead", remember=True))
    (grant,) = executor.store.grants.list()
    executor.store.grants.revoke(grant.id)
    assert executor.resume_sync([refund], grant.id).ok and not executor.store.grants.list()


def test_a_use_is_recorded_when_another_rule_asks_and_not_when_a_budget_refuses():
    class Empty(Policy):
        def spend(self, call):
            raise LimitReached("Used up.")

    executor = granted()
    (grant,) = executor.store.grants.list()
    assert executor.replace(policies=[Empty()]).run_sync(refund, like(), ANN).error.kind == "limit"
    assert not executor.store.grants.uses(grant.id)
    assert executor.run_sync(refund.spec.replace(confirm=True), like(), ANN).rule == "confirm"
    assert len(executor.store.grants.uses(grant.id)) == 1


@pytest.mark.parametrize(("amounts", "outcome"), [([5, 1], "run"), ([5, 10], "ask"), ([5, 9, 1], "ask")])
def test_bounds_pass_through_lists_that_keep_their_length(amounts, outcome):
    @tool
    def refund(body: list[Body]) -> None: ...

    def lines(amounts):
        return {"body": [{"amount": amount, "currency": "EUR"} for amount in amounts]}

    assert granted(refund, lines([5, 9])).check_sync(refund, lines(amounts), ANN).outcome == outcome

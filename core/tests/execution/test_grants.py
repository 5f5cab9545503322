import time

import pytest
from pydantic import BaseModel, SecretStr

from toolhaft import ApprovalDecision, Ask, Executor, Policy, Remember, StoreApproval, ToolContext, UnknownRequest, tool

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

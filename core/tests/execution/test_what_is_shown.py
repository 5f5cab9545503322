"""What a request, its events and the audit trail tell of a reviewer's work and the user's words."""

import pytest
from pydantic import BaseModel, Secret, SecretStr

from toolhaft import ApprovalDecision, AuditTrail, Executor, StoreApproval, ToolContext, ToolSpec, tool
from toolhaft.errors import ApprovalAlreadyDecided, Blocked

SCHEMA = {"type": "object", "properties": {"password": {"type": "string", "format": "password"}}}


@pytest.mark.parametrize("is_typed", [True, False])
def test_only_the_tool_gets_a_secret_that_a_reviewer_typed(is_typed):
    got, events = [], []

    @tool(confirm=True)
    def log_in(password: SecretStr) -> None:
        got.append(password.get_secret_value())

    plain = ToolSpec.from_schema(
        name="log_in", description="", schema=SCHEMA, func=lambda sent: got.append(sent["password"]), confirm=True
    )
    spec, executor = log_in if is_typed else plain, Executor(StoreApproval(), listeners=[events.append])
    request = executor.run_sync(spec, {"password": "guess"}).request
    decided = executor.store.decide(request.id, ApprovalDecision.approve({"password": "hunter2"}))
    result = executor.resume_sync([spec], request.id)
    assert got == ["hunter2"]
    assert "hunter2" not in repr([decided.to_dict(), result.to_record(), events])


class Card(BaseModel):
    number: str


class Pin(Secret[int]):
    pass


@pytest.mark.parametrize(
    ("kind", "guess", "typed"),
    [
        (Secret[str], "guess", "48151623"),
        (Secret[str] | None, None, "48151623"),
        (Pin, 1, 48151623),
        (Secret[Card], {"number": "1"}, {"number": "48151623"}),
        (list[Secret[str]], [], ["48151623"]),
    ],
)
def test_a_secret_of_any_type_is_masked(kind, guess, typed):
    got, events = [], []

    @tool(confirm=True)
    def unlock(key: kind) -> None:
        got.append(key[0] if isinstance(key, list) else key)

    executor = Executor(StoreApproval(), listeners=[events.append])
    request = executor.run_sync(unlock, {"key": guess}).request
    decided = executor.store.decide(request.id, ApprovalDecision.approve({"key": typed}))
    result = executor.resume_sync([unlock], request.id)
    assert "48151623" in repr(got[0].get_secret_value())
    assert "48151623" not in repr([decided.to_dict(), result.to_record(), events])


def test_each_settlement_is_kept_and_a_stale_one_is_refused():
    executor = Executor(StoreApproval())
    store, request = executor.store, executor.run_sync(tool(confirm=True, name="pay")(lambda: "paid"), {}).request
    store.decide(request.id, ApprovalDecision.approve())
    store.ledger.claim(request.id)
    seen = store.get(request.id)
    store.settle(request.id, "not_run", note="No such payment.", reviewer="ann", seen=seen)
    store.ledger.claim(request.id)
    with pytest.raises(ApprovalAlreadyDecided, match="started again"):
        store.settle(request.id, "not_run", reviewer="bob", seen=seen)
    store.settle(request.id, "succeeded", reviewer="bob")
    (settled,) = store.requests(id=[request.id, "absent"])
    found = [(each["outcome"], each["reviewer"], each["note"]) for each in settled.settlements]
    assert found == [("not_run", "ann", "No such payment."), ("succeeded", "bob", "")]


def test_listeners_get_the_prompt_and_the_audit_trail_does_not(tmp_path):
    events = []
    executor = Executor(listeners=[events.append, AuditTrail(tmp_path / "audit.jsonl")])
    executor.run_sync(tool(name="ping")(lambda: "pong"), {}, ToolContext(prompt="my own words"))
    assert {event.prompt for event in events} == {"my own words"}
    assert "own words" not in (tmp_path / "audit.jsonl").read_text()


@pytest.mark.parametrize(("stage", "ran"), [("guards", False), ("after", True)])
def test_listeners_are_told_whether_a_blocked_tool_ran(stage, ran):
    def refuse(value):
        raise Blocked("No.")

    events = []
    Executor(listeners=[events.append], **{stage: [refuse]}).run_sync(tool(name="ping")(lambda: "pong"), {})
    assert (events[-1].data["kind"], events[-1].data["ran"]) == ("blocked", ran)

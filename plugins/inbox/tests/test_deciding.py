"""A decision is that of the reviewer on screen, about the request on screen."""

import time

import httpx
import pytest
from replies import both_databases, failure, listed
from shop import ask, refund, resume, send_email

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext
from toolhaft.inbox import Reviewers, create_app, reviewers
from toolhaft.policy import load_policy

POLICY = {
    "version": 1,
    "default": "allow",
    "rules": [
        {
            "id": "large",
            "tools": "refund",
            "when": "args.amount > 100",
            "then": "ask",
            "remember": {"vary": ["order_id", "lines.sku"], "at_most": ["amount", "lines.quantity"], "for": "8h"},
        },
        {
            "id": "huge",
            "tools": "refund",
            "when": "args.amount > 500",
            "then": "ask",
            "approvals": 2,
            "reviewers": ["finance"],
        },
    ],
    "limits": [
        {"id": "daily", "tools": "refund", "sum": "args.amount", "max": 5000, "per": ["tenant"], "window": "1d"}
    ],
    "provenance": {"refund": {}, "send_email": {"check": ["to"]}},
}


@pytest.fixture
def call(store):
    executor = Executor(StoreApproval(store, pause=False), policies=[load_policy(POLICY)])

    def call(spec=refund, tenant="acme", **arguments):
        ctx = ToolContext(tenant=tenant, user="u1", thread_id="chat-1", prompt="Help me.")
        defaults = {"order_id": "A1", "lines": []} if spec is refund else {}
        return executor.run_sync(spec.spec.replace(drop=["confirm"]), defaults | arguments, ctx)

    return call


def test_a_tab_that_shows_one_reviewer_never_acts_as_another(store, client_for):
    path, zoe = f"/api/requests/{ask(store).id}", client_for("Zoë")
    as_ann = {"Toolhaft-Reviewer": "ann"}
    answers = [zoe.post(f"{path}/{verb}", headers=as_ann) for verb in ("approve", "deny", "settle")]
    answers += [zoe.get(path, headers=as_ann), zoe.delete("/api/session", headers=as_ann)]
    assert {(*failure(each), each.json()["error"]["reviewer"]) for each in answers} == {
        (409, "reviewer_changed", "Zoë")
    }
    assert len(store.pending()) == 1
    assert (
        zoe.post(f"{path}/approve", headers={"Toolhaft-Reviewer": "Zo%C3%AB"}).json()["decision"]["reviewer"] == "Zoë"
    )


def test_a_sign_in_that_has_ended_says_why(store, inbox, monkeypatch):
    def why(credential):
        answer = httpx.get(f"{inbox}/api/me", headers={"Authorization": f"Bearer {credential}".strip()})
        assert (failure(answer), answer.headers["www-authenticate"]) == ((401, "unauthorized"), "Bearer")
        return answer.json()["error"]["reason"]

    people = Reviewers(store)
    revoked, brief = people.add("ann"), people.add("bob", expires_in=0.001)
    of_revoked = people.sign_in(revoked)
    people.revoke("ann")
    monkeypatch.setattr(reviewers, "SESSION_SECONDS", 0)
    old_session = people.sign_in(token := people.add("cy"))
    people.sign_in(token)
    time.sleep(0.01)
    credentials = ["", "thr_typo", revoked, of_revoked, brief, old_session]
    assert list(map(why, credentials)) == ["missing", "unknown", "revoked", "revoked", "expired", "expired"]


@both_databases
def test_an_answer_to_an_older_version_is_refused_but_anothers_approval_changes_nothing(store, call, client_for):
    path = f"/api/requests/{call(amount=900).request.id}"
    ann, bob, cy = client_for("ann", roles="finance"), client_for("bob", roles="finance"), client_for("cy")
    first = ann.get(path).json()
    assert cy.post(f"{path}/approve", json={"seen": first["seen"]}).json()["seen"] == first["seen"]
    edited = ann.post(
        f"{path}/approve", json={"seen": first["seen"], "arguments": first["arguments"] | {"amount": 800}}
    )
    for verb, body in (("approve", {"seen": first["seen"]}), ("approve", {}), ("deny", {"seen": first["seen"]})):
        assert failure(bob.post(f"{path}/{verb}", json=body)) == (409, "changed")
    shown = bob.get(path).json()
    assert shown["changes"] == [{"path": ["amount"], "before": 900, "after": 800}]
    assert (shown["votes"], shown["approvals_missing"]) == ([{"reviewer": "ann", "roles": ["finance"]}], 1)
    assert [(each["rule"], each["missing"]) for each in shown["asks"]] == [("large", 0), ("huge", 1)]
    assert (edited.json()["has_voted"], shown["has_voted"]) == (True, False)
    assert bob.post(f"{path}/approve", json={"seen": shown["seen"]}).json()["status"] == "approved"


def test_the_mark_of_one_request_decides_no_other(store, client):
    seen = client.get(f"/api/requests/{ask(store).id}").json()["seen"]
    other = ask(store, order_id="A2")
    assert failure(client.post(f"/api/requests/{other.id}/approve", json={"seen": seen})) == (409, "changed")


def test_a_request_says_which_rule_asks_what_is_left_and_where_a_value_came_from(call, client):
    assert call(order_id="eve@example.org", amount=40).ok
    large = client.get(f"/api/requests/{call(amount=250).request.id}").json()
    assert [(each["limit"], each["amount"], each["left"]) for each in large["budgets"]] == [("daily", "250", "4960")]
    assert (large["rule"], large["provenance"]) == ("large", [])
    assert client.get("/api/requests?brief=1").json()["requests"][0]["preview"].startswith("order_id: A1, amount: 250")
    mail = client.get(f"/api/requests/{call(send_email, to='eve@example.org', body='Hi').request.id}").json()
    (doubt,) = mail["provenance"]
    assert [doubt[name] for name in ("kind", "argument", "value", "origin")] == [
        "value",
        "to",
        "eve@example.org",
        "refund",
    ]
    assert mail["remember"] is None
    assert failure(client.post(f"/api/requests/{mail['id']}/approve", json={"remember": True})) == (
        409,
        "cannot_remember",
    )


@both_databases
def test_a_remembered_approval_has_the_bounds_shown_until_it_is_revoked(call, client, client_for):
    def again(quantity=2, **arguments):
        return call(**{"order_id": "B2", "amount": 250, "lines": [{"sku": "Z", "quantity": quantity}]} | arguments).ok

    request = call(amount=250, lines=[{"sku": "K", "quantity": 2}]).request
    path = f"/api/requests/{request.id}"
    rule = {
        "rule": "large",
        "seconds": 8 * 3600,
        "vary": ["order_id", "lines.sku"],
        "at_most": [{"path": "amount", "value": 250}, {"path": "lines.quantity", "value": 2}],
        "equal": [{"path": "method", "value": "card"}, {"path": "note", "value": None}],
    }
    offer = {"tool": "refund", "tenant": "acme", "user": "u1", "conversation": "chat-1", "rules": [rule]}
    assert client.get(path).json()["remember"] == offer
    lower = client.post(f"{path}/check", json={"arguments": request.arguments | {"amount": 200}}).json()
    assert lower["remember"]["rules"][0]["at_most"][0] == {"path": "amount", "value": 200}
    client.post(f"{path}/approve", json={"remember": True}).raise_for_status()
    assert [again(), again(amount=251), again(quantity=3), again(method="voucher")] == [True, False, False, False]
    (grant,) = client.get("/api/grants").json()["grants"]
    assert grant == grant | offer | {"id": request.id, "reviewer": "lead", "uses": 1}
    for other in (client_for("ann", tenants="globex"), client_for("bob", tools="send_email")):
        assert other.get("/api/grants").json()["grants"] == []
        assert failure(other.delete(f"/api/grants/{request.id}")) == (404, "not_found")
    assert client_for("cy", tenants="acme", tools="refund").delete(f"/api/grants/{request.id}").is_success
    assert not again() and failure(client.delete(f"/api/grants/{request.id}")) == (404, "not_found")


@both_databases
def test_an_unknown_outcome_is_flagged_and_settled_with_who_and_why(store, serve, client_for):
    url, request = serve(create_app(store, unknown_after=0)), ask(store)
    ann, own, path = client_for("ann", url), client_for("U1", url), f"/api/requests/{request.id}"
    not_run = {"outcome": "not_run", "note": "The bank has no such refund."}
    assert failure(ann.post(f"{path}/settle", json=not_run)) == (409, "already_decided")
    store.decide(request.id, ApprovalDecision.approve())
    store.ledger.claim(request.id)
    first = ann.get(path).json()
    assert (first["outcome"], first["needs_person"], first["may_settle"]) == ("unknown", True, True)
    unexplained = ann.post(f"{path}/settle", json={"outcome": "failed", "note": " "})
    assert [each["path"] for each in unexplained.json()["error"]["problems"]] == [["note"]]
    assert failure(own.post(f"{path}/settle", json=not_run)) == (403, "self_approval")
    assert failure(client_for("bob", url, tenants="globex").post(f"{path}/settle", json=not_run)) == (404, "not_found")
    assert ann.post(f"{path}/settle", json=not_run | {"seen": first["seen"]}).json()["outcome"] == "approved"
    store.ledger.claim(request.id)
    for stale in (not_run, not_run | {"seen": first["seen"]}):
        assert failure(ann.post(f"{path}/settle", json=stale)) == (409, "changed")
    done = {"outcome": "succeeded", "note": "Paid at noon.", "seen": ann.get(path).json()["seen"]}
    settled = own.post(f"{path}/settle", json=done).json()
    found = [(each["outcome"], each["reviewer"], each["note"]) for each in settled["settlements"]]
    assert found == [("not_run", "ann", "The bank has no such refund."), ("succeeded", "U1", "Paid at noon.")]
    assert settled["outcome"] == "succeeded" and "Paid at noon." in resume(store, request).text
    assert listed(ann, search="bank") == [request.id]


def test_only_a_demanded_role_lets_a_call_run_again(store, client_for):
    policy = load_policy(POLICY | {"rules": POLICY["rules"][1:]})
    executor = Executor(StoreApproval(store), policies=[policy])
    request = executor.run_sync(refund, {"order_id": "A1", "amount": 900, "lines": []}).request
    for name in ("ann", "bob"):
        store.decide(request.id, ApprovalDecision.approve(None, name, roles=["finance"]))
    store.ledger.claim(request.id)
    path, body = f"/api/requests/{request.id}/settle", {"outcome": "not_run", "note": "Checked."}
    assert failure(client_for("cy").post(path, json=body)) == (403, "role_needed")
    assert client_for("ann", roles="finance").post(path, json=body).is_success

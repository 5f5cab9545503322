import json
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import httpx
import pytest
from replies import both_databases, failure, listed
from shop import ask, resume, send_email

from toolhaft import ApprovalDecision
from toolhaft.inbox import create_app
from toolhaft.inbox.api.inputs import MAX_BODY_BYTES


@both_databases
def test_an_edit_is_checked_shown_recorded_and_run(store, client):
    request = ask(store, lines=[{"sku": "K", "quantity": 2}])
    path = f"/api/requests/{request.id}"
    unfit = client.post(f"{path}/approve", json={"arguments": request.arguments | {"lines": [{"sku": "K"}]}})
    assert failure(unfit) == (422, "invalid_arguments")
    assert [each["path"] for each in unfit.json()["error"]["problems"]] == [["lines", 0, "quantity"]]
    edit = {"arguments": request.arguments | {"amount": 200, "lines": [{"sku": "K", "quantity": 1}]}}
    changes = [
        {"path": ["amount"], "before": 250, "after": 200},
        {"path": ["lines", 0, "quantity"], "before": 2, "after": 1},
    ]
    assert client.post(f"{path}/check", json=edit).json()["changes"] == changes
    assert store.get(request.id).status == "pending"
    assert client.post(f"{path}/approve", json=edit).json()["decision"]["reviewer"] == "lead"
    assert resume(store, request).value == "Refunded 200 on A1."
    shown = client.get(path).json()
    assert (shown["status"], shown["result"]["ok"], shown["changes"]) == ("done", True, changes)


def test_an_edit_that_changes_nothing_is_a_plain_approval_but_true_is_not_one(store, client):
    same, other = ask(store), ask(store, send_email, extra=1)
    client.post(f"/api/requests/{same.id}/approve", json={"arguments": same.arguments})
    client.post(f"/api/requests/{other.id}/approve", json={"arguments": other.arguments | {"extra": True}})
    assert store.get(same.id).decision == ApprovalDecision.approve(None, "lead")
    assert store.get(other.id).decision.edited_args["extra"] is True


def test_the_model_reads_the_reason_for_a_denial(store, client):
    request = ask(store)
    client.post(f"/api/requests/{request.id}/deny", json={"reason": "Too late."})
    assert "Too late." in resume(store, request).error.message


@both_databases
def test_of_reviewers_who_answer_at_once_in_two_inboxes_one_wins(store, serve, inbox, client_for):
    request, urls = ask(store), [inbox, serve(create_app(store))]
    clients = [client_for(f"reviewer-{number}", urls[number % 2]) for number in range(6)]
    paths = [f"/api/requests/{request.id}/{verb}" for verb in ["approve", "deny"] * 3]
    with ThreadPoolExecutor(6) as pool:
        won, *lost = sorted(pool.map(httpx.Client.post, clients, paths), key=lambda answer: answer.status_code)
    winner = store.get(request.id).decision.reviewer
    assert won.json()["decision"]["reviewer"] == winner
    assert {failure(answer) for answer in lost} == {(409, "already_decided")}
    assert all(winner in answer.json()["error"]["message"] for answer in lost)


def test_expired_requests_and_a_reviewers_own_cannot_be_approved(store, client):
    expired, own = ask(store, expires_in=0.001), ask(store, user="lead")
    time.sleep(0.01)
    assert failure(client.post(f"/api/requests/{expired.id}/approve")) == (409, "expired")
    assert failure(client.post(f"/api/requests/{own.id}/approve")) == (403, "self_approval")
    assert client.post(f"/api/requests/{own.id}/deny").json()["may_approve"] is False


@both_databases
def test_a_limited_token_sees_and_decides_only_what_it_covers(store, client_for):
    others = [ask(store, tenant="globex"), ask(store, tenant=None), ask(store, send_email)]
    covered, client = ask(store), client_for("lead", tenants=["acme"], tools=["refund"])
    assert listed(client) == listed(client, search="A1") == [covered.id]
    assert listed(client, tenant="globex") == listed(client, tool="send_email") == []
    assert [each["request"]["id"] for each in client.get("/api/events?after=0").json()["events"]] == [covered.id]
    absent = client.get("/api/requests/absent")
    assert failure(absent) == (404, "not_found") and store.database.name not in absent.text
    for request in others:
        path, edit = f"/api/requests/{request.id}", {"arguments": request.arguments}
        answers = [client.get(path), client.post(f"{path}/check", json=edit)]
        answers += [client.post(f"{path}/approve"), client.post(f"{path}/deny")]
        assert {answer.text for answer in answers} == {absent.text}
    assert len(store.pending()) == 4 and listed(client_for("nobody", tenants=[])) == []


@both_databases
def test_paging_loses_no_request_of_the_same_instant(store, client):
    requests = [ask(store, order_id=f"A{number}") for number in range(9)]
    with store.database.transaction() as execute:
        for request, instant in zip(requests, [1, 1, 1, 2, 3, 3, 3, 3, 4], strict=True):
            execute("UPDATE toolhaft_requests SET created_at = ? WHERE id = ?", (instant + 0.1, request.id))
    pages = [client.get("/api/requests?limit=2").json()]
    while before := pages[-1]["before"]:
        pages.append(client.get("/api/requests", params={"limit": 2, "before": before}).json())
    assert len(pages) == 2
    assert sorted(each["id"] for page in pages for each in page["requests"]) == sorted(each.id for each in requests)


@both_databases
def test_search_finds_accents_in_arguments_and_in_decisions(store, client):
    asked, denied = ask(store, note="Café"), ask(store)
    store.decide(denied.id, ApprovalDecision.deny("Déjà payé", "lead"))
    assert (listed(client, search="café"), listed(client, search="payé")) == ([asked.id], [denied.id])


def test_events_wait_for_news(store, client):
    ask(store)
    position = client.get("/api/events").json()["position"]
    assert client.get(f"/api/events?after={position}&wait=0.01").json() == {"events": [], "position": position}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.get, f"/api/events?after={position}&wait=50")
        request = ask(store, order_id="A2")
        (event,) = waiting.result().json()["events"]
    assert (event["type"], event["request"]["id"]) == ("requested", request.id)


@both_databases
def test_bad_input_is_refused_with_its_cause_and_decides_nothing(store, client):
    path = f"/api/requests/{ask(store).id}"
    for query in (
        "limit=0",
        "status=lost",
        "before=nan",
        "search=%00",
        "tennant=acme",
        "cursor=x",
        "order=up",
        "outcome=ok",
    ):
        answer = client.get(f"/api/requests?{query}")
        assert failure(answer) == (400, "bad_request") and query.split("=")[0] in answer.text
    assert failure(client.get(f"/api/events?after={2**70}")) == (400, "bad_request")
    assert failure(client.get("/api/requests/a%00")) == (404, "not_found")
    for body in (b"{", b"[]", b"\xff", b'{"args": {}}', b'{"reviewer": "boss"}', b'{"arguments":' + b"[" * 5000):
        assert failure(client.post(f"{path}/approve", content=body)) == (400, "bad_request")
    not_a_number = b'{"arguments": {"order_id": "A1", "amount": NaN}}'
    assert failure(client.post(f"{path}/approve", content=not_a_number)) == (422, "invalid_arguments")
    assert failure(client.post(f"{path}/deny", json={"reason": "x" * 2001})) == (400, "bad_request")
    assert failure(client.post(f"{path}/approve", content=b" " * (MAX_BODY_BYTES + 1))) == (413, "too_large")
    assert failure(client.get(f"{path}/approve")) == (405, "method_not_allowed")
    assert len(store.pending()) == 1


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_the_inbox_outlasts_its_database(store, toolhaft_postgres, client):
    path = f"/api/requests/{ask(store).id}/approve"
    toolhaft_postgres.crash()
    try:
        refused, health = client.post(path), client.get("/health")
    finally:
        toolhaft_postgres.start()
    assert (
        failure(refused) == failure(health) == (503, "store_unavailable")
        and str(toolhaft_postgres.port) not in refused.text
    )
    assert client.post(path).json()["status"] == "approved"


def test_a_token_and_a_session_of_the_first_release_still_decide(store, inbox):
    token, session = (sha256(each).hexdigest() for each in (b"thr_old", b"ths_old"))
    holder = {"token_id": token[:12], "name": "ann", "tenants": ["acme"], "tools": None, "created_at": 1.0}
    store.records.put("inbox.tokens", {token: json.dumps({"format": 1, **holder, "expires_at": None})})
    store.records.put("inbox.sessions", {session: json.dumps({"format": 1, "token": token, "expires_at": 4e9})})
    for credential in ("thr_old", "ths_old"):
        with httpx.Client(base_url=inbox, headers={"Authorization": f"Bearer {credential}"}, timeout=60) as client:
            decision = client.post(f"/api/requests/{ask(store).id}/approve").json()["decision"]
            assert (decision["reviewer"], decision["roles"]) == ("ann", [])

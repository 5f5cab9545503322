"""Filters, order, counts and search."""

import time
from itertools import product

import pytest
from replies import both_databases, listed, paged
from shop import ask, resume, send_email

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext, tool
from toolhaft.inbox import create_app, finding, paging

YES = ApprovalDecision.approve(None, "ann")


def counted(client, **query):
    return client.get("/api/counts", params=query).json()


@pytest.fixture
def one_of_each(store):
    """A request with each outcome, decided in the opposite order to their arrival."""
    asked = {
        outcome: ask(store, order_id="gone" if outcome == "failed" else outcome)
        for outcome in ("waiting", "approved", "running", "succeeded", "failed", "denied", "unknown")
    }
    for outcome, request in reversed(list(asked.items())[1:]):
        store.decide(request.id, ApprovalDecision.deny("No.", "bob") if outcome == "denied" else YES)
        if outcome in ("succeeded", "failed"):
            resume(store, request)
        elif outcome in ("running", "unknown"):
            store.ledger.claim(request.id)
    with store.database.transaction() as execute:
        execute("UPDATE toolhaft_requests SET decided_at = decided_at - 7200 WHERE id = ?", (asked["unknown"].id,))
        execute("UPDATE toolhaft_requests SET started_at = decided_at WHERE id = ?", (asked["unknown"].id,))
    asked["expired"] = ask(store, expires_in=0.001)
    time.sleep(0.01)
    return {outcome: request.id for outcome, request in asked.items()}


@both_databases
def test_each_outcome_is_named_filtered_and_counted(store, one_of_each, serve, client_for):
    client = client_for("lead", serve(create_app(store, unknown_after=3600)))
    for outcome, request_id in one_of_each.items():
        (shown,) = client.get("/api/requests", params={"outcome": outcome, "brief": 1}).json()["requests"]
        assert (shown["id"], shown["outcome"], shown["needs_person"]) == (request_id, outcome, outcome == "unknown")
        assert listed(client, outcome=outcome, order="last_decided") == [request_id] * (outcome != "waiting")
        assert counted(client, outcome=outcome) == {"total": 1, "exact": True, "waiting": 1, "unknown": 1}
    assert counted(client)["total"] == 8 and counted(client, status="done", outcome=["failed", "denied"])["total"] == 1
    assert (
        client.get(f"/api/requests/{one_of_each['failed']}").json()["result"]["message"]
        == "That order no longer exists."
    )


@both_databases
def test_a_call_that_starts_long_after_its_approval_needs_nobody_yet(store, client):
    request = store.decide(ask(store).id, YES)
    with store.database.transaction() as execute:
        execute("UPDATE toolhaft_requests SET decided_at = decided_at - 7200", ())
    store.ledger.claim(request.id)
    assert client.get(f"/api/requests/{request.id}").json()["outcome"] == "running"
    assert listed(client, outcome="running") == [request.id] and counted(client)["unknown"] == 0


@both_databases
def test_history_is_in_the_order_of_decision_and_the_queue_in_that_of_arrival(one_of_each, client):
    def outcomes(order):
        names = {request_id: outcome for outcome, request_id in one_of_each.items()}
        return [names[each["id"]] for each in paged(client, "/api/requests", "requests", order=order, limit=3)]

    assert outcomes("oldest") == outcomes("newest")[::-1] == list(one_of_each)
    by_decision = ["unknown", "denied", "failed", "succeeded", "running", "approved", "expired"]
    assert outcomes("first_decided") == outcomes("last_decided")[::-1] == by_decision


def test_a_result_that_only_looks_like_a_failure_is_a_success(store, client):
    @tool(confirm=True)
    def fetch() -> dict:
        return {"value": None, "error": {"kind": "tool_error", "message": "from upstream"}}

    executor = Executor(StoreApproval(store))
    request = store.decide(executor.run_sync(fetch, {}).request.id, YES)
    executor.resume_sync([fetch], request.id)
    assert (listed(client, outcome="succeeded"), listed(client, outcome="failed")) == ([request.id], [])


@both_databases
@pytest.mark.parametrize("most_ranges", [paging.MOST_RANGES, 1])
def test_filters_combine_with_each_other_and_with_a_reviewers_limits(store, client_for, monkeypatch, most_ranges):
    monkeypatch.setattr(paging, "MOST_RANGES", most_ranges)
    rows = []
    for tenant, name, word, outcome in product(["acme", "globex", None], "rs", ["red", "blue"], ["waiting", "denied"]):
        text = f"{word} {outcome[0]}"
        request = (
            ask(store, tenant=tenant, note=text) if name == "r" else ask(store, send_email, tenant=tenant, body=text)
        )
        if outcome == "denied":
            store.decide(request.id, ApprovalDecision.deny())
        rows.append({"id": request.id, "tenant": tenant, "tool": request.tool, "search": word, "outcome": outcome})
    with store.database.transaction() as execute:  # so that pages end in the middle of one instant
        execute("UPDATE toolhaft_requests SET decided_at = 5 WHERE status = 'denied'", ())
    choices = {"tenant": ["acme"], "tool": ["refund"], "search": ["blue"], "outcome": ["denied"]}
    for limits in ({}, {"tenants": ["globex", "acme"], "tools": ["refund", "other"]}):
        client = client_for("lead", **limits)
        covered = [row for row in rows if all(row[name[:-1]] in allowed for name, allowed in limits.items())]
        for chosen in product([False, True], repeat=len(choices)):
            query = {name: values for (name, values), is_on in zip(choices.items(), chosen, strict=True) if is_on}
            wanted = [row for row in covered if all(row[name] in values for name, values in query.items())]
            queue = paged(client, "/api/requests", "requests", order="oldest", limit=5, **query)
            history = paged(client, "/api/requests", "requests", order="last_decided", limit=5, **query)
            assert [each["id"] for each in queue] == [row["id"] for row in wanted]
            assert sorted(each["id"] for each in history) == sorted(
                it["id"] for it in wanted if it["outcome"] == "denied"
            )
            assert counted(client, **query)["total"] == len(wanted)
        tools = ["other", "refund"] if limits else ["refund", "send_email"]
        assert client.get("/api/filters").json() == {"tenants": ["acme", "globex"], "tools": tools}
    ask(store, send_email, tenant="initech")
    store.decide(ask(store, send_email, tenant="hooli").id, YES)
    assert client_for("ann", tools="refund").get("/api/filters").json()["tenants"] == ["acme", "globex"]
    for tenant in ("initech", "hooli"):
        assert client_for("bob", tenants=tenant).get("/api/filters").json()["tools"] == ["send_email"]
    nobody = client_for("nobody", tenants=[])
    assert counted(nobody)["total"] == 0 and nobody.get("/api/filters").json() == {"tenants": [], "tools": []}


@both_databases
def test_search_reads_shown_values_in_any_case_and_never_keys(store, client):
    plain = ask(store)
    odd = ask(store, send_email, body='Он сказал "ДА"\r\nC:\\Temp 100%', extra={"nested": [{"colour": "Écru"}]})
    store.decide(odd.id, ApprovalDecision.deny("Trop TÔT", "Zoë"))
    for words in ("сказал да", '"да"', "c:\\temp", "100%", "écru", "ÉCRU", "tôt", "zoË acme", odd.id, "send_email"):
        assert listed(client, search=words) == [odd.id], words
        assert counted(client, search=words)["total"] == 1
    for words in ("order_id", "colour", "nested", "reviewer", "null", "{", "u00", "1_0", "acme globex", "description"):
        assert (listed(client, search=words), counted(client, search=words)["total"]) == ([], 0), words
    assert listed(client, search="  ") == [odd.id, plain.id]


@both_databases
def test_an_id_is_found_from_its_start_and_not_by_a_word_that_it_happens_to_hold(store, client):
    ctx = ToolContext(run_id="Run-7c250e", thread_id="chat-9fa1b2", call_id="call_55x")
    request = Executor(StoreApproval(store)).run_sync(send_email, {"to": "Zoë", "body": "Hi"}, ctx).request
    for words in (request.id[:12], "run-7c250e", "chat-9", "CALL_55x zoë"):
        assert listed(client, search=words) == [request.id], words
    for words in (request.id[6:12], "250", "A1", "55"):
        assert (listed(client, search=words), counted(client, search=words)["total"]) == ([], 0), words


def test_a_search_that_runs_out_of_time_says_so_and_can_be_carried_on(store, client, monkeypatch):
    wanted = [ask(store, order_id=f"A{number}", note="amount" if number % 3 == 0 else None).id for number in range(7)]
    monkeypatch.setattr(finding, "SEARCH_SECONDS", -1)
    assert len(listed(client, search="amount")) == 1 and counted(client, search="amount")["exact"] is False
    assert [each["id"] for each in paged(client, "/api/requests", "requests", search="amount")] == wanted[::-3]


def test_a_heartbeat_comes_with_no_news_and_carries_the_reviewers_own_backlog(store, client_for):
    client = client_for("lead", tools=["refund"])
    ask(store)
    position = client.get("/api/events").json()["position"]
    ask(store, send_email)
    beat = client.get("/api/events", params={"after": position, "wait": 0.01, "heartbeat": 1}).json()
    assert beat.pop("now") > 0
    assert beat == {"events": [], "position": position + 1, "waiting": 1, "unknown": 0}

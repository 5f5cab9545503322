"""Recorded runs, in the API and the commands, and exported as tests."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import support_agent
from click.testing import CliRunner
from replies import both_databases, failure, paged
from support_agent import HOSTILE, POLICY, look_up, mail, pay, pay_through, wipe

from toolhaft import ApprovalDecision, Ask, CallbackApproval, Executor, Remember, StoreApproval, ToolContext, tool
from toolhaft.cli import main
from toolhaft.inbox import RunHistory, paging
from toolhaft.policy import load_policy

PROMPT = f"Refund order A1, Zoë. {HOSTILE.partition('#')[0]}"


@pytest.fixture
def history(store):
    yield (history := RunHistory(store))
    assert history.flush() and history.dropped == 0


@pytest.fixture
def executor(store, history, tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return Executor(
        StoreApproval(store, pause=False), policies=[load_policy(tmp_path / "policy.yaml")], listeners=[history]
    )


@pytest.fixture
def question(store, executor, history):
    """Makes a run with each kind of call, and gives the request that is left waiting in it."""
    agent = executor.bind(tenant="acme", user="u1", roles=["support"], run_id="run-1", prompt=PROMPT)
    agent.run_sync(look_up, {"order_id": "A1"})
    agent.run_sync(look_up, {"order_id": "sealed"})
    agent.run_sync(mail, {"to": "ann@example.com", "body": HOSTILE})
    large = agent.run_sync(pay, {"amount": 250}).request
    store.decide(large.id, ApprovalDecision.approve({"amount": 200}, "ann", roles=["finance"]))
    store.decide(large.id, ApprovalDecision.approve(None, "bob", roles=["finance"]))
    for _ in range(2):
        assert agent.resume_sync([pay], large.id).ok
    waiting = agent.run_sync(mail, {"to": "eve@example.org", "body": "Hi"}).request
    agent.run_sync(pay, {"amount": 90})
    agent.run_sync(pay, {"amount": 20})
    agent.run_sync(wipe, {})
    agent.run_sync(pay, {"amount": "lots"})
    agent.unknown_tool("made\nup", [])
    assert history.flush()
    return waiting


def runs_command(store, *arguments):
    return CliRunner().invoke(main, ["runs", *arguments, "--store", store.database.name])


def only_run(client):
    (run,) = paged(client, "/api/runs", "runs")
    return run, paged(client, f"/api/runs/{run['id']}", "calls", limit=4)


@both_databases
def test_each_call_is_recorded_once_with_its_verdict_rule_reviewers_and_time(store, question, client):
    run, calls = only_run(client)
    assert (run["prompt"], run["run_id"], run["calls"]) == (PROMPT, "run-1", 10)
    assert run["verdicts"] == {"run": 4, "ask": 2, "blocked": 4}
    assert [(it["tool"], it["verdict"], it["rule"], it["outcome"], it["reviewers"]) for it in calls] == [
        ("look_up", "run", None, "ok", []),
        ("look_up", "run", None, "blocked", []),
        ("mail", "run", None, "ok", []),
        ("pay", "ask", "large", "ok", ["ann", "bob"]),
        ("mail", "ask", "provenance", "pending", []),
        ("pay", "run", None, "ok", []),
        ("pay", "blocked", "daily", "limit", []),
        ("wipe", "blocked", "no-wipes", "blocked", []),
        ("pay", "blocked", None, "invalid_arguments", []),
        ("made\\nup", "blocked", None, "unknown_tool", []),
    ]
    assert (calls[3]["arguments"], calls[3]["edited_args"]) == ({"amount": 250}, {"amount": 200})
    assert all(call["duration"] >= 0 and call["prompt"] is None for call in calls)
    kept = str(store.database.query("SELECT * FROM toolhaft_inbox_calls", ()))
    assert "[redacted card]" in kept and "4111 1111" not in kept
    assert client.get("/api/filters").json()["tools"] == ["look_up", "mail", "pay", "wipe"]


@both_databases
def test_a_request_comes_with_the_calls_that_led_up_to_it(store, question, client):
    client.post(f"/api/requests/{question.id}/deny", json={"reason": "Not her address."})
    lead = client.get(f"/api/requests/{question.id}/run").json()
    assert (lead["run"]["prompt"], lead["earlier"]) == (PROMPT, False)
    assert [call["tool"] for call in lead["calls"]] == ["look_up", "look_up", "mail", "pay", "mail"]
    own = lead["calls"][-1]
    assert (own["request_outcome"], own["reviewers"], own["reason"]) == ("denied", ["lead"], "Not her address.")
    unrecorded = Executor(StoreApproval(store)).run_sync(wipe.spec.replace(confirm=True), {}).request
    assert client.get(f"/api/requests/{unrecorded.id}/run").json() == {"run": None, "calls": [], "earlier": False}


@both_databases
def test_a_reviewer_sees_only_the_runs_and_calls_of_their_tenants_and_tools(question, client, client_for):
    run, _ = only_run(client)
    own, calls = only_run(mailer := client_for("ann", tenants="acme", tools="mail"))
    assert (own["calls"], own["tools"], [call["tool"] for call in calls]) == (2, ["mail"], ["mail", "mail"])
    assert mailer.get(f"/api/requests/{question.id}/run").json()["calls"] == calls
    assert paged(mailer, "/api/runs", "runs", verdict="blocked") == paged(mailer, "/api/runs", "runs", tool="pay") == []
    for limits in ({"tenants": "globex"}, {"tenants": ""}, {"tenants": []}, {"tools": "other"}, {"tools": ""}):
        other = client_for("bob", **limits)
        assert paged(other, "/api/runs", "runs") == paged(other, "/api/runs", "runs", tenant="acme", tool="mail") == []
        assert other.get("/api/filters").json()["tools" if "tenants" in limits else "tenants"] == []
        for path in (f"/api/runs/{run['id']}", f"/api/requests/{question.id}/run", "/api/runs/a%00"):
            assert failure(other.get(path)) == (404, "not_found")


@both_databases
@pytest.mark.parametrize("most_ranges", [paging.MOST_RANGES, 1])
def test_runs_are_filtered_searched_and_paged(executor, history, client, monkeypatch, most_ranges):
    monkeypatch.setattr(paging, "MOST_RANGES", most_ranges)
    for number, tenant in enumerate(["acme", "globex", 7, None] * 2):
        ctx = ToolContext(tenant=tenant, user="u1", run_id=f"r{number // 2}", prompt=f"{number} École \ud800")
        executor.run_sync(look_up, {"order_id": "A1"}, ctx)
        executor.run_sync(wipe if number >= 4 else mail, {}, ctx)
    assert history.flush()

    def found(**query):
        return "".join(run["prompt"][0] for run in paged(client, "/api/runs", "runs", limit=3, **query))

    assert (found(), found(order="oldest"), found(tool=["look_up", "wipe", "mail"])) == (
        "76543210",
        "01234567",
        "76543210",
    )
    assert (found(tenant=["acme", "7"]), found(tool="wipe", tenant="globex")) == ("6420", "5")
    assert (found(tool="look_up", verdict="blocked"), found(tool="wipe", verdict="blocked")) == ("", "7654")
    assert (found(search="éCOLE globex"), found(search="%"), found(search="prompt")) == ("51", "", "")


@both_databases
def test_a_search_of_runs_reads_the_covered_tools_and_the_start_of_an_id(question, client, client_for):
    def found(by, *searches):
        return [words for words in searches if paged(by, "/api/runs", "runs", search=words)]

    run_id = only_run(client)[0]["id"]
    assert found(client, "WIPE", "look zoë", "run-1", run_id, run_id[6:14], "-1") == [
        "WIPE",
        "look zoë",
        "run-1",
        run_id,
    ]
    assert found(client_for("ann", tools=["mail", "mailbox"]), "MAI", "wipe", "box", "zoë") == ["MAI", "zoë"]


def test_where_nothing_names_a_run_the_calls_of_one_request_in_a_thread_are_one(store, executor, history, client):
    first, second = (ToolContext(user="u1", thread_id="chat", prompt=prompt) for prompt in ("Pay.", "Look."))
    executor.run_sync(look_up, {"order_id": "A1"}, first)
    request = executor.run_sync(pay_through, {"amount": 250}, first).request
    executor.run_sync(look_up, {"order_id": "A1"}, second)
    assert history.flush()
    assert [(run["prompt"], run["calls"]) for run in paged(client, "/api/runs", "runs")] == [("Look.", 1), ("Pay.", 3)]
    _, outer, inner = client.get(f"/api/requests/{request.id}/run").json()["calls"]
    assert (outer["verdict"], inner["verdict"], inner["parent_id"]) == ("run", "ask", outer["id"])


def test_a_call_on_a_standing_grant_names_who_gave_it(store, history, client):
    spec = mail.spec.replace(confirm=lambda args: Ask(remember=Remember(60, vary=["body"])))
    agent = Executor(StoreApproval(store), listeners=[history]).bind(user="u1", run_id="run-1")
    request = agent.run_sync(spec, {"to": "a", "body": "1"}).request
    client.post(f"/api/requests/{request.id}/approve", json={"remember": True})
    assert agent.run_sync(spec, {"to": "a", "body": "2"}).ok and history.flush()
    granted = only_run(client)[1][-1]
    assert [granted[name] for name in ("verdict", "rule", "grant_id", "reviewers")] == [
        "run",
        "confirm",
        request.id,
        ["lead"],
    ]


def test_a_call_that_is_denied_ahead_of_time_or_cancelled_is_recorded(history, client):
    @tool
    async def hang() -> None:
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    agent = Executor(CallbackApproval(lambda request: ApprovalDecision.deny("No.", "ann")), listeners=[history])
    ctx = ToolContext(run_id="run-1", prompt="Wipe it.")
    asyncio.run(agent.review(wipe.spec.replace(confirm=True), {}, ctx))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(agent.run(hang, {}, ctx))
    assert history.flush()
    run, calls = only_run(client)
    found = [(call["verdict"], call["outcome"], call["reviewers"]) for call in calls]
    assert (run["prompt"], found) == ("Wipe it.", [("ask", "denied", ["ann"]), ("run", "interrupted", [])])


def test_long_text_is_cut_and_marked(history, client):
    @tool
    def repeat(text: str) -> str:
        return text

    Executor(listeners=[history]).run_sync(repeat, {"text": "x" * 50_000})
    assert history.flush()
    (call,) = only_run(client)[1]
    assert (call["arguments"], len(call["result"]), call["cut"]) == (None, 20_000, True)


def test_the_commands_give_what_the_api_does_and_cannot_drive_the_terminal(store, executor, history, question, client):
    run, calls = only_run(client)
    assert json.loads(runs_command(store, "list", "--json", "--tool", "pay").stdout) == [run]
    assert json.loads(runs_command(store, "show", "run-1", "--json").stdout) == {"run": run, "calls": calls}
    printed = runs_command(store, "list").stdout + runs_command(store, "show", run["id"]).stdout
    assert "ann, bob" in printed and "no-wipes" in printed and not {"\x1b", "\u202e", "\r"} & set(printed)
    assert "No run" in runs_command(store, "list", "--tenant", "globex").stderr
    assert "there is no run" in runs_command(store, "show", "absent").stderr
    executor.run_sync(wipe, {}, ToolContext(tenant="globex", run_id="run-1"))
    assert history.flush() and run["id"] in runs_command(store, "show", "run-1").stderr


def test_an_exported_run_passes_without_running_a_tool_and_fails_when_the_policy_changes(
    store, question, tmp_path, monkeypatch
):
    def exported_test(policy):
        Path("policy.yaml").write_text(policy)
        environment = os.environ | {"EFFECTS": "effects", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", file.name]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    monkeypatch.chdir(tmp_path)
    shutil.copy(support_agent.__file__, "tools.py")
    export = ("export", "run-1", "tools.py", "--policy", "policy.yaml")
    assert runs_command(store, *export).stderr.endswith(": 8.\n")
    assert "File exists" in runs_command(store, *export).stderr
    (file,) = tmp_path.glob("test_run_*.py")
    assert file.read_text("utf-8").replace("\n", "").isprintable()
    same = exported_test(POLICY)
    assert "1 passed" in same.stdout, same.stdout
    changes = {
        ("amount > 100", "amount > 1000"): "('run', None) == ('ask', 'large')",
        ("trust: [email]", "trust: []"): "('ask', 'provenance') == ('run', None)",
        ("then: deny", "then: ask"): "('ask', 'no-wipes') == ('blocked', 'no-wipes')",
    }
    for change, complaint in changes.items():
        assert complaint in exported_test(POLICY.replace(*change)).stdout
    assert not Path("effects").exists()

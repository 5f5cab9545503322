import json
import subprocess
import sys
from pathlib import Path

import pytest

from toolhaft import Ask, Executor, Remember, StoreApproval, ToolContext, ToolRegistry, open_store, tool


@tool(confirm=True)
def pay(to: str, amount: int) -> str:
    """Pay someone."""
    if to == "power cut":
        raise KeyboardInterrupt
    return f"paid {amount}"


def park(to="ann", **identity):
    return Executor(StoreApproval()).run_sync(pay, {"to": to, "amount": 5}, ToolContext(**identity)).request.id


def resume(request_id):
    return Executor(StoreApproval()).resume_sync(ToolRegistry([pay]), request_id)


def test_an_empty_store_lists_nothing_and_is_not_created(toolhaft, home):
    assert toolhaft("approvals", "list", "--json")[:2] == (0, "[]\n")
    assert not home.exists()


def test_list_filters_and_puts_the_oldest_first(toolhaft):
    first, second, decided = park(tenant="a"), park(tenant="b"), park(tenant="c")
    toolhaft("approvals", "deny", decided)

    def ids(*options):
        return [each["id"] for each in json.loads(toolhaft("approvals", "list", "--json", *options).out)]

    assert ids() == [first, second]
    assert ids("--tenant", "b") == [second]
    assert ids("--status", "all") == [first, second, decided]


def test_a_models_text_is_shown_escaped(toolhaft):
    request_id = park("[red]\x9b2J\u202e\u200b\nstatus: approved", user="\x1b[1A")
    for out in (toolhaft("approvals", "list").out, toolhaft("approvals", "show", request_id).out):
        assert r"[red]\x9b2J\u202e\u200b\nstatus: approved" in out
        assert out.replace("\n", "").isprintable()


def test_an_edit_is_checked_before_anything_is_decided(toolhaft):
    request_id = park()
    for edit in ('{"to": "bob", "amount": "lots"}', '{"amount": 1}', "[]", "", "{"):
        assert "nothing was decided" in toolhaft("approvals", "approve", request_id, "--edit", edit).error
    assert toolhaft("approvals", "approve", request_id, "--edit", '{"to": "bob", "amount": 2}').code == 0
    assert resume(request_id).value == "paid 2"


def test_the_first_decision_stands(toolhaft):
    request_id = park()
    toolhaft("approvals", "deny", request_id, "--reason", "too much", "--reviewer", "dana")
    assert "already denied by dana" in toolhaft("approvals", "approve", request_id).error
    assert "too much" in resume(request_id).error.message


def test_a_requester_cannot_approve_unless_allowed(toolhaft):
    approve = ("approvals", "approve", park(user="dana"), "--reviewer", "dana")
    assert "cannot approve" in toolhaft(*approve).error
    assert toolhaft(*approve, "--allow-self-approval").code == 0


def test_an_unknown_id_is_named(toolhaft):
    assert "req_nope" in toolhaft("approvals", "show", "req_nope").error


def test_resolve_settles_only_an_unknown_outcome(toolhaft):
    request_id = park("power cut")
    toolhaft("approvals", "approve", request_id)
    assert "not unknown" in toolhaft("approvals", "resolve", request_id, "succeeded").error
    with pytest.raises(KeyboardInterrupt):
        resume(request_id)
    assert toolhaft("approvals", "resolve", request_id, "succeeded", "--note", "Seen at the bank.").code == 0
    assert "Seen at the bank." in resume(request_id).text


def test_prune_keeps_what_is_open_or_recent(toolhaft):
    waiting = park("ann")
    toolhaft("approvals", "deny", park("bob"))
    assert json.loads(toolhaft("approvals", "prune", "--json").out) == {"deleted": 0}
    assert json.loads(toolhaft("approvals", "prune", "--older-than", "0", "--json").out) == {"deleted": 1}
    assert [each.id for each in open_store().requests()] == [waiting]


def test_a_call_waits_for_a_decision_from_another_process(toolhaft):
    call = ["call", "tools.py", "refund", '{"order_id": "A1", "amount": 250}', "--approve", "store", "--store", "s.db"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "toolhaft.cli", *call], **pipes) as process:
        try:
            request_id = next(line for line in process.stderr if "waits for a decision" in line).split()[-1]
            assert not Path("refunds.txt").exists()
            assert toolhaft("approvals", "approve", request_id, "--store", "s.db").code == 0
            assert process.communicate(timeout=60)[0] == "refunded 250.0\n"
        finally:
            process.kill()


def test_votes_and_grants_are_given_shown_and_revoked(toolhaft):
    @tool(
        confirm=lambda args: Ask(rule="huge", approvals=2, reviewers="finance", remember=Remember(60, at_most="amount"))
    )
    def pay(amount: int) -> None: ...

    request_id = Executor(StoreApproval()).run_sync(pay, {"amount": 9}, ToolContext(user="ann")).request.id
    approve = ("approvals", "approve", request_id, "--role", "finance", "--remember", "--reviewer")
    assert "still needed: 1" in toolhaft(*approve, "m1").out
    assert "1/2" in toolhaft("approvals", "list").out
    shown = toolhaft("approvals", "show", request_id).out
    assert all(each in shown for each in ("2 approvals with the role finance", "so far by m1", "no greater amount"))
    assert "is approved" in toolhaft(*approve, "m2").out
    assert "m1, m2" in toolhaft("approvals", "grants", "list").out
    assert json.loads(toolhaft("approvals", "grants", "list", "--json").out)[0]["id"] == request_id
    assert toolhaft("approvals", "grants", "revoke", request_id).code == 0
    assert "no grant" in toolhaft("approvals", "grants", "revoke", request_id).error

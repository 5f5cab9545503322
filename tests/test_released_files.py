"""What release 0.1.0 stored, in SQLite and in PostgreSQL, opens whole and goes on working.

The guardian's keys, definitions and log are in guardian/tests/test_released.py.
"""

import json
import runpy
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from toolhaft import ApprovalAlreadyDecided, AuditTrail, Executor, StoreApproval
from toolhaft.flow import FlowRunner

RELEASED = Path(__file__).with_name("released")
REFUNDED = ["5 on lamp for none", "5 on kettle for none"]


@pytest.fixture
def shop():
    return SimpleNamespace(**runpy.run_path(str(RELEASED / "shop.py"), run_name="shop"))


@pytest.fixture(params=["sqlite", "postgres"])
def old(request, tmp_path):
    """An executor on a copy of the old store, and what the old program kept outside it."""
    folder = RELEASED / request.param
    script = (folder / "store.sql").read_text("utf-8")
    if request.param == "sqlite":
        with closing(sqlite3.connect(url := tmp_path / "store.db")) as connection:
            connection.executescript(script)
    else:
        with psycopg.connect(url := request.getfixturevalue("toolhaft_postgres").new_database()) as connection:
            connection.execute(script)
    executor = Executor(StoreApproval(url))
    with closing(executor.store) as store:
        yield SimpleNamespace(executor=executor, store=store, **json.loads((folder / "kept.json").read_bytes()))


def test_the_key_the_requests_and_the_feed_are_as_they_were(old):
    store = old.store
    assert (store.key.hex(), store.id, store.sign(b"a link")) == (old.key, old.store_id, old.signature)
    assert [[entry.position, entry.type, entry.request.id] for entry in store.feed()] == old.feed
    requests = {name: store.get(id).to_dict() for name, id in old.ids.items()}
    assert [request["status"] for request in requests.values()] == ["pending", "approved", "done", "running"]
    for name, request in requests.items():
        assert (request["user"], request["arguments"]) == ("zoë", {"order": name, "amount": 250})
    assert store.get(old.ids["done"]).decision.reviewer == "lead"
    running = store.requests(status="running")[0]
    assert running.started_at == running.decided_at is not None


def test_each_call_runs_once_and_a_finished_one_is_replayed(old, shop):
    assert shop.call(old.executor, "pending").request.id == old.ids["pending"]
    old.store.decide(old.ids["pending"], shop.YES)
    for _ in range(2):
        for name in ("pending", "approved", "done"):
            assert shop.call(old.executor, name).value == f"250 on {name} for acct-7"
    assert shop.ran == ["pending", "approved"]


def test_an_approval_still_holds_only_for_its_hidden_argument(old, shop):
    tools, id = [shop.refund], old.ids["approved"]
    assert old.executor.resume_sync(tools, id, shop.context("approved", "acct-8")).error and not shop.ran
    assert old.executor.resume_sync(tools, id, shop.context("approved")).value == "250 on approved for acct-7"


def test_an_unknown_outcome_runs_again_only_once_someone_says_that_it_did_not_run(old, shop):
    assert shop.call(old.executor, "unknown").error.kind == "outcome_unknown" and not shop.ran
    old.store.settle(old.ids["unknown"], "not_run")
    assert [shop.call(old.executor, "unknown").replayed for _ in range(2)] == [False, True]
    assert shop.ran == ["unknown"]


def test_a_checkpoint_resumes_once(old, shop):
    runner = FlowRunner(store=old.store)
    assert runner.resume_sync(shop.flow, old.checkpoint, shop.YES).state == shop.Return(refunds=REFUNDED, closed=True)
    with pytest.raises(ApprovalAlreadyDecided):
        runner.resume_sync(shop.flow, old.checkpoint)
    assert shop.ran == ["kettle"]


def test_a_failed_flow_is_recovered_from_its_log(old, shop):
    recovered = FlowRunner(store=old.store).recover_sync(shop.flow, "failed")
    assert recovered.state == shop.Return(refunds=REFUNDED, closed=True) and not shop.ran


def test_an_audit_trail_is_continued_and_judged_again(shop, tmp_path):
    trail = Path(shutil.copy(RELEASED / "sqlite" / "audit.jsonl", tmp_path))
    before = trail.read_bytes()
    Executor(listeners=[AuditTrail(trail)]).run_sync(shop.look_up, {"order": "new"}, shop.context("later"))
    assert trail.read_bytes().startswith(before)
    (tmp_path / "policy.yaml").write_text("version: 1\ndefault: deny\n")
    command = ["policy", "test", tmp_path / "policy.yaml", RELEASED / "shop.py", "--against", trail, "--json"]
    done = subprocess.run([sys.executable, "-m", "toolhaft.cli", *command], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    changes = json.loads(done.stdout)["changes"]
    assert {(change["user"], change["now"]) for change in changes} == {("zoë", "deny")}
    assert [(change["tool"], change["arguments"]["order"], change["was"]) for change in changes] == [
        ("look_up", "done", "allow"),
        *(("refund", name, "ask") for name in ("pending", "approved", "done", "unknown")),
        ("look_up", "new", "allow"),
    ]

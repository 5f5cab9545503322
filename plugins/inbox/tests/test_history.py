"""The listener: off the call's path, bounded, complete at exit and after a fork, and forgetful in time."""

import random
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from click.testing import CliRunner
from replies import both_databases, paged
from support_agent import wipe

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext, open_store
from toolhaft.cli import main
from toolhaft.errors import ConfigError, StoreError
from toolhaft.inbox import RunHistory
from toolhaft.inbox.runs.reading import Runs

PROGRAM = """
import atexit, multiprocessing, sys
from toolhaft import Executor, ToolContext, tool
from toolhaft.inbox import RunHistory

executor = Executor(listeners=[RunHistory(sys.argv[1])])

def work(name, calls=400):
    for _ in range(calls):
        executor.run_sync(tool(name="ping")(lambda: "pong"), {}, ToolContext(run_id=name))

atexit.register(work, "last", 1)
work("parent")
child = multiprocessing.get_context("fork").Process(target=work, args=["child"])
child.start()
child.join()
work("parent")
sys.exit(child.exitcode)
"""


def counts(store):
    return {run["run_id"]: run["calls"] for run in Runs(store).page()[0]}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_program_that_forks_and_never_flushes_loses_no_call(request, database, tmp_path):
    url = request.getfixturevalue("toolhaft_postgres").new_schema() if database == "postgres" else f"{tmp_path}/db"
    ended = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", PROGRAM, url], capture_output=True, text=True, timeout=300
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    assert counts(open_store(url)) == {"parent": 800, "child": 400, "last": 1}


def test_a_program_whose_store_is_gone_still_ends_and_says_what_was_lost(tmp_path):
    (tmp_path / "file").touch()
    command = [sys.executable, "-c", PROGRAM, str(tmp_path / "file" / "store.db")]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0 and "the run history loses" in ended.stderr


def test_calls_go_on_while_the_store_is_held_and_the_queue_is_bounded(store, caplog):
    history = RunHistory(store, max_queued_bytes=20_000)
    agent = Executor(listeners=[history]).bind(run_id="run-1")
    with store.database.transaction():
        assert all(agent.run_sync(wipe, {}).ok for _ in range(100))
        assert not history.flush(0.01)
    assert history.flush() and caplog.text.count("dropping events") == 1
    recorded = counts(store)["run-1"]
    assert 0 < recorded < 100 and 100 - recorded <= history.dropped <= 2 * (100 - recorded)
    agent.run_sync(wipe, {})
    assert history.flush() and counts(store) == {"run-1": recorded + 1}


@both_databases
def test_processes_may_write_the_parts_of_one_call_in_any_order_and_twice(store, client):
    asking, resuming, spec = [], [], wipe.spec.replace(confirm=True)
    ctx = ToolContext(run_id="run-1", prompt="Wipe it.")
    request = Executor(StoreApproval(store), listeners=[asking.append]).run_sync(spec, {}, ctx).request
    store.decide(request.id, ApprovalDecision.approve(None, "ann"))
    Executor(StoreApproval(store), listeners=[resuming.append]).resume_sync([spec], request.id)
    store.prune(0)
    for events in (resuming, asking, asking):
        history = RunHistory(store)
        for event in events:
            history(event)
        assert history.flush()
    (run,) = paged(client, "/api/runs", "runs")
    (call,) = paged(client, f"/api/runs/{run['id']}", "calls")
    assert (run["prompt"], run["calls"], call["outcome"], call["reviewers"]) == ("Wipe it.", 1, "ok", ["ann"])


@both_databases
def test_a_name_too_long_for_an_index_holds_up_no_later_call(store):
    history, name = RunHistory(store), "".join(map(chr, random.Random(1).choices(range(0x20000, 0x2A000), k=3000)))
    for ctx in (ToolContext(tenant=name, run_id=name), ToolContext(run_id="later")):
        Executor(listeners=[history]).run_sync(wipe, {}, ctx)
    assert history.flush() and counts(store) == {f"{name[:500]}…": 1, "later": 1}
    assert Runs(store, tenants=[name[:500]]).page()[0] == []


@both_databases
def test_a_run_is_hidden_and_then_deleted_once_its_time_is_up(store):
    def rows():
        tables = ("runs", "calls", "run_lists")
        return [store.database.query(f"SELECT COUNT(DISTINCT id) FROM toolhaft_inbox_{it}", ())[0][0] for it in tables]

    def record(run_id, age):
        history = RunHistory(store, retention=3600)
        aged = Executor(listeners=[lambda event: history(replace(event, time=time.time() - age))])
        aged.run_sync(wipe, {}, ToolContext(run_id=run_id))
        assert history.flush()

    record("old", 3700)
    assert (counts(store), rows()) == ({}, [1, 1, 1])
    record("new", 3000)
    assert (counts(store), rows()) == ({"new": 1}, [1, 1, 1])


def test_the_command_prunes_where_nothing_records_any_more():
    history = RunHistory(retention=0.001)
    Executor(listeners=[history]).run_sync(wipe, {})
    assert history.flush()
    assert CliRunner().invoke(main, ["runs", "prune"]).stdout == "Runs deleted: 1\n"


def test_a_newer_format_and_senseless_settings_are_refused(store, tmp_path):
    assert store.key and counts(store) == {}
    with store.database.transaction() as execute:
        execute("UPDATE toolhaft_plugin_formats SET version = 99", ())
    with pytest.raises(StoreError, match="has format 99"):
        counts(type(store)(store.database))
    for retention in (0, -1, "30d", float("nan"), None):
        with pytest.raises(ConfigError, match="retention"):
            RunHistory(store, retention=retention)

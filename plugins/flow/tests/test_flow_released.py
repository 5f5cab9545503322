"""What version 0.1.0 stored still resumes and recovers."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from released_flow import Order, flow, ran

from toolhaft import ApprovalAlreadyDecided, ApprovalDecision, ToolContext, ToolUsageError
from toolhaft.flow import FlowError, FlowRunner

FOLDER = Path(__file__).with_name("released")
CHECKPOINTS = json.loads((FOLDER / "checkpoints.json").read_text())
YES, DONE = ApprovalDecision.approve(), Order(paid=[1, 2], shipped=True)
ACME, RIVAL = ToolContext(tenant="acme"), ToolContext(tenant="rival")


@pytest.fixture
def runner(tmp_path):
    ran.clear()
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        connection.executescript((FOLDER / "store.sql").read_text())
    return FlowRunner(store=tmp_path / "store.db")


@pytest.mark.parametrize("name", ["paused", "recorded"])
def test_a_checkpoint_resumes_once(runner, name):
    assert (runner.resume_sync(flow, CHECKPOINTS[name], YES).state, ran) == (DONE, [2])
    with pytest.raises(ApprovalAlreadyDecided):
        runner.resume_sync(flow, CHECKPOINTS[name])


def test_a_used_checkpoint_stays_used(runner):
    with pytest.raises(ApprovalAlreadyDecided):
        runner.resume_sync(flow, CHECKPOINTS["used"])


@pytest.mark.parametrize("ctx", [ACME, None])
def test_a_log_is_recovered(runner, ctx):
    assert (runner.recover_sync(flow, "failed", ctx=ctx).state, ran) == (DONE, [])
    paused = runner.recover_sync(flow, "recorded", ctx=ctx)
    assert (runner.resume_sync(flow, paused.checkpoint, YES).state, ran) == (DONE, [2])


def test_its_run_id_is_taken_only_for_its_own_tenant(runner):
    with pytest.raises(ToolUsageError, match="already recorded"):
        runner.run_sync(flow, None, ACME, run_id="failed")
    with pytest.raises(FlowError, match="no run 'failed' of tenant 'rival'"):
        runner.recover_sync(flow, "failed", ctx=RIVAL)
    assert runner.run_sync(flow, None, RIVAL, run_id="failed").status == "paused"
    assert runner.recover_sync(flow, "failed", ctx=ACME).state == DONE

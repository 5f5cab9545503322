import multiprocessing
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import BaseModel, create_model

from toolhaft import (
    ApprovalAlreadyDecided,
    ApprovalDecision,
    Executor,
    StoreError,
    ToolContext,
    ToolUsageError,
    open_store,
    tool,
)
from toolhaft.flow import START, Flow, FlowError, FlowRunner, Heartbeat, MergeRule

YES = ApprovalDecision.approve()
WORKER = str(Path(__file__).with_name("flow_worker.py"))


def spawn(folder, *arguments):
    command = [sys.executable, WORKER, str(folder), *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def finish(process):
    return process.communicate("\n", timeout=60)[0].splitlines()[-1]


def effects(folder):
    return (folder / "effects").read_text().split()


def kill_at(folder, place):
    with spawn(folder, "run", place) as process:
        try:
            assert process.stdout.readline() == f"at {place}\n"
        finally:
            process.kill()


def test_a_killed_run_is_recovered_and_its_approved_tool_does_not_run_again(tmp_path):
    kill_at(tmp_path, "after-the-tool")
    assert finish(spawn(tmp_path, "recover")) == "done first paid last"
    assert effects(tmp_path) == ["first", "pay", "receipt", "last"]


def test_a_run_killed_inside_an_approved_tool_waits_for_a_person_to_say_what_happened(tmp_path):
    kill_at(tmp_path, "in-the-tool")
    assert "outcome_unknown" in finish(spawn(tmp_path, "recover"))
    store = open_store(tmp_path / "store.db")
    store.settle(store.requests()[0].id, "succeeded")
    assert finish(spawn(tmp_path, "recover")).startswith("done")
    assert effects(tmp_path) == ["first", "pay", "receipt", "last"]


def test_of_racing_resumes_one_wins(tmp_path):
    assert finish(spawn(tmp_path, "pause")) == "paused first"
    racers = [spawn(tmp_path, "resume", "the-line") for _ in range(3)]
    for racer in racers:
        assert racer.stdout.readline() == "at the-line\n"
    for racer in racers:
        print(file=racer.stdin, flush=True)
    outcomes = sorted(finish(racer).split()[0] for racer in racers)
    assert outcomes == ["ApprovalAlreadyDecided", "ApprovalAlreadyDecided", "done"]
    assert effects(tmp_path) == ["first", "pay", "receipt", "last"]


def test_a_resume_is_refused_while_another_lives_and_finishes_the_run_once_that_has_died(tmp_path):
    finish(spawn(tmp_path, "pause"))
    with spawn(tmp_path, "resume", "the-end") as first:
        try:
            assert first.stdout.readline() == "at the-end\n"
            assert finish(spawn(tmp_path, "resume")).startswith("ApprovalAlreadyDecided")
        finally:
            first.kill()
    assert finish(spawn(tmp_path, "take-over")) == "done first paid last"
    assert finish(spawn(tmp_path, "take-over")).startswith("ApprovalAlreadyDecided")
    assert effects(tmp_path) == ["first", "pay", "receipt", "last"]


def test_pruning_spares_a_run_whose_call_has_an_unknown_outcome(tmp_path):
    kill_at(tmp_path, "in-the-tool")
    store = open_store(tmp_path / "store.db")
    store.prune(0)
    store.settle(store.requests()[0].id, "succeeded")
    assert finish(spawn(tmp_path, "recover")).startswith("done")


class State(BaseModel):
    log: Annotated[list[str], MergeRule.APPEND] = []


def steps(name, ran, *, failing=(), pause=False):
    def step(node):
        def work(state):
            if node in failing:
                failing.remove(node)
                raise OSError("down")
            ran.append(node)
            return {"log": [node]}

        return work

    flow = Flow(name, State).node("a", step("a")).node("b", step("b"), pause=pause).node("c", step("c"))
    return flow.edge(START, "a").edge("a", "b").edge("b", "c")


def test_a_failed_run_is_recovered_by_its_id_alone_and_a_finished_one_is_only_read():
    ran, runner = [], FlowRunner(store=":memory:")
    flow = steps("by id", ran, failing=["c"])
    with pytest.raises(FlowError, match="down"):
        runner.run_sync(flow, run_id="r")
    assert runner.recover_sync("r") == runner.recover_sync(flow, "r")
    assert runner.recover_sync("r").state.log == ran == ["a", "b", "c"]


def test_recovering_a_paused_run_gives_a_checkpoint_and_the_two_serve_once_between_them():
    ran, runner = [], FlowRunner(store=":memory:")
    flow = steps("f", ran, failing=["c"], pause=True)
    first = runner.run_sync(flow, run_id="r")
    second = runner.recover_sync(flow, "r")
    assert second.pending == first.pending == runner.store.pending()
    with pytest.raises(FlowError, match="down"):
        runner.resume_sync(flow, second.checkpoint, YES)
    assert runner.resume_sync(flow, second.checkpoint, YES).state.log == ran == ["a", "b", "c"]
    with pytest.raises(ApprovalAlreadyDecided):
        runner.resume_sync(flow, first.checkpoint, YES)


async def test_a_run_that_is_recovered_while_it_lives_stops():
    runner, ran = FlowRunner(store=":memory:"), []

    async def overtaken(state):
        ran.append("a")
        if len(ran) == 1:
            await runner.recover(flow, "r")

    flow = Flow("f", State).node("a", overtaken).node("b", lambda s: ran.append("b")).edge(START, "a").edge("a", "b")
    with pytest.raises(ApprovalAlreadyDecided):
        await runner.run(flow, run_id="r")
    assert ran == ["a", "a", "b"]


async def test_a_resume_that_was_taken_for_dead_stops_at_its_next_step(monkeypatch):
    monkeypatch.setattr(Heartbeat, "longest_silence", 0)
    monkeypatch.setattr(Heartbeat, "interval", 3600)
    ran = []

    async def overtaken(state):
        ran.append("a")
        if len(ran) == 1:
            await FlowRunner().resume(flow, paused.checkpoint)

    flow = Flow("f", State).node("a", overtaken, pause=True).node("b", lambda s: ran.append("b"))
    paused = await FlowRunner().run(flow.edge(START, "a").edge("a", "b"))
    with pytest.raises(ApprovalAlreadyDecided):
        await FlowRunner().resume(flow, paused.checkpoint, YES)
    assert ran == ["a", "a", "b"]


def test_a_run_id_belongs_to_its_tenant():
    runner, flow = FlowRunner(store=":memory:"), steps("f", [], pause=True)
    runner.run_sync(flow, {"log": ["acme"]}, ToolContext(tenant="acme"), run_id="ticket-7")
    assert runner.recover_sync(flow, "ticket-7").state.log == ["acme", "a"]
    runner.run_sync(flow, {"log": ["rival"]}, ToolContext(tenant="rival"), run_id="ticket-7")
    for tenant in ("acme", "rival"):
        assert runner.recover_sync(flow, "ticket-7", ctx=ToolContext(tenant=tenant)).state.log == [tenant, "a"]
    with pytest.raises(ToolUsageError, match="2 tenants"):
        runner.recover_sync(flow, "ticket-7")
    runner.run_sync(flow, run_id="ticket-7")
    assert runner.recover_sync(flow, "ticket-7").state.log == ["a"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_race_for_a_run_that_their_parent_paused(tmp_path):
    async def note(state):
        with (tmp_path / "effects").open("a") as file:
            print("noted", file=file)

    def child():
        try:
            sys.exit(0 if runner.resume_sync(flow, paused.checkpoint, YES).status == "done" else 1)
        except ApprovalAlreadyDecided:
            sys.exit(3)

    runner = FlowRunner(store=tmp_path / "store.db")
    flow = Flow("f", State).node("note", note, pause=True).edge(START, "note")
    paused = runner.run_sync(flow, run_id="r")
    children = [multiprocessing.get_context("fork").Process(target=child, daemon=True) for _ in range(3)]
    for each in children:
        each.start()
    for each in children:
        each.join(60)
    assert (sorted(each.exitcode for each in children), effects(tmp_path)) == ([0, 3, 3], ["noted"])
    assert runner.recover_sync(flow, "r").status == "done"


def test_mistakes():
    runner, flow = FlowRunner(store=":memory:"), steps("f", [])
    runner.run_sync(flow, ctx=ToolContext(run_id="r", tenant="acme"))
    with pytest.raises(ToolUsageError, match="already recorded"):
        runner.run_sync(flow, ctx=ToolContext(tenant="acme"), run_id="r")
    with pytest.raises(FlowError, match="no run 'other'"):
        runner.recover_sync(flow, "other")
    with pytest.raises(FlowError, match="different flow"):
        runner.recover_sync(steps("g", []), "r")
    with pytest.raises(FlowError, match="tenant"):
        runner.recover_sync(flow, "r", ctx=ToolContext(tenant="rival"))
    with pytest.raises(ToolUsageError, match="store"):
        FlowRunner().recover_sync(flow, "r")


def test_a_node_does_not_take_a_store_outage_for_a_refusal(tmp_path, monkeypatch):
    executor = Executor(store=tmp_path / "store.db")

    @tool(confirm=True)
    def pay() -> str:
        return "paid"

    def down(*_):
        raise StoreError("it is down")

    def node(state, ctx):
        with monkeypatch.context() as patch:
            if is_down:
                patch.setattr(executor.store.database, "query", down)
            return {"text": ctx.call_sync(pay, {}).text}

    flow, is_down = Flow("f", create_model("Note", text=(str, ""))).node("pay", node).edge(START, "pay"), False
    checkpoint, is_down = FlowRunner(executor).run_sync(flow).checkpoint, True
    with pytest.raises(FlowError, match=r"'pay'.*it is down"):
        FlowRunner(executor).resume_sync(flow, checkpoint, YES)
    is_down = False
    assert FlowRunner(executor).resume_sync(flow, checkpoint).state.text == "paid"

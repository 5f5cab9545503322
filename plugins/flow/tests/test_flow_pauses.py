import asyncio
import itertools
import json
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, model_validator

from toolhaft import (
    ApprovalAlreadyDecided,
    ApprovalDecision,
    Ask,
    CallbackApproval,
    Executor,
    InvalidArguments,
    StoreApproval,
    ToolContext,
    ToolUsageError,
    open_store,
    tool,
    use_context,
)
from toolhaft.flow import END, START, Call, Flow, FlowError, FlowRunner, Map, MergeRule, SubFlow

YES, NO = ApprovalDecision.approve(), ApprovalDecision.deny("not today")
ran = []


@pytest.fixture(autouse=True)
def forget():
    ran.clear()


class State(BaseModel):
    amount: int = 5
    items: list[int] = []
    paid: Annotated[list[int], MergeRule.APPEND] = []
    log: Annotated[list[str], MergeRule.APPEND] = []


@tool(confirm=lambda args: args.amount > 0 and Ask(f"Pay {args.amount}"))
async def pay(amount: int) -> int:
    """Pay."""
    ran.append(amount)
    return amount


PAY = Call(pay, args=lambda s: {"amount": s.amount}, into="paid")


def note(name):
    return lambda state: ran.append(name) or {"log": [name]}


def around(action, pause=False, name="f"):
    flow = Flow(name, State).node("before", note("before")).node("it", action, pause=pause).node("after", note("after"))
    return flow.edge(START, "before").edge("before", "it").edge("it", "after")


def start(flow, state=None):
    return FlowRunner().run_sync(flow, state)


def resume(flow, result, decision=YES):
    return FlowRunner().resume_sync(flow, result.checkpoint, decision)


def test_a_gate_is_a_request_in_the_store_and_a_checkpoint_serves_once():
    flow = around(note("it"), pause="Send it?")
    paused = start(flow)
    [request] = paused.pending
    assert (paused.status, paused.visits, ran) == ("paused", {"before": 1}, ["before"])
    assert (request.tool, request.summary, request.arguments["log"]) == ("it", "Send it?", ["before"])
    assert open_store().pending() == [request]
    done = resume(flow, paused)
    assert (done.status, done.run_id, done.checkpoint, done.pending) == ("done", paused.run_id, None, [])
    assert done.visits == {"before": 1, "it": 1, "after": 1}
    for decision in (YES, NO, None):
        with pytest.raises(ApprovalAlreadyDecided):
            resume(flow, paused, decision)
    assert ran == done.state.log == ["before", "it", "after"]


@pytest.mark.parametrize("flow", [around(PAY), around(note("it"), pause=True), around(SubFlow(around(PAY)))])
def test_a_denial_ends_the_run(flow):
    denied = resume(flow, start(flow), NO)
    assert (denied.status, denied.state.log, set(ran)) == ("denied", ["before"], {"before"})
    assert "not today" in denied.reason


def test_a_port_that_decides_at_once_passes_without_stopping(home):
    asked = []
    executor = Executor(CallbackApproval(lambda request: asked.append(request.tool) or YES))
    flow = around(note("it"), pause=True).node("pay", PAY).edge("after", "pay")
    assert FlowRunner(executor).run_sync(flow).status == "done"
    assert (asked, home.exists()) == (["it", "pay"], False)


@pytest.mark.parametrize(("amount", "summary"), [(5, "Pay 5"), (0, "Flow f is waiting to run it.")])
def test_the_gate_of_a_call_is_one_question_about_its_arguments(amount, summary):
    flow = around(PAY, pause=True)
    paused = start(flow, {"amount": amount})
    assert [(each.tool, each.arguments, each.summary) for each in paused.pending] == [
        ("pay", {"amount": amount}, summary)
    ]
    assert resume(flow, paused, ApprovalDecision.approve({"amount": 2})).state.paid == [2]


def test_an_edit_at_a_gate_replaces_fields_and_a_bad_one_loses_nothing():
    flow = around(lambda s: {"paid": [s.amount], "log": [f"saw {len(s.log)}"]}, pause=True)
    paused = start(flow)
    for edit in ({"amount": "lots"}, {"unknown": 1}):
        with pytest.raises(InvalidArguments):
            resume(flow, paused, ApprovalDecision.approve(edit))
    state = resume(flow, paused, ApprovalDecision.approve({"amount": 2, "log": []})).state
    assert state == State(amount=2, paid=[2], log=["saw 0", "after"])


def test_a_gate_on_a_call_keeps_the_demands_of_all_the_tools_rules():
    strict = pay.spec.replace(confirm=lambda args: Ask(approvals=2))
    flow = around(Call(strict, {"amount": 5}), pause=True)
    assert resume(flow, start(flow), ApprovalDecision.approve(reviewer="m1")).status == "paused"


def test_a_gate_meets_no_guard_of_the_executor():
    runner = FlowRunner(Executor(CallbackApproval(lambda request: YES), guards=[lambda args: False]))
    assert runner.run_sync(around(note("it"), pause=True)).status == "done"


def test_each_round_of_a_loop_asks_again():
    flow = Flow("f", State).node("pay", PAY).edge(START, "pay")
    flow.route("pay", lambda s: "pay" if len(s.paid) < 2 else END, targets=["pay", END], max_loops=1)
    second = resume(flow, start(flow))
    assert (second.status, ran) == ("paused", [5])
    assert resume(flow, second).state.paid == ran == [5, 5]


def test_equal_calls_side_by_side_are_separate_and_a_finished_sibling_is_not_repeated():
    flow = Flow("f", State).node("a", PAY).node("b", PAY).node("free", note("free")).edge(START, ["a", "b", "free"])
    first = start(flow)
    second = resume(flow, first)
    assert (len(first.pending), [each.id for each in second.pending]) == (2, [first.pending[1].id])
    assert resume(flow, second).state == State(paid=[5, 5], log=["free"])
    assert ran == ["free", 5, 5]


async def gathered(calls):
    return await asyncio.gather(*calls)


async def swallowed(calls):
    return await asyncio.gather(*calls, return_exceptions=True)


async def grouped(calls):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(call) for call in calls]
    return [task.result() for task in tasks]


@pytest.mark.parametrize("together", [gathered, swallowed, grouped])
def test_several_calls_in_one_node_pause_at_once_and_none_is_repeated(together):
    async def node(state, ctx):
        results = await together([ctx.call(pay, {"amount": amount}) for amount in (1, 0, 2)])
        return {"paid": [result.value for result in results if result.ok]}

    flow = Flow("f", State).node("it", node).edge(START, "it")
    paused = start(flow)
    answers = {each.id: YES if each.arguments["amount"] == 2 else NO for each in paused.pending}
    assert (len(answers), ran) == (2, [0])
    assert resume(flow, paused, answers).state.paid == ran == [0, 2]


def test_a_sync_node_pauses_at_each_call_in_turn():
    def node(state, ctx):
        try:
            return {"paid": [ctx.call_sync(pay, {"amount": amount}).value for amount in (0, 1, 1)]}
        except Exception:
            return {"log": ["swallowed"]}

    flow = Flow("f", State).node("it", node, pause=True).edge(START, "it")
    result = start(flow)
    for _ in range(3):
        result = resume(flow, result)
    assert result.state == State(paid=[0, 1, 1]) and ran == [0, 1, 1]


def test_the_arguments_that_were_shown_are_those_that_run():
    numbers = itertools.count(1)
    flow = around(Call(pay, args=lambda s: {"amount": next(numbers)}, into="paid"))
    assert resume(flow, start(flow)).state.paid == [1]


def test_a_map_asks_about_all_its_items_and_repeats_none():
    async def item(amount, ctx):
        if amount < 0:
            ran.append("plain")
            return amount
        return (await ctx.call(pay, {"amount": amount})).value

    flow = Flow("f", State).node("it", Map(item, "items", "paid", concurrency=1)).edge(START, "it")
    paused = start(flow, {"items": [3, -1, 3, 0]})
    assert len(paused.pending) == 2
    assert resume(flow, resume(flow, paused)).state.paid == [3, -1, 3, 0]
    assert ran == ["plain", 0, 3, 3]


def test_a_pause_deep_in_sub_flows_repeats_nothing():
    flow = around(SubFlow(around(SubFlow(around(PAY, name="c")), pause=True, name="b")))
    done = resume(flow, resume(flow, start(flow)))
    assert ran == ["before"] * 3 + [5] + ["after"] * 3
    assert done.state == State(paid=[5], log=["before"] * 3 + ["after"] * 3)


def test_an_answer_in_the_store_counts_and_an_early_resume_spends_nothing(tmp_path):
    port = StoreApproval(tmp_path / "shared.db")
    runner, flow = FlowRunner(Executor(port)), around(PAY)
    paused = runner.run_sync(flow)
    assert runner.resume_sync(flow, paused.checkpoint).pending == paused.pending
    port.store.decide(paused.pending[0].id, NO)
    with pytest.raises(ApprovalAlreadyDecided):
        runner.resume_sync(flow, paused.checkpoint, YES)
    assert runner.resume_sync(flow, paused.checkpoint).status == "denied"


def test_a_failure_leaves_the_checkpoint_usable_and_the_tool_does_not_run_again():
    outage = [OSError("down")]

    def fragile(state):
        if outage:
            raise outage.pop()

    flow = around(PAY).node("fragile", fragile).edge("after", "fragile")
    paused = start(flow)
    with pytest.raises(FlowError, match=r"'fragile'.*down"):
        resume(flow, paused)
    assert resume(flow, paused).state.paid == [5]
    assert ran.count(5) == 1
    with pytest.raises(ApprovalAlreadyDecided):
        resume(flow, paused)


@pytest.mark.parametrize("confirm", [False, True])
def test_a_call_that_failed_is_tried_again_and_needs_a_new_approval_if_it_needed_one(confirm):
    @tool(confirm=confirm)
    def flaky() -> int:
        """Fail the first time."""
        ran.append("flaky")
        return 1 // (ran.count("flaky") - 1)

    flow = around(note("it"), pause=not confirm).node("flaky", Call(flaky, into="paid")).edge("after", "flaky")
    paused = start(flow)
    with pytest.raises(FlowError, match="tool_error"):
        resume(flow, paused)
    result = resume(flow, paused)
    if confirm:
        assert (result.status, ran.count("flaky")) == ("paused", 1)
        result = resume(flow, result)
    assert (result.state.paid, ran.count("flaky")) == ([1], 2)


def test_a_bad_edit_made_in_the_store_returns_to_the_reviewer():
    flow = around(note("it"), pause=True)
    paused = start(flow)
    open_store().decide(paused.pending[0].id, ApprovalDecision.approve({"items": ["many"]}))
    [request] = resume(flow, paused, None).pending
    assert request.id == paused.pending[0].id and "'items'" in request.returned
    assert resume(flow, paused).state.log == ran == ["before", "it", "after"]


def test_an_edit_that_breaks_a_rule_over_the_whole_state_returns_to_the_reviewer():
    class Capped(State):
        @model_validator(mode="after")
        def within_cap(self):
            assert self.amount < 10, "over the cap"
            return self

    flow = Flow("f", Capped).node("it", note("it"), pause=True).edge(START, "it")
    again = resume(flow, start(flow), ApprovalDecision.approve({"amount": 10}))
    assert "over the cap" in again.pending[0].returned and ran == []


@pytest.mark.parametrize("port", [lambda: None, StoreApproval])
def test_an_answer_starts_only_its_own_item_of_a_map_again(port):
    async def item(amount, ctx):
        ran.append(f"start {amount}")
        return (await ctx.call(pay, {"amount": amount})).value

    flow = Flow("f", State).node("it", Map(item, "items", "paid")).edge(START, "it")
    runner = FlowRunner(Executor(port()))
    first = runner.run_sync(flow, {"items": [1, 2, 3]})
    ran.clear()
    second = runner.resume_sync(flow, first.checkpoint, {first.pending[1].id: YES})
    assert (ran, second.pending) == (["start 2", 2], first.pending[::2])
    deciding = FlowRunner(Executor(CallbackApproval(lambda request: YES)))
    assert deciding.resume_sync(flow, second.checkpoint).state.paid == [1, 2, 3]


def test_after_its_last_pause_a_run_may_hold_what_has_no_json_form():
    class Loose(State):
        thing: Any = None

    thing = object()
    flow = Flow("f", Loose).node("it", lambda s: {"thing": thing}, pause=True).node("after", note("after"))
    flow.edge(START, "it").edge("it", "after")
    paused = start(flow)
    assert resume(flow, paused).state.thing is thing
    with pytest.raises(ApprovalAlreadyDecided):
        resume(flow, paused)


def test_a_recovered_map_repeats_no_item_that_had_finished_before_the_failure():
    def item(number):
        ran.append(number)
        return 1 // (len(ran) - 2)

    flow = Flow("f", State).node("it", Map(item, "items", "paid", concurrency=1)).edge(START, "it")
    runner = FlowRunner(store=":memory:")
    with pytest.raises(FlowError, match="item 1"):
        runner.run_sync(flow, {"items": [7, 8, 9]}, run_id="r")
    assert (runner.recover_sync(flow, "r").state.paid, ran) == ([-1, 1, 0], [7, 8, 8, 9])


async def test_a_failing_sibling_lets_an_approved_call_finish():
    began, failed = asyncio.Event(), asyncio.Event()

    @tool(confirm=True)
    async def wire() -> int:
        """Wire money."""
        began.set()
        await failed.wait()
        await asyncio.sleep(0.01)
        ran.append("wired")
        return 1

    async def fragile(state):
        await began.wait()
        if not failed.is_set():
            failed.set()
            raise OSError("down")

    flow = Flow("f", State).node("wire", Call(wire, into="paid")).node("fragile", fragile)
    flow.edge(START, ["wire", "fragile"])
    runner = FlowRunner(Executor(CallbackApproval(lambda request: YES)), store=":memory:")
    with pytest.raises(FlowError, match="down"):
        await runner.run(flow, run_id="r")
    assert (await runner.recover(flow, "r")).state.paid == [1]
    assert ran == ["wired"]


@pytest.mark.parametrize(
    ("alter", "expected"),
    [
        (lambda text: text.replace('"amount": 5', '"amount": 500'), "altered"),
        (lambda text: text.replace('"ready": ["it"]', '"ready": ["after"]'), "altered"),
        (lambda text: text.replace('"signature": "', '"signature": "é'), "altered"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "format 2"),
        (lambda text: text[:-9], "not a flow checkpoint"),
        (lambda text: "[" * 100_000, "not a flow checkpoint"),
        (lambda text: "{}", "not a flow checkpoint"),
        (lambda text: "", "not a flow checkpoint"),
    ],
)
def test_an_altered_checkpoint_is_refused_and_spends_nothing(alter, expected):
    flow = around(PAY)
    paused = start(flow)
    with pytest.raises(FlowError, match=expected):
        FlowRunner().resume_sync(flow, alter(paused.checkpoint), YES)
    assert open_store().pending() == paused.pending


@pytest.mark.parametrize(
    "saved",
    [
        json.loads,
        lambda text: "\ufeff" + json.dumps(json.loads(text), indent=2, sort_keys=True).replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_checkpoint_may_be_saved_in_any_json_form(saved):
    flow = around(PAY)
    assert FlowRunner().resume_sync(flow, saved(start(flow).checkpoint), YES).status == "done"


def test_another_flow_store_or_tenant_is_refused(tmp_path):
    flow = around(PAY)
    with use_context(tenant="acme", user="u1"):
        paused = start(flow)
    for other in (around(PAY, name="g"), around(note("it")), around(PAY).edge("before", "after")):
        with pytest.raises(FlowError, match="different flow"):
            resume(other, paused)
    with pytest.raises(FlowError, match="another store"):
        FlowRunner(store=tmp_path / "other.db").resume_sync(flow, paused.checkpoint, YES)
    with pytest.raises(FlowError, match="tenant 'rival'"):
        FlowRunner().resume_sync(flow, paused.checkpoint, YES, ToolContext(tenant="rival"))
    for decision in (True, {"req_other": YES}):
        with pytest.raises(ToolUsageError):
            resume(flow, paused, decision)
    assert resume(flow, paused).state.paid == [5]
    assert [(each.tenant, each.user) for each in open_store().requests()] == [("acme", "u1")]


def test_pruning_does_not_revive_a_used_checkpoint():
    flow = around(PAY)
    resume(flow, paused := start(flow))
    open_store().prune(0)
    with pytest.raises(FlowError, match="pruned"):
        resume(flow, paused, None)


def test_runs_that_share_an_id_share_no_approval():
    flow = around(PAY)
    with use_context(run_id="same", call_id="same"):
        resume(flow, start(flow))
        assert start(flow).status == "paused"

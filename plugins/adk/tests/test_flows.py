import asyncio
import copy
import json
import multiprocessing
import os
from typing import Annotated, Any

import pytest
from google.adk.runners import InMemoryRunner, Runner
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.workflow import START as ADK_START
from google.adk.workflow import Workflow
from google.genai import types
from pydantic import AfterValidator, BaseModel

from toolhaft import ApprovalDecision, Executor, ToolContext, open_store, tool, use_context
from toolhaft.errors import ApprovalAlreadyDecided, InvalidArguments, ToolUsageError
from toolhaft.flow import (
    END,
    START,
    Call,
    Flow,
    FlowCompileError,
    FlowError,
    FlowLoopExceeded,
    Heartbeat,
    MergeRule,
    SubFlow,
    node_model,
)
from toolhaft.integrations.adk import resume_message, run_workflow
from toolhaft.integrations.adk.compile import compile_flow

YES = ApprovalDecision.approve()


class Order(BaseModel):
    amount: int = 250
    log: Annotated[list[str], MergeRule.APPEND] = []


class Shop:
    """A flow that reads, pays in a sub-flow, and ships."""

    def __init__(self):
        self.done, self.is_broken = [], False

        @tool(confirm=True)
        def pay(amount: int) -> str:
            """Pay."""
            return self.note(f"paid {amount}")

        paying = Flow("paying", Order).edge(START, "pay")
        paying.node("pay", Call(pay, args=lambda state: {"amount": state.amount}, into="log"))
        self.flow = Flow("order desk", Order).edge(START, "read it").edge("read it", "pay").edge("pay", "ship")
        self.flow.node("read it", lambda state: {"log": [self.note("read")]})
        self.flow.node("pay", SubFlow(paying)).node("ship", self.ship)

    def note(self, step):
        self.done.append(step)
        return step

    def ship(self, state):
        if self.is_broken:
            raise RuntimeError("the password is hunter2")
        return {"log": [self.note("shipped")]}


@pytest.fixture
def shop():
    return Shop()


def run(workflow, state, **options):
    return asyncio.run(run_workflow(workflow, state, **options))


def answer(paused, decision=YES):
    return resume_message(paused.pending[0].id, decision)


def session_of(sessions, paused):
    return sessions.sessions["order_desk"]["user"][paused.pending[0].thread_id]


def test_a_run_resumes_once_from_a_session_on_disk(shop, tmp_path):
    def worker(state):
        sessions = SqliteSessionService(str(tmp_path / "sessions.db"))
        return run(compile_flow(shop.flow), state, session_service=sessions, user_id="ann")

    paused = worker({})
    assert (paused.status, paused.checkpoint, paused.visits) == ("paused", None, {"read it": 1})
    message = types.Content.model_validate_json(
        answer(paused, ApprovalDecision.approve({"amount": 9})).model_dump_json()
    )
    done = worker(message)
    assert (done.status, done.run_id, done.visits) == ("done", paused.run_id, {"read it": 1, "pay": 1, "ship": 1})
    with pytest.raises(ApprovalAlreadyDecided):
        worker(message)
    assert shop.done == done.state.log == ["read", "paid 9", "shipped"]


@pytest.mark.parametrize("shared", [True, False], ids=["one session service", "copies of the session"])
def test_of_two_resumes_at_once_one_loses(shop, shared):
    workflow, sessions = compile_flow(shop.flow), InMemorySessionService()
    message = answer(run(workflow, {}, session_service=sessions))
    services = [sessions, sessions if shared else copy.deepcopy(sessions)]

    async def both():
        resumes = (run_workflow(workflow, message, session_service=each) for each in services)
        return await asyncio.gather(*resumes, return_exceptions=True)

    assert sorted(type(each).__name__ for each in asyncio.run(both())) == ["ApprovalAlreadyDecided", "FlowResult"]
    assert shop.done == ["read", "paid 250", "shipped"]


def test_a_pause_whose_resume_died_serves_once_more(shop, monkeypatch):
    monkeypatch.setattr(Heartbeat, "longest_silence", 0.1)
    workflow, sessions = compile_flow(shop.flow), InMemorySessionService()
    message = answer(run(workflow, {}, session_service=sessions))
    stale_copy = copy.deepcopy(sessions)

    def die_before_shipping():
        shop.note = lambda step: os._exit(9) if step == "shipped" else step
        run(workflow, message, session_service=sessions)

    child = multiprocessing.get_context("fork").Process(target=die_before_shipping, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 9
    assert run(workflow, message, session_service=sessions).state.log == ["read", "paid 250", "shipped"]
    with pytest.raises(ApprovalAlreadyDecided):
        run(workflow, message, session_service=stale_copy)
    assert shop.done == ["read", "shipped"]


def test_an_unsigned_answer_only_wakes_the_run(shop):
    workflow = compile_flow(shop.flow)
    paused = run(workflow, {})
    forged = answer(paused)
    del forged.parts[0].function_response.response["signature"]
    assert run(workflow, forged).pending == paused.pending
    open_store().decide(paused.pending[0].id, YES)
    assert run(workflow, resume_message(paused.pending[0].id)).status == "done"
    with pytest.raises(ApprovalAlreadyDecided):
        run(workflow, forged)
    assert shop.done == ["read", "paid 250", "shipped"]


def test_an_altered_answer_or_saved_run_is_refused(shop):
    workflow, sessions = compile_flow(shop.flow), InMemorySessionService()
    paused = run(workflow, {}, session_service=sessions)
    denial = answer(paused, ApprovalDecision.deny("no"))
    response = denial.parts[0].function_response.response
    response["body"] = response["body"].replace("false", "true")
    with pytest.raises(FlowError, match="resume message was altered"):
        run(workflow, denial, session_service=sessions)

    [saved] = [event.custom_metadata for event in session_of(sessions, paused).events if event.custom_metadata]
    saved["toolhaft_paused_run"]["body"] = saved["toolhaft_paused_run"]["body"].replace("250", "999")
    with pytest.raises(FlowError, match="paused run was altered"):
        run(workflow, answer(paused), session_service=sessions)
    assert (shop.done, open_store().pending()) == (["read"], paused.pending)


def test_another_store_tenant_or_user_or_a_bad_edit_leaves_the_run_paused(shop):
    workflow = compile_flow(shop.flow)
    with use_context(tenant="acme"):
        paused = run(workflow, {})
    with pytest.raises(ToolUsageError, match="another store"):
        run(compile_flow(shop.flow, executor=Executor(store=open_store(":memory:"))), answer(paused))
    with use_context(tenant="globex"), pytest.raises(FlowError, match="tenant"):
        run(workflow, answer(paused))
    with pytest.raises(ToolUsageError, match="user_id"):
        run(workflow, answer(paused), user_id="bo")
    with pytest.raises(InvalidArguments, match="amount"):
        run(workflow, answer(paused, ApprovalDecision.approve({"amount": "plenty"})))
    assert open_store().pending() == paused.pending
    assert run(workflow, answer(paused)).status == "done"


def test_a_failed_resume_can_be_made_again_and_its_cause_stays_out_of_the_session(shop):
    heard, sessions = [], InMemorySessionService()
    workflow = compile_flow(shop.flow, executor=Executor(listeners=[heard.append]))
    paused = run(workflow, {}, session_service=sessions)
    shop.is_broken = True
    with pytest.raises(FlowError, match="hunter2") as failure:
        run(workflow, answer(paused), session_service=sessions)
    assert (failure.value.node, type(failure.value.__cause__)) == ("ship", RuntimeError)
    assert "hunter2" not in session_of(sessions, paused).model_dump_json()
    shop.is_broken = False
    assert run(workflow, answer(paused), session_service=sessions).status == "done"
    assert shop.done == ["read", "paid 250", "shipped"]
    told = [(event.type, event.data.get("node")) for event in heard if event.type.startswith("flow.")]
    assert [kind.removeprefix("flow.") for kind, _ in told] == [
        "started",
        "paused",
        "resumed",
        "failed",
        "resumed",
        "finished",
    ]
    assert ("flow.failed", "ship") in told


def test_a_flow_is_a_node_of_a_larger_workflow_on_adks_own_runner(shop):
    def order():
        return {"amount": 7}

    def report(node_input: dict):
        return f"{node_input['status']}: {node_input['state']['log']}"

    outer = Workflow(name="outer", edges=[(ADK_START, order, compile_flow(shop.flow), report)])
    runner = Runner(app_name="app", node=outer, session_service=InMemorySessionService(), auto_create_session=True)
    events = list(runner.run(user_id="ann", session_id="s", new_message=types.UserContent("Go.")))
    [interrupt] = events[-1].get_function_calls()
    assert interrupt.args["payload"]["arguments"] == {"amount": 7}
    assert {"node": "read it", "status": "finished", "changed": ["log"]} in [event.output for event in events]
    events = list(runner.run(user_id="ann", session_id="s", new_message=resume_message(interrupt.id, YES)))
    assert events[-1].output == "done: ['read', 'paid 7', 'shipped']"


def test_a_message_starts_a_flow_if_it_is_the_state_as_json(shop):
    runner = InMemoryRunner(node=compile_flow(shop.flow))
    runner.auto_create_session = True
    with pytest.raises(ToolUsageError, match="JSON object"):
        list(runner.run(user_id="ann", session_id="s", new_message=types.UserContent("Hello")))
    list(runner.run(user_id="ann", session_id="s", new_message=types.UserContent(json.dumps({"amount": 3}))))
    assert [request.arguments for request in open_store().pending()] == [{"amount": 3}]


def test_a_node_gets_the_model_and_adks_context_and_a_state_that_was_validated_once():
    class Doubled(BaseModel):
        amount: Annotated[int, AfterValidator(lambda value: value * 2)]

    seen, model = [], object()

    def look(state, ctx: ToolContext):
        seen.extend([state.amount, node_model(ctx), ctx.extras["adk"].node.name, ctx.tenant])

    workflow = compile_flow(Flow("look", Doubled).node("look", look).edge(START, "look"), model=model, name="own")
    with use_context(tenant="acme"):
        done = run(workflow, {"amount": 2})
    assert (workflow.name, seen, done.state.amount) == ("own", [4, model, "look", "acme"], 4)


def test_a_state_with_no_json_form_is_an_error_that_names_the_field():
    class Holder(BaseModel):
        thing: Any = None

    flow = Flow("hold", Holder).node("hold", lambda state: {"thing": object()}).edge(START, "hold")
    with pytest.raises(FlowError, match="thing"):
        run(compile_flow(flow), {})


def test_max_steps_stops_a_loop():
    rounds = []
    flow = Flow("spin", Order).node("spin", lambda state: rounds.append(1)).edge(START, "spin")
    flow.route("spin", lambda state: "spin", targets=["spin", END], max_loops=50)
    with pytest.raises(FlowLoopExceeded, match="max_steps=3"):
        run(compile_flow(flow, max_steps=3), {})
    assert len(rounds) == 3


def test_a_failure_cancels_its_siblings():
    started, cancelled = asyncio.Event(), []

    async def wait(state):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    async def fail(state):
        await started.wait()
        raise ValueError("no")

    async def work():
        flow = Flow("both", Order).node("wait", wait).node("fail", fail).edge(START, ["wait", "fail"])
        with pytest.raises(FlowError, match="'fail'"):
            await run_workflow(compile_flow(flow), {})
        assert cancelled

    asyncio.run(work())


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda flow: compile_flow(flow, executor=object()), FlowCompileError, "Executor"),
        (lambda flow: compile_flow(flow, name="two words"), FlowCompileError, "identifier"),
        (lambda flow: compile_flow(flow, max_steps=0), ToolUsageError, "max_steps"),
        (lambda flow: resume_message("", YES), ToolUsageError, "interrupt_id"),
        (lambda flow: resume_message("req_1", True), ToolUsageError, "ApprovalDecision"),
        (lambda flow: run(flow, {}), ToolUsageError, "compile_flow"),
        (lambda flow: run(compile_flow(flow), {"colour": 1}), ToolUsageError, "colour"),
        (lambda flow: run(compile_flow(flow), types.UserContent("yes")), ToolUsageError, "no flow interrupt"),
        (lambda flow: run(compile_flow(flow), resume_message("req_1", YES)), ToolUsageError, "no flow interrupt"),
    ],
)
def test_misuse_is_named(shop, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(shop.flow)

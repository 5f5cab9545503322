import asyncio
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph
from langgraph.types import Command, Send
from pydantic import BaseModel, create_model
from pydantic_core import to_json

from toolhaft import ApprovalAlreadyDecided, ApprovalDecision, Executor, ToolUsageError, open_store, tool
from toolhaft.flow import (
    END,
    START,
    Call,
    Flow,
    FlowCompileError,
    FlowDefinitionError,
    FlowError,
    FlowLoopExceeded,
    Map,
    MergeRule,
    SubFlow,
    node_model,
)
from toolhaft.integrations.langgraph import LangGraphApproval, compile_flow, reducer, run_compiled

YES = ApprovalDecision.approve()
THREAD = {"configurable": {"thread_id": "t"}}
paid = []


@pytest.fixture(autouse=True)
def forget():
    paid.clear()


class State(BaseModel):
    amount: int = 5
    log: Annotated[list[str], MergeRule.APPEND] = ["default"]
    receipts: Annotated[list[int], MergeRule.APPEND] = []


@tool(confirm=True)
async def pay(amount: int) -> int:
    """Pay."""
    paid.append(amount)
    await asyncio.sleep(0)
    return amount


PAY = Call(pay, lambda s: {"amount": s.amount}, "receipts")


def note(name):
    return lambda state: {"log": [name]}


def order(action=PAY, pause=False):
    flow = Flow("order", State).node("read", note("read")).node("it", action, pause=pause).node("tell", note("tell"))
    return flow.edge(START, "read").edge("read", "it").edge("it", "tell").edge("tell", END)


def diamond():
    flow = Flow("diamond", State).node("sub", SubFlow(order(note("inner"))))
    for name in ("short", "long", "join"):
        flow.node(name, note(name))
    return flow.edge(START, ["short", "long"]).edge("long", "sub").edge(["short", "sub"], "join").edge("join", END)


def saved(flow, saver=None, **options):
    return compile_flow(flow, **options).compile(checkpointer=saver or InMemorySaver())


def test_it_is_a_state_graph_with_the_nodes_and_edges_of_the_flow():
    graph = compile_flow(diamond())
    assert isinstance(graph, StateGraph) and set(graph.nodes) == {"short", "long", "sub", "join"}
    assert {f"{edge.source}>{edge.target}" for edge in graph.compile().get_graph().edges} == {
        "__start__>short",
        "__start__>long",
        "long>sub",
        "short>join",
        "sub>join",
        "join>__end__",
    }


async def test_streams_show_each_node_once_and_only_the_state():
    app = compile_flow(diamond()).compile()
    updates = [update async for update in app.astream({"log": []}, stream_mode="updates")]
    assert sorted(name for update in updates for name in update) == ["join", "long", "short", "sub"]
    assert updates[-1] == {"join": {"log": ["join"]}}
    final = {"amount": 5, "log": ["long", "short", "read", "inner", "tell", "join"], "receipts": []}
    assert list(app.stream(State(log=[]), stream_mode="values"))[-1] == app.invoke({"log": []}) == final


async def test_progress_the_model_and_the_config_reach_a_node():
    def node(state, ctx):
        ctx.progress("half")
        return {"log": [node_model(ctx), ctx.tenant, ctx.thread_id, ctx.configurable["colour"]]}

    config = {"configurable": {"thread_id": "t", "tenant_id": "acme", "colour": "red"}}
    app = saved(order(node), model="a model")
    assert [event["message"] async for event in app.astream({}, config, stream_mode="custom")] == ["half"]
    assert app.get_state(config).values["log"] == ["default", "read", "a model", "acme", "t", "red", "tell"]


def test_what_a_tracer_sees_of_a_node_holds_no_configurable_value():
    app = compile_flow(diamond()).compile()
    tasks = list(app.stream({}, {"configurable": {"token": "hunter2"}}, stream_mode="tasks"))
    inputs = [task["input"] for task in tasks if "input" in task]
    assert len(inputs) == 4 and b"hunter2" not in to_json(inputs, fallback=repr)


async def test_the_sync_sqlite_checkpointer_carries_a_run_to_a_new_graph(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "graph.db")) as saver:
        paused = await run_compiled(saved(order(), saver), {}, THREAD)
    assert (paused.status, paused.checkpoint, paused.pending) == ("paused", None, open_store().pending())
    with SqliteSaver.from_conn_string(str(tmp_path / "graph.db")) as saver:
        done = await run_compiled(saved(order(), saver), YES, THREAD)
        for error in (FlowError, ApprovalAlreadyDecided):
            with pytest.raises(error, match="waits for a decision"):
                await run_compiled(saved(order(), saver), YES, THREAD)
        assert await run_compiled(saved(order(), saver), None, THREAD) == done
    assert (done.status, done.run_id, done.state.receipts, paid) == ("done", paused.run_id, [5], [5])


def test_a_gate_stops_a_plain_invoke_and_carrying_on_is_no_approval():
    port = LangGraphApproval(b"k" * 16)
    app = saved(order(note("gated"), pause=True), executor=Executor(port))
    assert app.interrupt_before_nodes == ["it"]
    app.invoke({}, THREAD)
    assert app.get_state(THREAD).next == ("it",)
    app.invoke(None, THREAD)
    [question] = app.invoke(Command(resume=True), THREAD)["__interrupt__"]
    final = app.invoke(Command(resume={question.id: port.resume_value(question, YES)}), THREAD)
    assert final["log"] == ["default", "read", "gated", "tell"]


async def test_each_request_of_a_node_is_an_interrupt_and_an_answer_reaches_only_its_own():
    port = LangGraphApproval()
    app = saved(order(Map(pay, lambda s: [{"amount": 1}, {"amount": 2}], "receipts")), executor=Executor(port))
    first, second = (await app.ainvoke({}, THREAD))["__interrupt__"]
    answer = Command(resume={second.id: port.resume_value(second, YES)})
    for _ in range(2):
        result = await run_compiled(app, answer, THREAD)
        assert ([each.id for each in result.pending], paid) == ([first.value["request_id"]], [2])
    assert (await run_compiled(app, {result.pending[0].id: YES}, THREAD)).state.receipts == [1, 2]


async def test_racing_resumes_and_a_replay_run_the_tool_once():
    app = saved(order())
    await run_compiled(app, {}, THREAD)
    at_the_pause = app.get_state(THREAD).config
    results = await asyncio.gather(*(run_compiled(app, YES, THREAD) for _ in range(2)), return_exceptions=True)
    assert sorted(isinstance(result, ApprovalAlreadyDecided) for result in results) == [False, True]
    assert (await run_compiled(app, None, at_the_pause)).state.receipts == paid == [5]


async def test_a_changed_state_does_not_change_what_was_approved():
    app = saved(order())
    paused = await run_compiled(app, {}, THREAD)
    with pytest.raises(FlowError, match="'amount'"):
        app.update_state(THREAD, {"amount": "lots"})
    app.update_state(THREAD, {"amount": 5000})
    open_store().decide(paused.pending[0].id, YES)
    done = await run_compiled(app, None, THREAD)
    assert (done.state.amount, paid) == (5000, [5])


async def test_a_new_state_on_a_thread_is_a_new_run_and_a_bad_one_displaces_nothing():
    app = saved(order())
    first = await run_compiled(app, {}, THREAD)
    with pytest.raises(ToolUsageError, match="amount"):
        await run_compiled(app, {"amount": "lots"}, THREAD)
    await run_compiled(app, YES, THREAD)
    second = await run_compiled(app, State(), THREAD)
    assert (second.status, second.state, second.visits) == ("paused", first.state, {"read": 1})
    assert second.run_id != first.run_id and paid == [5]


async def test_a_failure_leaves_the_thread_usable():
    outage = [OSError("down")]

    async def fragile(state, ctx):
        result = await ctx.call(pay, {"amount": 1})
        if outage:
            raise outage.pop()
        return {"receipts": [result.value]}

    app = saved(order(fragile))
    await run_compiled(app, {}, THREAD)
    with pytest.raises(FlowError, match=r"'it'.*down") as caught:
        await run_compiled(app, YES, THREAD)
    assert isinstance(caught.value.__cause__, OSError)
    assert (await run_compiled(app, None, THREAD)).state.receipts == paid == [1]


async def test_another_key_store_flow_or_tenant_is_refused(tmp_path):
    saver, key = InMemorySaver(), b"k" * 16
    await run_compiled(app := saved(order(), saver, checkpoint_key=key), {}, THREAD)
    elsewhere = Executor(store=tmp_path / "other.db")
    for other, expected in [
        (saved(order(), saver, checkpoint_key=b"x" * 16), "checkpoint_key"),
        (saved(order(), saver, checkpoint_key=key, executor=elsewhere), "another store"),
        (saved(order(note("other")), saver, checkpoint_key=key), "different flow"),
    ]:
        with pytest.raises(FlowError, match=expected):
            await run_compiled(other, YES, THREAD)
        with pytest.raises(FlowError, match=expected):
            await other.ainvoke(None, THREAD)
    with pytest.raises(FlowError, match="tenant"):
        await run_compiled(app, YES, {"configurable": {"thread_id": "t", "tenant_id": "rival"}})
    assert (await run_compiled(app, YES, THREAD)).state.receipts == paid == [5]


async def test_without_a_checkpointer_a_run_finishes_or_stops_for_good():
    assert (await run_compiled(compile_flow(diamond()).compile(), {})).visits["join"] == 1
    app = compile_flow(order(pause=True)).compile()
    assert [each.tool for each in (await run_compiled(app, {})).pending] == ["pay"]
    with pytest.raises(FlowError, match="nothing waits"):
        await run_compiled(app, YES)


async def test_the_recursion_limit_is_100_supersteps():
    def spin(rounds):
        flow = Flow("spin", State).node("a", lambda s: {"amount": s.amount + 1}).edge(START, "a")
        flow.route("a", lambda s: "a" if s.amount < rounds else END, targets=["a", END], max_loops=500)
        return compile_flow(flow).compile()

    assert (await run_compiled(spin(100), {"amount": 0})).visits == {"a": 100}
    with pytest.raises(FlowLoopExceeded, match="100"):
        await run_compiled(spin(101), {"amount": 0})
    assert (await run_compiled(spin(101), {"amount": 0}, {"recursion_limit": 101})).status == "done"


@pytest.mark.parametrize("name", ["__start__", "__end__", "__interrupt__", "a:b", "a|b"])
def test_a_reserved_node_name(name):
    with pytest.raises(FlowCompileError, match=name.replace("|", ".")):
        compile_flow(Flow("f", State).node(name, note("x")).edge(START, name))


def test_a_node_may_share_a_name_with_a_field_but_some_field_names_are_reserved():
    flow = Flow("f", State).node("log", note("x")).edge(START, "log")
    assert compile_flow(flow).compile().invoke({})["log"] == ["default", "x"]
    with pytest.raises(FlowCompileError, match="checkpoint_id"):
        compile_flow(Flow("f", create_model("Clash", checkpoint_id=(str, ""))).edge(START, END))


async def test_usage_errors():
    with pytest.raises(FlowDefinitionError):
        compile_flow(Flow("empty", State))
    for flow, options in [("flow", {}), (order(), {"executor": "mine"}), (order(), {"checkpoint_key": b"short"})]:
        with pytest.raises(ToolUsageError):
            compile_flow(flow, **options)
    for app, state, config in [
        (compile_flow(order()), {}, THREAD),
        (saved(order()), 3, THREAD),
        (saved(order()), {}, {}),
    ]:
        with pytest.raises(ToolUsageError):
            await run_compiled(app, state, config)
    with pytest.raises(ToolUsageError, match="MergeRule"):
        reducer(max)


def test_reducer_gives_a_rule_all_the_writes_of_a_superstep():
    class Own(TypedDict, total=False):
        items: Annotated[list[int], reducer(MergeRule.APPEND)]
        batches: Annotated[list[int], reducer(MergeRule(lambda current, writes: [*current, len(writes)]))]
        only: Annotated[int, reducer(MergeRule.REPLACE)]

    def fanned(node):
        graph = StateGraph(Own).add_node("each", node)
        return graph.set_conditional_entry_point(lambda state: [Send("each", n) for n in range(3)]).compile()

    app = fanned(lambda number: {"items": [number], "batches": []})
    assert app.invoke({"batches": [], "only": 1}) == {"items": [0, 1, 2], "batches": [3], "only": 1}
    with pytest.raises(FlowError, match="'only'"):
        fanned(lambda number: {"only": number}).invoke({"only": 1})


def test_models_in_a_growing_list_are_read_only_and_are_not_copied_for_each_node():
    class Line(BaseModel):
        number: int

    class Lines(BaseModel):
        lines: Annotated[list[Line], MergeRule.APPEND] = []

    seen = []

    def add(state):
        seen.append(state.lines)
        for line in state.lines:
            with pytest.raises(TypeError, match="read-only"):
                line.number = 0
        return {"lines": [Line(number=len(seen))]}

    flow = Flow("lines", Lines).node("add", add).edge(START, "add")
    flow.route("add", lambda state: "add" if len(state.lines) < 4 else END, targets=["add", END], max_loops=3)
    lines = compile_flow(flow).compile().invoke({})["lines"]
    lines[0].number = 0
    assert [line.number for line in lines] == [0, 2, 3, 4]
    assert [[line.number for line in each] for each in seen] == [[], [1], [1, 2], [1, 2, 3]]
    assert seen[1][0] is seen[3][0]

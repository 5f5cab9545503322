import asyncio
import threading
from itertools import combinations
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from toolhaft import Executor, ToolContext, ToolError, ToolUsageError, current_context, tool, use_context
from toolhaft.flow import (
    END,
    START,
    Call,
    Flow,
    FlowError,
    FlowLoopExceeded,
    FlowRunner,
    Map,
    MergeRule,
    SubFlow,
    node_model,
)


class State(BaseModel):
    text: str = ""
    log: Annotated[list[str], MergeRule.APPEND] = []
    count: Annotated[int, MergeRule.SUM] = 0
    items: list[int] = []
    out: list[int] = []


@tool
def double(number: int) -> int:
    """Double a number."""
    if number < 0:
        raise ToolError("no negatives")
    return number * 2


def graph(edges, name="f"):
    """A flow whose nodes log their names, from text such as "START>a a>b"."""
    flow, pairs = Flow(name, State), [edge.split(">") for edge in edges.split()]
    for node in sorted({end for pair in pairs for end in pair} - {START, END}):
        flow.node(node, lambda state, node=node: {"log": [node]})
    for source, *targets in pairs:
        flow.edge(source, targets)
    return flow


def single(action):
    return Flow("f", State).node("a", action).edge(START, "a")


def log(flow):
    return " ".join(FlowRunner().run_sync(flow).state.log)


def test_a_join_waits_for_the_longer_branch_and_runs_once():
    assert log(graph("START>a>b a>j b>c c>d d>j j>k START>k k>END")) == "a b c d j k"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.permutations("abcdefg"), st.sets(st.sampled_from(list(combinations(range(7), 2)))))
def test_in_any_acyclic_graph_each_node_runs_once_as_soon_as_all_before_it_have(names, links):
    depth = []
    for node in range(7):
        depth.append(max((depth[source] + 1 for source, target in links if target == node), default=0))
    edges = [f"{names[a]}>{names[b]}" for a, b in links] + [f"START>{names[n]}" for n in range(7) if not depth[n]]
    assert log(graph(" ".join(edges))).split() == [name for _, name in sorted(zip(depth, names, strict=True))]


def test_a_route_cannot_call_tools():
    with pytest.raises(FlowError, match="no more tools"):
        log(graph("START>a").route("a", lambda s, ctx: ctx.call_sync(double, {"number": 1}), targets=[END]))


def test_a_join_does_not_wait_for_a_branch_that_was_not_taken():
    assert log(graph("START>a b>j c>j").route("a", lambda s: "c", targets=["b", "c"])) == "a c j"


def test_a_join_waits_for_a_loop_in_one_branch_in_each_round_of_a_loop_around_it():
    flow = graph("START>top top>a>b a>j fix>b")
    flow.route("b", lambda s: "fix" if s.log.count("b") % 2 else "j", targets=["fix", "j"], max_loops=2)
    flow.route("j", lambda s: "top" if s.log.count("j") < 2 else END, targets=["top", END], max_loops=1)
    assert log(flow) == "top a b fix b j top a b fix b j"


def test_a_side_branch_of_a_loop_runs_in_each_round():
    flow = graph("START>a a>side").route("a", lambda s: "a" if "side" not in s.log else [], targets=["a"], max_loops=5)
    assert log(flow) == "a a side a side side"


def test_a_route_may_start_the_flow_be_async_and_choose_several():
    async def choose(state):
        return ["c", "a"]

    assert log(graph("a>END b>END c>END").route(START, choose, targets=["a", "b", "c"])) == "a c"


def test_a_route_sees_the_writes_of_its_own_node_alone():
    seen = []
    flow = graph("START>a>b").route("a", lambda s: seen.append(list(s.log)) or END, targets=[END])
    assert (log(flow), seen) == ("a b", [["a"]])


def test_max_loops_allows_just_that_many_rounds():
    def looping(rounds):
        return graph("START>a").route(
            "a", lambda s: "a" if len(s.log) <= rounds else END, targets=["a", END], max_loops=3
        )

    assert FlowRunner().run_sync(looping(3)).visits == {"a": 4}
    with pytest.raises(FlowLoopExceeded, match=r"'a'.*max_loops=3"):
        log(looping(4))


def test_max_steps():
    flow = graph("START>a a>b b>c")
    assert FlowRunner(max_steps=3).run_sync(flow).status == "done"
    with pytest.raises(FlowLoopExceeded, match="max_steps=2"):
        FlowRunner(max_steps=2).run_sync(flow)


@pytest.mark.parametrize(("choose", "expected"), [(lambda s: None, "chose None"), (lambda s: 1 / 0, "ZeroDivision")])
def test_a_faulty_route(choose, expected):
    with pytest.raises(FlowError, match=f"'a'.*route.*{expected}"):
        log(graph("START>a").route("a", choose, targets=[END]))


@pytest.mark.parametrize("settings", [{"max_steps": 0}, {"max_steps": True}, {"executor": "mine"}])
def test_bad_settings(settings):
    with pytest.raises(ToolUsageError, match=next(iter(settings))):
        FlowRunner(**settings)


async def test_sync_nodes_run_in_parallel_off_the_loop():
    both = threading.Barrier(2, timeout=10)
    flow = Flow("f", State).edge(START, ["a", "b"])
    flow.node("a", lambda s: {"count": both.wait()}).node("b", lambda s: {"count": both.wait()})
    assert (await FlowRunner().run(flow)).state.count == 1
    assert FlowRunner().run_sync(flow).state.count == 1


@pytest.mark.parametrize("error", [KeyError("boom"), StopIteration("boom"), ToolError("boom")])
async def test_a_failure_names_its_node_keeps_its_cause_and_cancels_its_siblings(error):
    cancelled = []

    async def slow(state):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    def broken(state):
        raise error

    flow = Flow("f", State).node("slow", slow).node("broken", broken).edge(START, ["slow", "broken"])
    with pytest.raises(FlowError, match="node 'broken' failed") as caught:
        await FlowRunner().run(flow)
    assert error in (caught.value.__cause__, caught.value.__cause__.__cause__)
    assert (caught.value.node, cancelled) == ("broken", [True])


async def test_a_run_whose_nodes_never_wait_can_be_cancelled():
    steps = []

    async def spin(state):
        steps.append(None)

    flow = single(spin).route("a", lambda s: "a", targets=["a"], max_loops=10**5)
    task = asyncio.create_task(FlowRunner(max_steps=10**5).run(flow))
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert len(steps) < 1000


def test_a_call_goes_through_the_executor():
    flow = single(Call(double, args=lambda s: {"number": s.count}, into="count"))
    assert FlowRunner().run_sync(flow, {"count": 2}).state.count == 6
    with pytest.raises(FlowError, match="node 'a' failed: double: tool_error: no negatives") as caught:
        FlowRunner().run_sync(flow, {"count": -1})
    assert isinstance(caught.value.__cause__, ToolError)
    with pytest.raises(FlowError, match="blocked"):
        FlowRunner(Executor(guards=[lambda args: False])).run_sync(flow)


def test_a_call_into_an_append_field_adds_an_item():
    @tool
    def greet() -> str:
        """Greet."""
        return "hello"

    assert log(single(Call(greet, into="log"))) == "hello"


async def test_map_keeps_order_and_bounds_concurrency():
    running, peak = set(), []

    async def work(item, ctx):
        running.add(item)
        peak.append(len(running))
        for _ in range(10 - item):
            await asyncio.sleep(0)
        running.remove(item)
        return item + ctx.state.count

    flow = single(Map(work, over="items", into="out", concurrency=3))
    assert (await FlowRunner().run(flow, {"items": range(10), "count": 1})).state.out == list(range(1, 11))
    assert max(peak) == 3
    assert (await FlowRunner().run(flow, {"out": [1]})).state.out == []


def test_map_over_a_tool_names_the_item_that_fails():
    flow = single(Map(double, over=lambda s: ({"number": each} for each in s.items), into="out"))
    assert FlowRunner().run_sync(flow, {"items": [1, 2]}).state.out == [2, 4]
    with pytest.raises(FlowError, match=r"node 'a' failed: item 1: .*no negatives"):
        FlowRunner().run_sync(flow, {"items": [1, -2]})
    with pytest.raises(FlowError, match="over a list, not a str"):
        FlowRunner().run_sync(single(Map(double, over="text")))


def test_a_sub_flow_hands_up_only_its_writes():
    inner = graph("START>x x>y", "inner").node("z", lambda s: {"count": len(s.log), "text": "in"}).edge("y", "z")
    flow = graph("START>a a>b").node("sub", SubFlow(inner)).edge("a", "sub")
    result = FlowRunner().run_sync(flow, {"count": 10})
    assert result.state == State(text="in", log=["a", "b", "x", "y"], count=13)
    assert result.visits == {"a": 1, "b": 1, "sub": 1}


def test_a_sub_flow_with_its_own_state_as_a_node_and_in_a_map():
    class Number(BaseModel):
        value: int

    inner = Flow("inner", Number).node("d", Call(double, lambda s: {"number": s.value}, "value")).edge(START, "d")
    flow = single(Map(SubFlow(inner, lambda item: {"value": item}, result=lambda n: n.value), "items", "out"))
    flow.node("b", SubFlow(inner, lambda s: {"value": s.out[0]}, "count", lambda n: n.value)).edge("a", "b")
    state = FlowRunner().run_sync(flow, {"items": [3, 4]}).state
    assert (state.out, state.count) == ([6, 8], 12)
    with pytest.raises(FlowError, match="node 'a' failed: item 0: node 'd' failed") as caught:
        FlowRunner().run_sync(flow, {"items": [-1]})
    assert isinstance(caught.value.__cause__, ToolError)


async def test_a_node_has_the_context_the_model_and_checked_calls():
    class Echo:
        async def complete(self, messages):
            return messages[0]["content"] * 2

    async def node(state, ctx):
        failed = await ctx.call(double, {"number": "x"})
        answer = await node_model(ctx).complete([{"role": "user", "content": "ha"}])
        return {"log": [ctx.run_id, ctx.user, current_context().tenant, failed.error.kind, answer]}

    with use_context(tenant="acme"):
        result = await FlowRunner(model=Echo()).run(single(node), {}, ToolContext(run_id="r", user="u"))
    assert result.state.log == ["r", "u", "acme", "invalid_arguments", "haha"]
    with pytest.raises(FlowError, match="has no model"):
        await FlowRunner().run(single(node))


def test_a_run_that_never_pauses_makes_no_file(home):
    FlowRunner().run_sync(single(lambda state, ctx: {"count": ctx.call_sync(double, {"number": 1}).value}))
    assert not home.exists()


@pytest.mark.parametrize("trace_state", [False, True])
def test_events(trace_state):
    def node(state, ctx):
        ctx.progress("half")
        return {"text": "private", "count": ctx.call_sync(double, {"number": 1}).value}

    heard = []
    events = list(FlowRunner(Executor(listeners=[heard.append]), trace_state=trace_state).stream_sync(single(node)))
    kinds = [
        "flow.started",
        "node.started",
        "node.progress",
        "call.started",
        "call.finished",
        "node.finished",
        "flow.finished",
    ]
    assert [event.type for event in events] == [event.type for event in heard] == kinds
    finished = events[-2]
    assert (finished.name, finished.parent_id, finished.data["changed"]) == ("a", events[0].id, ["text", "count"])
    assert finished.data.get("values") == ({"text": "private", "count": 2} if trace_state else None)
    assert ("private" in repr(heard)) is trace_state
    assert events[-1].data["result"].state.count == 2


async def test_a_stream_is_live_and_closing_it_cancels_the_run():
    cancelled = []

    async def forever(state):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    stream = FlowRunner().stream(single(forever))
    assert [(await anext(stream)).type for _ in range(2)] == ["flow.started", "node.started"]
    await stream.aclose()
    assert cancelled == [True]


async def test_a_stream_reports_a_failure_and_raises_it():
    kinds = []
    with pytest.raises(FlowError, match="ZeroDivisionError"):
        async for event in FlowRunner().stream(single(lambda s: 1 / 0)):
            kinds.append(event.type)
    assert kinds[-2:] == ["node.failed", "flow.failed"]


@pytest.mark.parametrize("recorded", [False, True])
async def test_a_growing_list_is_neither_copied_nor_recorded_again(recorded):
    places = set()

    async def grow(state):
        places.add(id(state.log))
        return {"log": ["x"]}

    flow = single(grow).route("a", lambda s: "a" if len(s.log) < 2000 else END, targets=["a", END], max_loops=2000)
    runner = FlowRunner(max_steps=2000, store=":memory:" if recorded else None)
    assert (await runner.run(flow, run_id="r")).visits == {"a": 2000}
    assert len(places) == 1
    if recorded:
        assert sum(map(len, runner.store.records.items("flow-run:r").values())) < 2000 * 120


def test_a_very_long_chain():
    flow = graph("START>n0 " + " ".join(f"n{number}>n{number + 1}" for number in range(3000)))
    assert len(FlowRunner(max_steps=3001).run_sync(flow).visits) == 3001

"""Flows: the cost of a step beside LangGraph and pydantic-graph, and how it grows with the length of a run."""

import asyncio
import os
import sqlite3
import tempfile
import tracemalloc
from contextlib import closing
from itertools import count, pairwise
from pathlib import Path
from typing import Annotated, TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

from harness import Table, at_most, faster, medians
from langgraph import graph as langgraph
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from pydantic import BaseModel
from pydantic_graph import GraphBuilder

from toolhaft import ApprovalDecision, tool
from toolhaft.flow import END, START, Call, Flow, FlowRunner, Map, MergeRule, compile_flow

NAMES = [f"n{number}" for number in range(100)]
LIMIT = {"recursion_limit": len(NAMES) + 1}


class Counter(BaseModel):
    value: int = 0


class PlainCounter(TypedDict):
    value: int


def bump(state):
    return {"value": state.value + 1}


async def abump(state):
    return {"value": state.value + 1}


def plain_bump(state):
    return {"value": state["value"] + 1}


async def plain_abump(state):
    return {"value": state["value"] + 1}


def chain(graph, add_node, add_edge, node, start, end):
    for name in NAMES:
        add_node(graph, name, node)
    for source, target in pairwise([start, *NAMES, end]):
        add_edge(graph, source, target)
    return graph


def our_chain(node):
    return chain(Flow("chain", Counter), Flow.node, Flow.edge, node, START, END)


def langgraph_chain(node):
    """With a TypedDict, which LangGraph does not validate, and so runs fastest."""
    kind = langgraph.StateGraph
    return chain(kind(PlainCounter), kind.add_node, kind.add_edge, node, langgraph.START, langgraph.END)


def pydantic_graph_chain():
    async def step(ctx):
        return ctx.inputs + 1

    builder = GraphBuilder(input_type=int, output_type=int, auto_instrument=False)
    steps = [builder.step(step, node_id=name) for name in NAMES]
    for source, target in pairwise([builder.start_node, *steps, builder.end_node]):
        builder.add_edge(source, target)
    return builder.build()


def per_step(*contenders):
    return [seconds / len(NAMES) for seconds in medians(*contenders, calls=3, rounds=9)]


def chains(table):
    runner, start = FlowRunner(), {"value": 0}
    ours, ours_sync, pydantic_graph = our_chain(abump), our_chain(bump), pydantic_graph_chain()
    theirs, theirs_sync = langgraph_chain(plain_abump).compile(), langgraph_chain(plain_bump).compile()
    compiled, compiled_sync = (compile_flow(flow, "langgraph").compile() for flow in (ours, ours_sync))
    assert runner.run_sync(ours).state.value == pydantic_graph.run_sync(inputs=0) == len(NAMES)
    assert compiled_sync.invoke(start, LIMIT) == theirs_sync.invoke(start, LIMIT) == {"value": len(NAMES)}

    local, light, native, translated = per_step(
        lambda: runner.run(ours, start),
        lambda: pydantic_graph.run(inputs=0),
        lambda: theirs.ainvoke(start, LIMIT),
        lambda: compiled.ainvoke(start, LIMIT),
    )
    table.row("a step, async nodes", local, light, "pydantic-graph", faster(3))
    table.row("a step, async nodes", local, native, "LangGraph", faster(10))
    table.row("a step, async nodes, compiled to LangGraph", translated, native, "hand-written", at_most(1.25))
    blocking, native, translated, threaded, native_threaded = per_step(
        lambda: runner.run_sync(ours_sync, start),
        lambda: theirs_sync.invoke(start, LIMIT),
        lambda: compiled_sync.invoke(start, LIMIT),
        lambda: runner.run(ours_sync, start),
        lambda: theirs_sync.ainvoke(start, LIMIT),
    )
    table.row("a step, sync nodes, blocking run", blocking, native, "LangGraph", faster(1.5))
    table.row("a step, sync nodes, async run", threaded, native_threaded, "LangGraph", faster(1.5))
    table.row("a step, sync nodes, compiled to LangGraph", translated, native, "hand-written", at_most(1.25))


def checkpointed(table):
    threads = count()
    ours, theirs = compile_flow(our_chain(abump), "langgraph"), langgraph_chain(plain_abump)

    def invoker(graph):
        app = graph.compile(InMemorySaver())
        return lambda: app.ainvoke({"value": 0}, {**LIMIT, "configurable": {"thread_id": str(next(threads))}})

    translated, native = per_step(invoker(ours), invoker(theirs))
    table.row("a step, compiled, with InMemorySaver", translated, native, "hand-written", at_most(1.25))


def recording(table, folder):
    runner, threads = FlowRunner(store=folder / "store.db"), count()
    ours, ours_sync = our_chain(abump), our_chain(bump)
    async_graph = langgraph_chain(plain_abump).compile()

    async def with_async_saver():
        async with AsyncSqliteSaver.from_conn_string(str(folder / "async-graph.db")) as saver:
            await saver.conn.execute("PRAGMA synchronous=FULL")
            async_graph.checkpointer = saver
            await async_graph.ainvoke({"value": 0}, {**LIMIT, "configurable": {"thread_id": str(next(threads))}})

    with closing(sqlite3.connect(folder / "graph.db", check_same_thread=False)) as connection:
        connection.execute("PRAGMA synchronous=FULL")
        theirs = langgraph_chain(plain_bump).compile(SqliteSaver(connection))
        on_a_loop, blocking, native, native_async = per_step(
            lambda: runner.run(ours),
            lambda: runner.run_sync(ours_sync),
            lambda: theirs.invoke({"value": 0}, {**LIMIT, "configurable": {"thread_id": str(next(threads))}}),
            with_async_saver,
        )
    table.row("a step recorded in SQLite, blocking run", blocking, native, "SqliteSaver", faster(3))
    table.row("a step recorded in SQLite, async run", on_a_loop, native_async, "AsyncSqliteSaver", faster(3))
    table.row("a step recorded in SQLite, async run", on_a_loop, native, "SqliteSaver", faster(3))


class Growing(BaseModel):
    size: int
    items: Annotated[list[int], MergeRule.APPEND] = []


@tool
async def echo(number: int) -> int:
    """Give a number back."""
    return number


async def add_item(state):
    return {"items": [len(state.items)]}


def loop(node):
    flow = Flow("loop", Growing).node("add", node).edge(START, "add")
    return flow.route("add", lambda s: "add" if len(s.items) < s.size else END, targets=["add", END], max_loops=10**4)


def peak_bytes(work):
    tracemalloc.start()
    asyncio.run(work())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(table):
    call = Call(echo, lambda value: {"number": 1}, "items")
    mapped = Flow("map", Growing).node(
        "all", Map(Call(echo, lambda n: {"number": n}), lambda s: range(s.size), "items")
    )
    plain, recorded = FlowRunner(max_steps=10**4), FlowRunner(max_steps=10**4, store=":memory:")
    for name, runner, flow in [
        ("steps that grow a list", plain, loop(add_item)),
        ("sync steps that grow a list", plain, loop(lambda state: {"items": [1]})),
        ("tool calls that grow a list", plain, loop(call)),
        ("recorded steps that grow a list", recorded, loop(add_item)),
        ("Map items", plain, mapped.edge(START, "all")),
    ]:
        large, small = (lambda s=size, r=runner, f=flow: r.run(f, {"size": s}) for size in (10_000, 1_000))
        many, few = medians(large, small, rounds=3)
        table.row(f"each of 10,000 {name}", many / 10_000, few / 1_000, "of 1,000", at_most(1.5))
        if name in ("steps that grow a list", "Map items"):
            many, few = peak_bytes(large) / 10_000, peak_bytes(small) / 1_000
            table.row("memory for each", many, few, "of 1,000", at_most(1.5), lambda size: f"{size:.0f} B")


@tool(confirm=True)
def pay(number: int) -> int:
    """Pay."""
    return number


def approvals(table):
    flow = Flow("pay", Growing).node("all", Map(Call(pay, lambda n: {"number": n}), lambda s: range(s.size), "items"))
    flow.edge(START, "all")

    def approver(size):
        runner = FlowRunner()
        results = [runner.run_sync(flow, {"size": size})]
        return lambda: results.append(runner.resume_sync(flow, results.pop().checkpoint, ApprovalDecision.approve()))

    many, few = medians(approver(200), approver(20), rounds=9)
    table.row("one approval in a Map of 200", many, few, "in a Map of 20", at_most(3))


if __name__ == "__main__":
    with Table("Flows") as table, tempfile.TemporaryDirectory() as folder:
        os.environ["TOOLHAFT_HOME"] = folder
        chains(table)
        checkpointed(table)
        recording(table, Path(folder))
        growth(table)
        approvals(table)

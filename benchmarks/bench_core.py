"""The executor beside toolregistry, the cost of each of its steps, and import time beside pydantic's."""

import asyncio
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import toolregistry
from harness import Table, at_most, faster, medians

from toolhaft import ApprovalDecision, Batch, CallbackApproval, Depends, Executor, Hidden, RunLimits, ToolContext, tool

ARGUMENTS = {"a": 1, "b": 2}
IMPORT_OURS = "from toolhaft import tool\n@tool\ndef add(a: int, b: int) -> int:\n  'Add.'\nadd.spec.schema"
IMPORT_PYDANTIC = "from pydantic import BaseModel\nclass Add(BaseModel):\n  a: int\n  b: int"


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def add_async(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def session():
    yield None


async def with_context(a: int, b: int, ctx: ToolContext) -> int:
    return a + b


async def with_hidden(a: int, b: Annotated[int, Hidden(lambda ctx: 2)]) -> int:
    return a + b


async def with_dependency(a: int, b: int, db: Annotated[None, Depends(session)]) -> int:
    return a + b


async def add_many(items):
    return [item["a"] + item["b"] for item in items]


async def approve(request):
    return ApprovalDecision.approve()


def beside_toolregistry(table: Table) -> None:
    executor, peer = Executor(), toolregistry.ToolRegistry()
    peer.register(add)
    peer.register(add_async)
    for work, ours, theirs in (
        ("async tool by `run`", partial(executor.run, tool(add_async).spec), partial(peer.ainvoke, "add_async")),
        ("sync tool by `run_sync`", partial(executor.run_sync, tool(add).spec), partial(peer.invoke, "add")),
    ):
        ours, theirs = partial(ours, ARGUMENTS), partial(theirs, ARGUMENTS)
        mine, its = (asyncio.run(each) if asyncio.iscoroutine(each) else each for each in (ours(), theirs()))
        assert mine.text == str(its.result) == "3"
        table.row(work, *medians(ours, theirs, calls=2000), "toolregistry", faster(5))


def each_step(table: Table, folder: Path) -> None:
    plain, port = Executor(), CallbackApproval(approve)
    steps = {
        "no step": (plain, tool(add_async)),
        "context": (plain, tool(with_context)),
        "hidden argument": (plain, tool(with_hidden)),
        "dependency": (plain, tool(with_dependency)),
        "guard": (plain, tool(add_async, guards=[lambda args: True])),
        "result guard": (plain, tool(add_async, after=[lambda value: value])),
        "run limit": (Executor(limits=RunLimits(max_calls=10)), tool(add_async)),
        "listener": (Executor(listeners=[id]), tool(add_async)),
        "retry, unused": (plain, tool(add_async, retry=3)),
        "fallback, unused": (plain, tool(add_async, fallback=tool(add))),
        "cache hit": (plain, tool(add_async, cache=True)),
        "batch of one": (plain, tool(add_async, batch=Batch(add_many, max_size=1))),
        "timeout": (plain, tool(add_async, timeout=10)),
        "sync tool on a thread": (plain, tool(add)),
        "sync tool with a timeout": (plain, tool(add, timeout=10)),
        "confirm rule that says no": (
            Executor(store=folder / "unused.db"),
            tool(add_async, confirm=lambda args: False),
        ),
        "approval by callback": (Executor(port), tool(add_async, confirm=True)),
        "approval recorded in SQLite": (Executor(port, store=folder / "store.db"), tool(add_async, confirm=True)),
    }
    for name, (executor, function) in steps.items():
        call = partial(executor.run, function.spec, {"a": 1} if name == "hidden argument" else ARGUMENTS)
        assert asyncio.run(call()).text == "3"
        table.row(f"a call with: {name}", *medians(call, calls=100 if "approval" in name else 1000, rounds=5))


def import_time(table: Table) -> None:
    starts = (
        partial(subprocess.run, [sys.executable, "-c", code], check=True) for code in (IMPORT_OURS, IMPORT_PYDANTIC)
    )
    table.row("start, import and define one tool", *medians(*starts, rounds=15), "pydantic, one model", at_most(1.3))


if __name__ == "__main__":
    with Table("Executor") as table, tempfile.TemporaryDirectory() as folder:
        beside_toolregistry(table)
        import_time(table)
        each_step(table, Path(folder))

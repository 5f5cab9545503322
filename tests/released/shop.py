"""The program behind the folders beside it, which release 0.1.0 (commit 667ab9c) wrote by running it in each of them.

Its argument is a new SQLite file or the URL of an empty PostgreSQL database. Never write them with a later release.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from toolhaft import ApprovalDecision, Ask, AuditTrail, Executor, Hidden, StoreApproval, ToolContext, tool
from toolhaft.flow import START, Call, Flow, FlowError, FlowRunner, Map, MergeRule

CENTURY = 100 * 365 * 86_400
YES = ApprovalDecision.approve(reviewer="lead")
ran, outages = [], []


@tool(confirm=lambda args: Ask(expires_in=CENTURY))
def refund(order: str, amount: int, account: Annotated[str, Hidden()] = "none") -> str:
    """Refund an order."""
    if "--die" in sys.argv:
        os._exit(0)
    ran.append(order)
    return f"{amount} on {order} for {account}"


@tool
def look_up(order: str) -> str:
    """Look an order up."""
    return "shipped"


def context(name, account="acct-7"):
    ids = {"run_id": "run", "thread_id": "chat", "call_id": name, "place": ("message", 0)}
    return ToolContext(tenant="acme", user="zoë", configurable={"account": account}, **ids)


def call(executor, name):
    return executor.run_sync(refund, {"order": name, "amount": 250}, context(name))


class Return(BaseModel):
    refunds: Annotated[list[str], MergeRule.APPEND] = []
    closed: bool = False


def close(state):
    if outages:
        raise outages.pop()
    return {"closed": True}


each = Map(Call(refund, lambda order: {"order": order, "amount": 5}), lambda state: ["lamp", "kettle"], "refunds")
flow = Flow("return", Return).node("refund", each).node("close", close).edge(START, "refund").edge("refund", "close")


def write(url):
    executor = Executor(StoreApproval(url), listeners=[AuditTrail("audit.jsonl")])
    store = executor.store
    executor.run_sync(look_up, {"order": "done"}, context("look"))
    ids = {name: call(executor, name).request.id for name in ("pending", "approved", "done", "unknown")}
    for name in ("approved", "done", "unknown"):
        store.decide(ids[name], YES)
    call(executor, "done")
    subprocess.run([sys.executable, __file__, url, "--die"], check=True)

    runner, acme = FlowRunner(store=url), ToolContext(tenant="acme", user="zoë")
    half_done = {
        name: runner.resume_sync(flow, runner.run_sync(flow, None, acme, run_id=name).checkpoint, YES).checkpoint
        for name in ("paused", "failed")
    }
    outages.append(OSError("down"))
    with suppress(FlowError):
        runner.resume_sync(flow, half_done["failed"], YES)

    kept = {
        "ids": ids,
        "checkpoint": half_done["paused"],
        "key": store.key.hex(),
        "store_id": store.id,
        "signature": store.sign(b"a link"),
        "feed": [[entry.position, entry.type, entry.request.id] for entry in store.feed()],
    }
    Path("kept.json").write_text(json.dumps(kept) + "\n")
    Path("store.sql").write_text("\n".join(dump(url)) + "\n")


def dump(url):
    if not url.startswith("postgresql:"):
        return sqlite3.connect(url).iterdump()
    lines = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True).splitlines()
    # The comments and settings depend on the server's version.
    return [line for line in lines if line and not line.startswith(("--", "\\", "SET ", "SELECT "))]


if __name__ == "__main__":
    if "--die" in sys.argv:
        call(Executor(StoreApproval(sys.argv[1])), "unknown")
    else:
        write(sys.argv[1])

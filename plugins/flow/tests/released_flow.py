"""The flow of the files in released/, which version 0.1.0 wrote by running this file in that folder."""

import json
import sqlite3
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated

from pydantic import BaseModel

from toolhaft import ApprovalDecision, Ask, Executor, ToolContext, tool
from toolhaft.flow import START, Call, Flow, FlowError, FlowRunner, Map, MergeRule

CENTURY = 100 * 365 * 86_400
ran, outages = [], []


class Order(BaseModel):
    paid: Annotated[list[int], MergeRule.APPEND] = []
    shipped: bool = False


@tool(confirm=lambda args: Ask(expires_in=CENTURY))
def pay(amount: int) -> int:
    """Pay."""
    ran.append(amount)
    return amount


def ship(order):
    if outages:
        raise outages.pop()
    return {"shipped": True}


flow = Flow("order", Order).node("pay", Map(Call(pay, lambda n: {"amount": n}), lambda order: [1, 2], "paid"))
flow.node("ship", ship).edge(START, "pay").edge("pay", "ship")

if __name__ == "__main__":
    path, yes, acme = Path(mkdtemp(), "store.db"), ApprovalDecision.approve(), ToolContext(tenant="acme", user="ann")
    plain, recording = FlowRunner(Executor(store=path)), FlowRunner(store=path)

    def half_paid(runner, run_id):
        return runner.resume_sync(flow, runner.run_sync(flow, None, acme, run_id=run_id).checkpoint, yes).checkpoint

    checkpoints = {name: half_paid(plain, name) for name in ("paused", "used")}
    checkpoints |= {name: half_paid(recording, name) for name in ("recorded", "failed")}
    plain.resume_sync(flow, checkpoints["used"], yes)
    outages.append(OSError("down"))
    with suppress(FlowError):
        recording.resume_sync(flow, checkpoints["failed"], yes)
    Path("checkpoints.json").write_text(json.dumps(checkpoints, indent=2) + "\n")
    Path("store.sql").write_text("\n".join(sqlite3.connect(path).iterdump()) + "\n")

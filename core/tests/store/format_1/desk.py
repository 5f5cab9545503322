"""The tool and the callers of store.sql, which release 0.1.0 wrote by running this file with a path."""

import sqlite3
import sys
from typing import Annotated

from toolhaft import ApprovalDecision, Executor, Hidden, StoreApproval, ToolContext, tool

DECISIONS = {
    "pending": None,
    "approved": ApprovalDecision.approve(reviewer="lead"),
    "edited": ApprovalDecision.approve({"order": "edited", "amount": 100}, "lead"),
    "denied": ApprovalDecision.deny("Too late.", "lead"),
    "done": ApprovalDecision.approve(reviewer="lead"),
}


@tool(confirm=True)
def refund(order: str, amount: float, account: Annotated[str, Hidden()]) -> str:
    """Refund an order."""
    return f"{amount:g} on {order} for {account}"


def call(executor, name):
    ids = {"run_id": "run", "thread_id": "chat", "call_id": name, "place": ("message", 0)}
    ctx = ToolContext(tenant="acme", user="ann", configurable={"account": "acct-7"}, **ids)
    return executor.run_sync(refund, {"order": name, "amount": 250}, ctx)


if __name__ == "__main__":
    executor = Executor(StoreApproval(sys.argv[1], expires_in=100 * 365 * 86400))
    for name, decision in DECISIONS.items():
        request = call(executor, name).request
        if decision:
            executor.store.decide(request.id, decision)
    call(executor, "done")
    executor.store.records.put("notes", {"first": "kept"})
    print(*sqlite3.connect(sys.argv[1]).iterdump(), sep="\n")

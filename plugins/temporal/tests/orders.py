"""The flow that worker processes serve in these tests. Each step leaves a line in the file that the state names."""

import os
import time
from pathlib import Path

from pydantic import BaseModel

from toolhaft import ToolContext, tool
from toolhaft.flow import END, START, Call, Flow


class Order(BaseModel):
    log: str
    hang_in: str = ""
    receipt: str = ""


def step(name, log, hang_in):
    """The first worker to reach the step `hang_in` stays in it until it is killed."""
    is_first = name not in Path(log).read_text()
    with open(log, "a") as file:
        file.write(f"{name} {os.getpid()}\n")
    if name == hang_in and is_first:
        time.sleep(600)


@tool(confirm=True)
def refund(log: str, hang_in: str, ctx: ToolContext) -> str:
    """Refund the order."""
    step("refund", log, hang_in)
    return f"refunded {ctx.tenant}/{ctx.user}"


flow = Flow("orders", Order).edge(START, "check").edge("check", "pay").edge("pay", END)
flow.node("check", lambda order: step("check", order.log, order.hang_in))
flow.node("pay", Call(refund, args=lambda order: {"log": order.log, "hang_in": order.hang_in}, into="receipt"))

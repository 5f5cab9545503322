"""A refund that pauses for approval, and is finished by another process.

python refunds.py start checkpoint.json
python refunds.py approve checkpoint.json
"""

import sys
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from toolhaft import ApprovalDecision, tool
from toolhaft.flow import END, START, Call, Flow, FlowRunner, Map, MergeRule

PRICES = {"kettle": 80, "toaster": 45, "mug": 9}


class Claim(BaseModel):
    order_id: str = "A1"
    items: list[str] = ["kettle", "toaster"]
    prices: list[int] = []
    notes: Annotated[list[str], MergeRule.APPEND] = []
    receipt: str | None = None


@tool(confirm=lambda args: args.amount > 100)
def refund(order_id: str, amount: int) -> str:
    """Send money back to the card that paid for an order."""
    return f"refunded {amount} on {order_id}"


def check_customer(claim: Claim) -> dict:
    return {"notes": [f"{claim.order_id} is within its return period"]}


def total(claim: Claim) -> dict:
    return {"notes": [f"the items come to {sum(claim.prices)}"]}


flow = Flow("refunds", Claim)
flow.node("check_customer", check_customer)
flow.node("price", Map(lambda item: PRICES[item], over="items", into="prices"))
flow.node("total", total)
flow.node("decide", lambda claim: None)
flow.node("pay", Call(refund, args=lambda c: {"order_id": c.order_id, "amount": sum(c.prices)}, into="receipt"))
flow.edge(START, ["check_customer", "price"])
flow.edge("price", "total")
flow.edge(["check_customer", "total"], "decide")
flow.route("decide", lambda claim: "pay" if claim.prices else END, targets=["pay", END])
flow.edge("pay", END)

if __name__ == "__main__":
    command, saved = sys.argv[1], Path(sys.argv[2])
    if command == "start":
        result = FlowRunner().run_sync(flow)
        saved.write_text(result.checkpoint)
        print(result.status, [(request.tool, request.arguments) for request in result.pending])
    else:
        result = FlowRunner().resume_sync(flow, saved.read_bytes(), ApprovalDecision.approve())
        print(result.status, result.state.receipt)

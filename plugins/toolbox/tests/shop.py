"""A shop of 500 orders, three of them damaged. Refunds go to the file that SHOP_LEDGER names."""

import os
from pathlib import Path

from toolhaft import ToolRegistry, tool
from toolhaft.toolbox import toolbox

POLICY = Path(__file__).with_name("policy.yaml")
DAMAGED = {7: 150, 230: 20, 499: 300}
SCRIPT = """
damaged, page = [], 1
while orders := await list_orders(page=page):
    damaged += [order for order in orders if order["damaged"]]
    page += 1
[await refund(order_id=order["id"], amount=order["total"]) for order in damaged]
"""


@tool(metadata={"read_only": True})
def list_orders(page: int) -> list[dict]:
    """List orders, a hundred to a page."""
    numbers = range(500)[(page - 1) * 100 : page * 100]
    return [{"id": number, "total": DAMAGED.get(number, 10), "damaged": number in DAMAGED} for number in numbers]


@tool
def refund(order_id: int, amount: float) -> str:
    """Refund an order."""
    with open(os.environ["SHOP_LEDGER"], "a") as ledger:
        print(order_id, file=ledger)
    return f"refunded {order_id}"


@tool
def delete_orders() -> None:
    """Delete all orders."""
    raise AssertionError("the policy denies this tool")


registry = toolbox(ToolRegistry([list_orders, refund, delete_orders]), code=True)

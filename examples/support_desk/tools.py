"""A support desk's tools. The orders are made up, and live in memory."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from toolhaft import Ask, ToolError, tool


@dataclass
class Order:
    item: str
    customer: str
    paid: Decimal
    refunded: Decimal = Decimal(0)


ORDERS = {
    "A1001": Order("Espresso machine", "ann@example.org", Decimal("249.00")),
    "A1002": Order("Milk jug", "bob@example.org", Decimal("18.50")),
}
NEEDS_APPROVAL_ABOVE = 100


@tool
def look_up_order(order_id: str) -> Order:
    """Find what was bought, what was paid and what has been refunded.

    Args:
        order_id: As on the receipt, such as A1001.
    """
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


@tool
def give_voucher(order_id: str, amount: Annotated[int, Field(gt=0)]) -> str:
    """Send the customer a voucher, as an apology."""
    return f"A voucher for {amount} is on its way to {look_up_order(order_id).customer}."


def large_order(args) -> Ask | bool:
    # Judged by the order, so that a model cannot avoid the question by refunding in small parts.
    order = ORDERS.get(args.order_id)
    return order is not None and order.paid > NEEDS_APPROVAL_ABOVE and Ask(f"{order.item}, bought for {order.paid}")


@tool(confirm=large_order, inline=True)
def refund(order_id: str, amount: Annotated[Decimal, Field(gt=0)], reason: str) -> str:
    """Refund all or part of an order.

    Args:
        order_id: As on the receipt.
        amount: How much to pay back.
        reason: Why, in the customer's words.
    """
    order = look_up_order(order_id)
    if amount > (left := order.paid - order.refunded):
        raise ToolError(f"Only {left} is left to refund.")
    order.refunded += amount
    return f"Refunded {amount} on {order_id}."

"""The tools, which know nothing of any framework and hold no rules."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from toolhaft import Depends, ToolContext, ToolError, ToolRegistry, tool


def in_folder(name: str) -> Path:
    return Path(os.environ["SUPPORT_FOLDER"], name)


def session(ctx: ToolContext) -> Iterator[sqlite3.Connection]:
    """The calling shop's database, in a transaction that lasts for one call."""
    with closing(sqlite3.connect(in_folder(f"{ctx.tenant}.db"))) as connection, connection:
        connection.row_factory = sqlite3.Row
        yield connection


Session = Annotated[sqlite3.Connection, Depends(session)]


@tool
def my_orders(ctx: ToolContext, db: Session) -> list[dict[str, Any]]:
    """List the customer's orders."""
    rows = db.execute("SELECT id, total, refunded, note FROM orders WHERE customer = ?", (ctx.user,))
    return [dict(row) for row in rows]


@tool
def refund(order_id: str, amount: int, ctx: ToolContext, db: Session) -> str:
    """Refund part or all of an order."""
    changed = db.execute(
        "UPDATE orders SET refunded = refunded + ?1 "
        "WHERE id = ?2 AND customer = ?3 AND ?1 BETWEEN 1 AND total - refunded",
        (amount, order_id, ctx.user),
    )
    if not changed.rowcount:
        raise ToolError(f"Order {order_id} does not have {amount} left to refund.")
    return f"Refunded {amount} on order {order_id}."


registry = ToolRegistry([my_orders, refund])

"""Tools, and short ways to put a policy over them."""

from decimal import Decimal

from toolhaft import Executor, ToolContext, tool
from toolhaft.policy import load_policy

ANN = ToolContext(tenant="acme", user="ann", roles=["support"], thread_id="chat-1")


@tool
def get_order(order_id: str) -> dict:
    """Look an order up."""
    return {"id": order_id}


@tool
def refund(order_id: str, amount: float, note: str | None = None) -> str:
    """Refund an order."""
    return "refunded"


@tool
def pay(amount: Decimal | None = None, quantity: int = 1) -> str:
    """Pay an exact amount."""
    return "paid"


@tool(metadata={"source": "openapi", "method": "DELETE", "path": "/orders/{id}", "tags": ["orders"]})
def delete_order(order_id: str) -> str:
    """Delete an order."""
    return "deleted"


TOOLS = [get_order, refund, pay, delete_order]


def policy_of(default="allow", **sections):
    return load_policy({"version": 1, "default": default, **sections})


def executor_of(default="allow", port=None, store=None, listeners=(), **sections):
    return Executor(port, store=store, listeners=listeners, policies=[policy_of(default, **sections)])


def rule(then, when=None, tools="*", id=None, **more):
    return {"id": id or then, "tools": tools, "then": then, **({"when": when} if when else {}), **more}


def kind(result):
    return result.error.kind if result.error else "ok"

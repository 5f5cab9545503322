"""The tools whose calls are reviewed in these tests."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from toolhaft import Ask, Executor, StoreApproval, ToolContext, ToolError, tool


class Line(BaseModel):
    sku: str
    quantity: int = Field(ge=1)


@tool(confirm=lambda args: Ask(f"Refund {args.amount:g} EUR on order {args.order_id}"))
def refund(
    order_id: str,
    amount: Annotated[float, Field(gt=0, le=1000, description="In euros.")],
    method: Literal["card", "voucher"] = "card",
    lines: Annotated[list[Line], Field(description="What came back.")] = (),
    note: Annotated[str | None, Field(description="The customer reads this.")] = None,
) -> str:
    """Refund an order to the customer. This cannot be undone."""
    if order_id == "gone":
        raise ToolError("That order no longer exists.")
    return f"Refunded {amount:g} on {order_id}."


@tool(confirm=True)
def send_email(to: str, body: str, ticket: int = 0, extra: Any = None) -> str:
    """Send an email from the support address."""
    return "Sent."


def ask(store, function=refund, *, tenant="acme", user="u1", expires_in=3 * 86400, **arguments):
    """Make a call that waits for a decision, and give its request."""
    defaults = (
        {"order_id": "A1", "amount": 250, "lines": []} if function is refund else {"to": "a@example.com", "body": "Hi"}
    )
    executor = Executor(StoreApproval(store, pause=False, expires_in=expires_in))
    return executor.run_sync(function, defaults | arguments, ToolContext(tenant=tenant, user=user)).request


def resume(store, request):
    return Executor(StoreApproval(store)).resume_sync([refund, send_email], request.id)

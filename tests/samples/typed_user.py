"""A user's program. Each ignore comment marks a mistake that a type checker must find, or it reports the comment."""

# pyright: reportUnnecessaryTypeIgnoreComment=error
from typing import assert_type

from toolhaft import ApprovalDecision, CallbackApproval, Executor, ToolRegistry, ToolResult, ToolSpec, tool
from toolhaft.integrations.langgraph import LangGraphApproval
from toolhaft.testing import ScriptedModel


@tool(confirm=True, timeout=10)
def refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    return f"{order_id} {amount}"


@tool
async def look_up(order_id: str) -> int:
    """Look up an order."""
    return len(order_id)


async def main() -> None:
    executor = Executor(approval=CallbackApproval(lambda request: ApprovalDecision.approve()))
    assert_type(refund("A1", 1.5), str)
    assert_type(await look_up("A1"), int)
    assert_type(refund.spec, ToolSpec)
    assert_type(await executor.run(ToolRegistry([refund, look_up])["refund"], {}), ToolResult)
    assert_type(Executor(LangGraphApproval()), Executor)
    assert_type(ScriptedModel(["Hello."]).url, str)

    refund("A1", "a lot")  # type: ignore
    tool(timeout="soon")  # type: ignore
    Executor(approval=True)  # type: ignore
    ScriptedModel(5)  # type: ignore
    LangGraphApproval().nonesuch()  # type: ignore

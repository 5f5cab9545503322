import asyncio

import pytest

from toolhaft import ApprovalDecision, Executor, Retry, StoreApproval, tool


@tool(confirm=True)
def refund(amount: int) -> str:
    """Refund."""
    return f"refunded {amount}"


@tool
def divide(by: int) -> float:
    """Divide."""
    return 1 / by


@pytest.mark.parametrize("attempt", [1, 2])
def test_the_store_is_the_default_one_and_starts_empty(toolhaft_store, attempt):
    assert toolhaft_store.pending() == []
    Executor(StoreApproval()).run_sync(refund, {"amount": attempt})
    assert [request.arguments for request in toolhaft_store.pending()] == [{"amount": attempt}]


def test_the_approver_records_and_follows_its_queue(toolhaft_approver):
    toolhaft_approver.will(ApprovalDecision.deny("no"))
    executor = Executor(toolhaft_approver)
    assert [executor.run_sync(refund, {"amount": amount}).ok for amount in (1, 2)] == [False, True]
    assert [request.arguments["amount"] for request in toolhaft_approver.requests] == [1, 2]


def test_retries_are_instant(toolhaft_instant_retries):
    events = []
    run = Executor(listeners=[events.append]).run(divide.spec.replace(retry=Retry(3, delay=20)), {"by": 0})
    asyncio.run(run)
    assert [event.data["delay"] for event in events if event.type == "call.retry"] == [0, 0]


def test_an_exception_is_raised_again(toolhaft_reraise):
    with pytest.raises(ZeroDivisionError):
        Executor().run_sync(divide, {"by": 0})


def test_an_exception_is_hidden_without_the_fixture():
    assert Executor().run_sync(divide, {"by": 0}).error.kind == "tool_error"

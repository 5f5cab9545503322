import asyncio

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext, tool


@tool(confirm=lambda args: args.amount > 100)
def refund(amount: int) -> int:
    """Refund an amount."""
    return amount


def test_unasked_spares_only_a_call_that_needs_no_approval_its_look_in_the_store(monkeypatch):
    executor, looks = Executor(StoreApproval()), []

    def run(amount, unasked=True):
        return asyncio.run(executor.run(refund, {"amount": amount}, ToolContext(run_id="r1"), unasked=unasked))

    request = run(500).request
    executor.store.decide(request.id, ApprovalDecision.approve(reviewer="m1"))
    assert (run(500).value, run(500).error.kind) == (500, "pending")

    monkeypatch.setattr(executor.store.ledger, "find", looks.append)
    assert (run(5).value, len(looks)) == (5, 0)
    assert (run(5, unasked=False).value, len(looks)) == (5, 1)

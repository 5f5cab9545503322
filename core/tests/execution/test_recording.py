import asyncio
import threading

from toolhaft import ApprovalDecision, Executor, StoreApproval, StoreError, tool
from toolhaft.execution import claim


async def test_a_store_that_hangs_gets_the_result_later_and_does_not_hold_the_caller(monkeypatch):
    @tool(confirm=True)
    def pay() -> str:
        return "paid"

    executor = Executor(StoreApproval())
    store, request = executor.store, (await executor.run(pay, {})).request
    store.decide(request.id, ApprovalDecision.approve())
    finish, tries, is_back, recorded = type(store.ledger).finish, [], threading.Event(), threading.Event()

    def hanging(*args):
        tries.append(args)
        if len(tries) == 1:
            raise StoreError("timed out")
        is_back.wait(30)
        finished = finish(*args)
        recorded.set()
        return finished

    monkeypatch.setattr(type(store.ledger), "finish", hanging)
    monkeypatch.setattr(claim, "_SLOW_FAILURE_SECONDS", -1)
    assert (await executor.resume([pay], request.id)).value == "paid"
    assert not recorded.is_set()
    is_back.set()
    assert await asyncio.to_thread(recorded.wait, 30)
    assert store.get(request.id).status == "done"

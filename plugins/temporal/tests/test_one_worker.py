import asyncio
from contextlib import asynccontextmanager, contextmanager
from uuid import uuid4

import pytest
from pydantic import BaseModel
from temporalio.client import Client

from toolhaft import ApprovalDecision, CallbackApproval, Executor, FlowError, StoreError, ToolContext, tool
from toolhaft.flow import START, Flow
from toolhaft.integrations.temporal import compile_flow, flow_worker


class Order(BaseModel):
    receipt: str = ""


def one_node(action, **options):
    return Flow("order", Order).node("pay", action, **options).edge(START, "pay")


@asynccontextmanager
async def started(address, flow, executor=None, served=None):
    client, queue = await Client.connect(address), uuid4().hex
    compiled = compile_flow(flow, executor=executor, poll_interval=0.1, heartbeat_timeout=2)
    async with asyncio.timeout(60), flow_worker(client, [served or compiled], task_queue=queue):
        yield await compiled.start(client, {}, ToolContext(tenant="acme"), task_queue=queue)


def test_a_store_outage_in_the_middle_of_a_node_only_delays_it(address, tmp_path, monkeypatch):
    executor = Executor(CallbackApproval(lambda request: ApprovalDecision.approve()), store=tmp_path / "store.db")
    starts, paid = [], []

    @tool(confirm=True)
    def pay(amount: int) -> str:
        paid.append(amount)
        return f"paid {amount}"

    def down(*_):
        raise StoreError("it is down")

    @contextmanager
    def outage():
        with monkeypatch.context() as patch:
            if len(starts) == 1:
                for method in ("query", "transaction", "write"):
                    patch.setattr(executor.store.database, method, down)
            yield

    async def node(order, ctx):
        starts.append(await ctx.call(pay, {"amount": 1}))
        with outage():
            return {"receipt": (await ctx.call(pay, {"amount": 2})).text}

    async def scenario():
        async with started(address, one_node(node), executor) as handle:
            return await handle.result()

    assert asyncio.run(scenario()).state.receipt == "paid 2"
    assert (len(starts), paid) == (2, [1, 2])


@pytest.mark.parametrize(
    ("action", "last", "data"),
    [
        (lambda order: None, "flow.finished", {"status": "done"}),
        (lambda order: 1 / 0, "flow.failed", {"error": "FlowError", "node": "pay"}),
    ],
)
def test_listeners_hear_of_the_run_as_a_whole(address, action, last, data):
    events = []

    async def scenario():
        async with started(address, one_node(action, pause=True), Executor(listeners=[events.append])) as handle:
            await asyncio.gather(handle.resume(ApprovalDecision.approve()), return_exceptions=True)

    asyncio.run(scenario())
    whole = [event for event in events if event.type.startswith("flow.")]
    assert [event.type for event in whole] == ["flow.started", "flow.paused", "flow.resumed", last]
    assert whole[-1].data.items() >= data.items() and {event.tenant for event in whole} == {"acme"}
    assert {event.parent_id for event in events if event.type == "node.started"} == {whole[0].id}


def test_a_worker_with_another_version_of_the_flow_refuses_the_run_and_says_why(address):
    async def scenario():
        changed = compile_flow(one_node(lambda order: None, pause=True))
        async with started(address, one_node(lambda order: None), served=changed) as handle:
            await handle.wait()

    with pytest.raises(FlowError, match=r"refused.*'order' has changed"):
        asyncio.run(scenario())

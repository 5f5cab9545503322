import asyncio
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated, Any
from uuid import uuid4

import pytest
from pydantic import BaseModel
from temporalio.client import Client

from toolhaft import ApprovalDecision, CallbackApproval, Executor, FlowError, StoreError, ToolContext, open_store, tool
from toolhaft.flow import START, Flow, MergeRule
from toolhaft.integrations.temporal import compile_flow, flow_worker, parcels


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


class Papers(BaseModel):
    text: str = ""
    sizes: Annotated[list[int], MergeRule.APPEND] = []
    thing: Any = None


def run_papers(address, flow, executor=None):
    async def scenario():
        async with started(address, flow, executor) as handle:
            result = await handle.wait()
            if result.pending:
                executor.store.prune(0)
                result = await handle.resume(ApprovalDecision.approve())
            return result

    return asyncio.run(scenario())


@pytest.mark.parametrize(
    ("text", "branches"),
    [("x" * 2_500_000, 1), ("語" * 300_000, 1), ("x" * 300_000, 20)],
    ids=["big", "Japanese", "wide"],
)
def test_a_large_state_travels_through_the_store_and_outlasts_a_pause(address, tmp_path, text, branches):
    fetches, names, store = [], [f"read{number}" for number in range(branches)], open_store(tmp_path / "store.db")
    flow = Flow("papers", Papers).node("fetch", lambda state: fetches.append(1) or {"text": text})
    for name in names:
        flow.node(name, lambda state: {"sizes": [len(state.text)]})
    flow.node("file", lambda state: None, pause=True).edge(START, "fetch").edge("fetch", names).edge(names, "file")
    result = run_papers(address, flow, Executor(store=store))
    assert (result.status, result.state.sizes, fetches) == ("done", [len(text)] * branches, [1])
    assert result.state.text == text
    assert store.database.query("SELECT COUNT(*) FROM toolhaft_records WHERE LENGTH(value) > 200000", ()) == [(1,)]


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda: {"text": "x" * 200_000}, r"'fetch'.*'text' is 200,002 bytes"),
        (lambda: {"thing": object()}, r"'fetch'.*'thing' cannot be saved"),
        (lambda: {}["x" * 3_000_000], r"'fetch'.*KeyError"),
    ],
)
def test_what_cannot_be_sent_fails_the_run_once(address, monkeypatch, write, expected):
    monkeypatch.setattr(parcels, "MAX_FIELD_BYTES", 100_000)
    fetches = []
    flow = Flow("papers", Papers).node("fetch", lambda state: fetches.append(1) or write()).edge(START, "fetch")
    with pytest.raises(FlowError, match=expected):
        run_papers(address, flow)
    assert fetches == [1]


async def _start_for_two_tenants(address, run_id):
    client, queue = await Client.connect(address), uuid4().hex
    compiled = compile_flow(one_node(lambda order: None, pause=True))
    async with asyncio.timeout(60), flow_worker(client, [compiled], task_queue=queue):
        for tenant in ("acme", "rival"):
            state = {"receipt": tenant * 600_000}
            await compiled.start(client, state, ToolContext(tenant=tenant), run_id=run_id, task_queue=queue)
        return [await compiled.handle(client, run_id, tenant=tenant).wait() for tenant in ("acme", "rival")]


def test_a_run_id_belongs_to_its_tenant_and_a_run_may_start_large(address):
    results = asyncio.run(_start_for_two_tenants(address, "ticket-7"))
    assert [(each.run_id, each.pending[0].tenant, len(each.state.receipt)) for each in results] == [
        ("ticket-7", "acme", 2_400_000),
        ("ticket-7", "rival", 3_000_000),
    ]

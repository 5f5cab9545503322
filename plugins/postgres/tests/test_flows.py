import asyncio

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from pydantic import BaseModel

from toolhaft import ApprovalAlreadyDecided, ApprovalDecision, Executor, tool
from toolhaft.flow import END, START, Call, Flow, FlowRunner
from toolhaft.integrations.langgraph import compile_flow, run_compiled
from toolhaft.postgres import PostgresDatabase
from toolhaft.store import Store

YES = ApprovalDecision.approve()


class Order(BaseModel):
    amount: int
    receipt: str = ""


@pytest.fixture
def ran():
    return []


@pytest.fixture
def flow(ran):
    @tool(confirm=True)
    def refund(amount: int) -> str:
        ran.append(amount)
        return f"refunded {amount}"

    flow = Flow("refunds", Order).edge(START, "halve").edge("halve", "pay").edge("pay", END)
    flow.node("halve", lambda order: ran.append("halve") or {"amount": order.amount // 2})
    flow.node("pay", Call(refund, args=lambda order: {"amount": order.amount}, into="receipt"))
    return flow


@pytest.fixture
def new_host(url):
    """Executors that share nothing but the database."""
    stores = []
    yield lambda: stores.append(Store(PostgresDatabase(url))) or Executor(store=stores[-1])
    for store in stores:
        store.close()


def test_a_checkpoint_resumes_once_on_another_host(flow, ran, new_host):
    paused = asyncio.run(FlowRunner(new_host()).run(flow, {"amount": 500}))
    assert asyncio.run(FlowRunner(new_host()).resume(flow, paused.checkpoint, YES)).state.receipt == "refunded 250"
    with pytest.raises(ApprovalAlreadyDecided):
        asyncio.run(FlowRunner(new_host()).resume(flow, paused.checkpoint, YES))
    assert ran == ["halve", 250]


def test_a_compiled_flow_resumes_from_langgraphs_own_checkpointer(flow, ran, url, new_host):
    def run(given):
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
            app = compile_flow(flow, executor=new_host()).compile(saver)
            return asyncio.run(run_compiled(app, given, {"configurable": {"thread_id": "1"}}))

    assert run({"amount": 500}).status == "paused"
    assert run(YES).state.receipt == "refunded 250" and ran == ["halve", 250]

"""Workers must replay the runs that an earlier version began. Version 0.1.0 wrote released_history.json."""

import asyncio
from pathlib import Path

from pydantic import BaseModel
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from toolhaft.flow import START, Flow
from toolhaft.integrations.temporal import compile_flow


class Order(BaseModel):
    text: str = ""


flow = Flow("order", Order).node("read", lambda order: {"text": "read"}).node("pay", lambda order: None, pause=True)
flow.edge(START, "read").edge("read", "pay")


def test_a_history_with_a_pause_replays():
    history = WorkflowHistory.from_json("order-1", Path(__file__).with_name("released_history.json").read_text())
    replayer = Replayer(workflows=[compile_flow(flow).workflow])
    assert asyncio.run(replayer.replay_workflow(history)).replay_failure is None

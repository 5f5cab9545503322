"""One process's part in a run: flow_worker.py FOLDER COMMAND [PLACE TO WAIT AT]."""

import sys
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from toolhaft import ApprovalDecision, CallbackApproval, Executor, ToolhaftError, tool
from toolhaft.flow import START, Flow, FlowRunner, Heartbeat, MergeRule

folder, command, stops = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]


def effect(name):
    with (folder / "effects").open("a") as file:
        print(name, file=file)
    return {"log": [name]}


def reach(place):
    if place in stops:
        print("at", place, flush=True)
        input()


class State(BaseModel):
    log: Annotated[list[str], MergeRule.APPEND] = []


@tool(confirm=True)
def pay() -> str:
    """Pay."""
    effect("pay")
    reach("in-the-tool")
    return "paid"


def checkout(state, ctx):
    result = ctx.call_sync(pay)
    if not result.ok:
        raise RuntimeError(result.error.kind)
    reach("after-the-tool")
    effect("receipt")
    return {"log": [result.value]}


flow = Flow("order", State).node("first", lambda s: effect("first")).node("checkout", checkout)
flow.node("last", lambda s: reach("the-end") or effect("last")).edge(START, "first").edge("first", "checkout").edge(
    "checkout", "last"
)

store = folder / "store.db"
recording = FlowRunner(Executor(CallbackApproval(lambda request: ApprovalDecision.approve())), store=store)
pausing = FlowRunner(Executor(store=store))
try:
    if command == "run":
        result = recording.run_sync(flow, run_id="r")
    elif command == "recover":
        result = recording.recover_sync("r")
    elif command == "pause":
        result = pausing.run_sync(flow)
        (folder / "checkpoint").write_text(result.checkpoint)
    else:
        if command == "take-over":
            Heartbeat.longest_silence = 0.1
        reach("the-line")
        result = pausing.resume_sync(flow, (folder / "checkpoint").read_text(), ApprovalDecision.approve())
    print(result.status, *result.state.log)
except ToolhaftError as error:
    print(type(error).__name__, error)

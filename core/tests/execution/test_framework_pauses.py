import asyncio
import json

import pytest

from toolhaft import (
    AgentRun,
    ApprovalDecision,
    CallbackApproval,
    Executor,
    StoreApproval,
    ToolContext,
    ToolRegistry,
    tool,
    use_context,
)
from toolhaft.approval import question_of, request_id_in
from toolhaft.execution import HeldCall, resolve_calls


@tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    return order_id


@tool
def look_up(order_id: str) -> str:
    """Find an order."""
    return order_id


def test_a_pause_names_its_request_through_json():
    executor = Executor(StoreApproval())
    request = executor.run_sync(refund, {"order_id": "A1"}).request
    payload = json.loads(json.dumps(question_of(request)))
    assert (payload["tool"], payload["arguments"]) == ("refund", {"order_id": "A1"})

    run = AgentRun(registry=ToolRegistry([refund]), prompt="", model="", executor=executor)
    assert asyncio.run(run.paused_on(request_id_in(payload))).request.id == request.id


@pytest.mark.parametrize("payload", [None, "text", {}, {"type": "other", "request_id": "req_1"}])
def test_any_other_pause_names_no_request(payload):
    assert request_id_in(payload) is None


def test_a_pause_on_a_tool_with_no_rule_is_not_passed_unasked():
    port = CallbackApproval(lambda request: ApprovalDecision.deny())
    held = HeldCall(name="look_up", arguments={"order_id": "A1"}, spec=look_up.spec)
    assert [verdict.outcome for verdict in asyncio.run(resolve_calls(port, [held]))] == ["blocked"]


def test_the_hosts_context_overrides_that_of_a_held_call():
    port = CallbackApproval(lambda request: ApprovalDecision.approve())
    ctx = ToolContext(run_id="r", call_id="c", user="framework")
    with use_context(user="host"):
        held = HeldCall(name="refund", arguments={"order_id": "A1"}, ctx=ctx, spec=refund.spec)
        [verdict] = asyncio.run(resolve_calls(port, [held]))
    assert (verdict.request.user, verdict.request.run_id) == ("host", "r")

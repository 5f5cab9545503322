import asyncio

import pytest
from opentelemetry import trace
from pydantic import BaseModel

from toolhaft import (
    AgentRun,
    ApprovalDecision,
    Ask,
    CallbackApproval,
    Event,
    FlowError,
    StoreApproval,
    ToolContext,
    ToolError,
    ToolRegistry,
    run_agent,
    tool,
)
from toolhaft.execution import PauseSignal
from toolhaft.flow import END, START, Call, Flow, FlowRunner
from toolhaft.testing import ScriptedModel, ToolUse

APPROVE = CallbackApproval(lambda request: ApprovalDecision.approve({"card": "private edit"}, "manager"))


@tool(confirm=lambda args: Ask(args.card))
def refund(card: str, ctx: ToolContext) -> str:
    """Refund a card."""
    ctx.progress("private progress", 1, 2)
    return "private result"


def test_a_call_is_a_span_and_a_measurement(telemetry):
    telemetry.executor(APPROVE).run_sync(refund, {"card": "private card"}, ToolContext(call_id="c", thread_id="t"))
    (span,) = telemetry.spans
    assert span.name == "execute_tool refund" and span.status.is_unset
    assert (
        dict(span.attributes).items()
        >= {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "refund",
            "gen_ai.tool.call.id": "c",
            "gen_ai.tool.description": "Refund a card.",
            "gen_ai.conversation.id": "t",
        }.items()
    )
    assert [event.name for event in span.events] == [
        "toolhaft.approval.requested",
        "toolhaft.approval.decided",
        "toolhaft.call.progress",
    ]
    assert span.events[1].attributes["toolhaft.reviewer"] == "manager" and "private" not in span.to_json()
    assert [point.count for point in telemetry.points("gen_ai.execute_tool.duration")] == [1]
    assert [point.value for point in telemetry.points("toolhaft.approval.requests")] == [1]


def test_content_is_recorded_on_request(telemetry):
    telemetry.executor(APPROVE, record_content=True).run_sync(refund, {"card": "private card"})
    attributes = telemetry.spans[0].attributes
    assert attributes["gen_ai.tool.call.arguments"] == '{"card":"private edit"}'
    assert attributes["gen_ai.tool.call.result"].startswith("private result")


def test_a_failure_is_an_error_and_a_wait_is_not(telemetry):
    @tool
    def fail(pause: bool):
        raise PauseSignal if pause else ToolError("private")

    executor = telemetry.executor(StoreApproval())
    executor.run_sync(fail, {"pause": False})
    executor.run_sync(refund, {"card": "1"})
    with pytest.raises(PauseSignal):
        executor.run_sync(fail, {"pause": True})
    assert [span.attributes.get("error.type") for span in telemetry.spans] == ["tool_error", None, None]
    assert [span.status.is_ok for span in telemetry.spans] == [False, True, True]
    assert not trace.get_current_span().is_recording()


def test_parallel_and_nested_calls_keep_their_parents(telemetry):
    @tool(timeout=30)
    def query():
        telemetry.tracer.start_span("SELECT").end()

    @tool
    async def report(ctx: ToolContext):
        await asyncio.gather(ctx.call(query), ctx.call(query))

    with telemetry.tracer.start_as_current_span("request"):
        telemetry.executor().run_sync(report)
    assert telemetry.parents == [
        *[("SELECT", "execute_tool query")] * 2,
        *[("execute_tool query", "execute_tool report")] * 2,
        ("execute_tool report", "request"),
    ]


class Case(BaseModel):
    receipt: str = ""


def one_node(action):
    flow = Flow("case", Case)
    flow.node("pay", action)
    flow.edge(START, "pay")
    flow.edge("pay", END)
    return flow


def test_a_paused_and_resumed_flow_is_two_trees(telemetry):
    flow, runner = (
        one_node(Call(refund, args=lambda s: {"card": "1"}, into="receipt")),
        FlowRunner(telemetry.executor()),
    )
    paused = asyncio.run(runner.run(flow, {}))
    asyncio.run(runner.resume(flow, paused.checkpoint, ApprovalDecision.approve()))
    assert telemetry.parents == [("execute_tool refund", "node pay")] * 2 + [("node pay", "invoke_workflow case")] * 2
    assert [span.attributes["toolhaft.status"] for span in telemetry.spans if not span.parent] == ["paused", "done"]
    assert [point.count for point in telemetry.points("gen_ai.invoke_workflow.duration")] == [2]


def test_a_failed_node_fails_its_flow(telemetry):
    with pytest.raises(FlowError):
        asyncio.run(FlowRunner(telemetry.executor()).run(one_node(lambda state: 1 / 0), {}))
    assert [span.attributes["error.type"] for span in telemetry.spans] == ["ZeroDivisionError", "FlowError"]


def test_a_flow_that_opens_and_closes_on_different_workers_is_one_span(telemetry):
    first, second = telemetry.executor(), telemetry.executor()
    first.emit(Event(type="flow.started", name="case", id="r", data={"detached": True}))
    assert not trace.get_current_span().is_recording()
    second.emit(Event(type="flow.paused", name="case", id="r", data={"detached": True, "duration": 600}))
    (span,) = telemetry.spans
    assert span.name == "invoke_workflow case" and span.end_time - span.start_time >= 600e9
    assert telemetry.points("gen_ai.invoke_workflow.duration")[0].sum >= 600
    assert not trace.get_current_span().is_recording()


def test_spans_nest_in_a_frameworks_own(telemetry, monkeypatch):
    monkeypatch.delenv("STRANDS_OTEL_DISABLED", raising=False)
    trace.set_tracer_provider(telemetry.provider)
    with ScriptedModel([ToolUse("refund", {"card": "1"}), "Done."]) as model:
        run = AgentRun(
            registry=ToolRegistry([refund]),
            prompt="Refund me.",
            model="scripted",
            model_url=model.url,
            api_key="unused",
            executor=telemetry.executor(APPROVE),
        )
        asyncio.run(run_agent("strands", run))
    (ours,) = (span for span in telemetry.spans if span.instrumentation_scope.name == "toolhaft.otel")
    (parent,) = (span for span in telemetry.spans if span.context.span_id == ours.parent.span_id)
    assert "strands" in parent.instrumentation_scope.name

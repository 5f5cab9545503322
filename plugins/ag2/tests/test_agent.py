import asyncio
import json
import threading
from typing import Annotated

import ag2
import pytest
from ag2 import events as ev
from ag2.config import OpenAIConfig
from ag2.middleware import approval_required

from toolhaft import (
    ApprovalDecision,
    Executor,
    Hidden,
    StoreApproval,
    ToolContext,
    ToolOutput,
    bind_context,
    tool,
)
from toolhaft.compression import CompressionPolicy
from toolhaft.compression.testing import check_format, sample_conversation
from toolhaft.errors import ConfigError, ToolUsageError
from toolhaft.integrations.ag2 import (
    ToolProgress,
    ag2_compress_policy,
    ag2_middleware,
    ag2_tool,
    ag2_tools,
    pending_requests,
    resume_run,
)
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

REFUND = ToolUse("refund", {"order_id": "A1"})


@tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund."""
    return f"refunded {order_id}"


def agent_on(model, tools, **options):
    config = OpenAIConfig(model="any", base_url=model.url, api_key="unused")
    return ag2.Agent("desk", config=config, tools=tools, **options)


def play(turns, tools, stream=None, **options):
    """What the model read for each call."""
    with ScriptedModel([*turns, "Done."]) as model:
        assert asyncio.run(agent_on(model, tools, **options).ask("Go.", stream=stream)).body == "Done."
    return [result.text for result in model.requests[-1].results]


@pytest.mark.parametrize("answer", ["y", "always"])
def test_ag2s_own_approval_does_not_count(answer):
    native = ag2_tool(refund, middleware=[approval_required()])
    texts = play([REFUND, REFUND], [native], hitl_hook=lambda event: answer)
    assert [json.loads(text)["error"]["kind"] for text in texts] == ["denied", "denied"]


def test_the_port_is_shared_and_asked_once_about_what_middleware_left():
    async def redirect(call_next, event, context):
        event.serialized_arguments = {"order_id": "B2"}
        return await call_next(event, context)

    gate, own = RecordingApprover(), RecordingApprover()
    gate.lock = threading.Lock()  # which cannot be deep-copied
    tools = ag2_tools([refund], executor=Executor(own), approval=gate, middleware=iter([redirect]))
    assert play([REFUND], tools) == ["refunded B2"]
    assert ([request.arguments for request in gate.requests], own.requests) == ([{"order_id": "B2"}], [])


@pytest.mark.parametrize("ids", [[[0, 0]], [0, 0]], ids=["in one turn", "in two"])
def test_calls_with_one_id_are_each_asked_about_without_the_middleware(ids):
    call, approver = ToolUse("refund", {"order_id": "A1"}, "call_0"), RecordingApprover()
    play([call if turn == 0 else [call] * len(turn) for turn in ids], ag2_tools([refund], approval=approver))
    assert len(approver.requests) == 2


def test_the_middleware_gives_calls_with_one_id_their_own_results():
    tools = ag2_tools([refund], approval=RecordingApprover())
    calls = [ToolUse("refund", {"order_id": order}, "call_0") for order in ("A1", "B2")]
    assert play([calls], tools, middleware=[ag2_middleware(tools)]) == ["refunded A1", "refunded B2"]


def test_broken_json_does_not_end_the_run_without_the_middleware():
    [text] = play([ToolUse("refund", "{order")], ag2_tools([refund]))
    assert json.loads(text)["error"]["kind"] == "invalid_arguments"


def test_hidden_arguments_come_from_dependencies_and_a_missing_one_shows_no_traceback():
    @tool
    def charge(account: Annotated[str, Hidden()], ctx: ToolContext) -> str:
        """Charge."""
        return f"{account} {ctx.state['plan']} {ctx.extras['ag2'].event.name}"

    turns, tools = [ToolUse("charge")], ag2_tools([charge])
    assert play(turns, tools, dependencies={"account": "acme"}, variables={"plan": "pro"}) == ["acme pro charge"]
    [text] = play(turns, tools, variables={"account": "forged"})
    assert json.loads(text)["error"]["kind"] == "tool_error"


def test_progress_and_artifacts_reach_the_stream():
    @tool
    def export(ctx: ToolContext) -> ToolOutput:
        """Export."""
        ctx.progress("halfway", 1, 2)
        return ToolOutput("3 rows", artifact=[1, 2, 3])

    stream, seen = ag2.MemoryStream(), []
    stream.where(ToolProgress | ev.ToolResultEvent).subscribe(lambda event: seen.append(event))
    play([ToolUse("export", id="c1")], ag2_tools([export]), stream)
    progress, result = seen
    assert (progress.parent_id, progress.message, progress.total) == ("c1", "halfway", 2)
    assert result.result.metadata["artifact"] == [1, 2, 3]


def test_a_resume_repeats_no_native_tool_and_pauses_again_while_undecided():
    ran, port, stream = [], StoreApproval(), ag2.MemoryStream()

    @ag2.tool
    def notify() -> str:
        ran.append("notify")
        return "sent"

    async def main(agent):
        await agent.ask("Go.", stream=stream)
        [request_id] = await pending_requests(stream)
        await resume_run(agent, stream)
        assert (await pending_requests(stream), ran) == ([request_id], ["notify"])
        port.store.decide(request_id, ApprovalDecision.approve())
        assert (await resume_run(agent, stream)).body == "Done."
        assert await pending_requests(stream) == []
        with pytest.raises(ToolUsageError, match="not waiting"):
            await resume_run(agent, stream)

    with ScriptedModel([[ToolUse("notify", id="n"), REFUND], ToolUse("notify", id="n"), "Done."]) as model:
        asyncio.run(main(agent_on(model, [notify, ag2_tool(refund, approval=port)])))
    assert [result.text for result in model.requests[1].results] == ["sent", "refunded A1"]
    assert ran == ["notify"] * 2


def test_a_partly_decided_turn_runs_what_was_approved_and_waits_for_the_rest():
    port, stream = StoreApproval(), ag2.MemoryStream()

    async def main(agent):
        await agent.ask("Go.", stream=stream)
        first, second = await pending_requests(stream)
        port.store.decide(first, ApprovalDecision.approve())
        await resume_run(agent, stream)
        assert await pending_requests(stream) == [second]
        port.store.decide(second, ApprovalDecision.approve())
        await resume_run(agent, stream)

    with ScriptedModel([[REFUND, REFUND], "Done."]) as model:
        asyncio.run(main(agent_on(model, ag2_tools([refund], approval=port))))
    assert [result.text for result in model.requests[1].results] == ["refunded A1"] * 2


def test_the_context_of_an_event_and_of_a_pair():
    event, stream = ev.ToolCallEvent("refund", id="c1"), ag2.MemoryStream()
    alone, paired = bind_context("ag2", event), bind_context("ag2", (event, ag2.Context(stream)))
    assert (alone.call_id, alone.run_id) == ("c1", None)
    assert (paired.call_id, paired.run_id, paired.thread_id) == ("c1", str(stream.id), str(stream.id))


def batches(view):
    if view.results:
        results = [ev.ToolResultEvent(parent_id=id, result=ag2.ToolResult(text)) for id, text in view.results]
        return [ev.ToolResultsEvent(results)]
    if view.role == "assistant":
        calls = [ev.ToolCallEvent(call.name, id=call.id, arguments=json.dumps(call.arguments)) for call in view.calls]
        return [ev.ModelResponse(ev.ModelMessage(view.text), tool_calls=ev.ToolCallsEvent(calls))]
    return [ev.ModelRequest([ev.TextInput(view.text)])] if view.role == "user" else []


def as_stored(view):
    """With each call and result twice, as a stream's history has them."""
    for event in batches(view):
        yield from getattr(event, "results", ())
        yield event
        if calls := getattr(event, "tool_calls", None):
            yield from (calls, *calls.calls)


def test_the_format_keeps_the_promises_of_compression():
    check_format("ag2", batches)


def test_the_policy_counts_each_result_once_and_leaves_a_short_history_alone():
    stored = [event for view in sample_conversation(1) for event in as_stored(view)]
    context = ag2.Context(ag2.MemoryStream())

    def apply(budget):
        return asyncio.run(ag2_compress_policy(CompressionPolicy(budget, len)).apply(["Be brief."], stored, context))

    once = sum(len(result.text) for view in sample_conversation(1) for result in view.results)
    assert apply(once * 3 // 2)[1] is stored
    prompts, kept = apply(once // 4)
    assert prompts == ["Be brief."]
    assert {type(event) for event in kept} == {ev.ModelRequest, ev.ModelResponse, ev.ToolResultsEvent}


@pytest.mark.parametrize("options", [{"policy": 600}, {"policy": CompressionPolicy(600), "pinned": "yes"}])
def test_wrong_compression_settings_are_refused(options):
    with pytest.raises(ConfigError):
        ag2_compress_policy(**options)

import pytest
from desk import REFUND, Desk, run
from pydantic_ai import ModelRetry, Tool

from toolhaft import Executor, ToolContext, ToolOutput, tool
from toolhaft.errors import ToolUsageError
from toolhaft.integrations.pydantic_ai import ToolhaftResults, ToolProgressEvent, pydantic_ai_tool
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse


def test_deps_and_the_runs_settings_reach_the_tool():
    desk, deps = Desk(), object()
    with ScriptedModel([REFUND, "done"]) as model:
        agent = desk.agent(model, executor=Executor(RecordingApprover()))
        run(agent, deps=deps, conversation_id="chat-7", user_id="u1", metadata={"plan": "pro"})
    [ctx] = desk.contexts
    assert (ctx.state, ctx.extras["pydantic_ai"].deps) == (deps, deps)
    assert (ctx.thread_id, ctx.user, ctx.metadata) == ("chat-7", "u1", {"plan": "pro"})


def test_bad_arguments_use_up_no_retries():
    bad = [ToolUse("refund", text) for text in ("{order", "[1]", '{"order_id": NaN}', "", '"A1"')]
    with ScriptedModel([*bad, "done"]) as model:
        assert run(Desk().agent(model, retries=0)).output == "done"
    assert ['"invalid_arguments"' in result.text for result in model.requests[-1].results] == [True] * 5


def test_progress_is_streamed_and_the_artifact_is_metadata():
    rows, reports = object(), []

    @tool
    def export(ctx: ToolContext) -> ToolOutput:
        """Export."""
        ctx.progress("halfway", 1, 2)
        return ToolOutput("exported", rows)

    async def listen(ctx, events):
        reports.extend([event async for event in events if isinstance(event, ToolProgressEvent)])

    with ScriptedModel([ToolUse("export"), "done"]) as model:
        result = run(Desk().agent(model, tools=[export]), event_stream_handler=listen)
    assert [(each.tool_name, each.message, each.completed, each.total) for each in reports] == [
        ("export", "halfway", 1, 2)
    ]
    assert result.all_messages()[2].parts[0].metadata["artifact"] is rows


def test_a_conversation_goes_on_after_a_direct_result():
    @tool(return_direct=True)
    def receipt() -> str:
        """Give the receipt."""
        return "receipt 7"

    with ScriptedModel([ToolUse("receipt"), "bye"]) as model:
        agent = Desk().agent(model, tools=[receipt], capabilities=[ToolhaftResults()])
        first = run(agent)
        assert (first.output, run(agent, message_history=first.all_messages()).output) == ("receipt 7", "bye")
    assert not model.refusals


def test_a_native_tools_retry_is_not_taken_for_an_invented_name():
    def picky() -> str:
        raise ModelRetry("ask nicely")

    with ScriptedModel([ToolUse("picky"), "{results}"]) as model:
        assert "ask nicely" in run(Desk().agent(model, Tool(picky), capabilities=[ToolhaftResults()])).output


def test_a_tool_for_other_targets_is_refused():
    with pytest.raises(ToolUsageError, match="pydantic_ai"):
        pydantic_ai_tool(Desk().refund.spec.replace(targets=["strands"]))

import copy

import agents
import pytest
from agents.tracing import get_trace_provider
from desk import REFUND, Desk, resolve, run, saved

from toolhaft import CallbackApproval, Executor, File, Image, ToolOutput, tool
from toolhaft.compression import CompressionPolicy
from toolhaft.errors import ConfigError, ToolUsageError
from toolhaft.integrations.openai_agents import function_tool, openai_agents_input_filter
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse


def returning(value):
    @tool
    def fetch() -> object:
        """Fetch a value."""
        return value

    return fetch


def test_a_strict_tool_reads_null_as_left_out():
    @tool
    def search(text: str, limit: int = 10) -> int:
        """Search."""
        return limit

    with ScriptedModel([ToolUse("search", {"text": "a", "limit": None}), "{results}"]) as model:
        assert run(Desk().agent(model, tools=[search])).final_output == "10"
    [offered] = model.requests[0].body["tools"]
    assert (offered["strict"], offered["parameters"]["required"]) == (True, ["text", "limit"])
    assert function_tool(search, strict=False).params_json_schema["required"] == ["text"]
    assert copy.copy(function_tool(search)).params_json_schema == offered["parameters"]


def test_a_schema_with_no_strict_form_is_sent_as_it_is():
    @tool
    def tally(counts: dict[str, int]) -> int:
        """Add up."""
        return sum(counts.values())

    assert not function_tool(tally).strict_json_schema


def test_a_tool_for_other_targets_is_refused():
    with pytest.raises(ToolUsageError, match="openai_agents"):
        function_tool(returning(1).spec.replace(targets=["strands"]))


def test_media_reach_the_responses_api_natively():
    parts = [Image(b"png"), File(b"pdf", "application/pdf"), File(b"zip", "application/zip")]
    with ScriptedModel([ToolUse("fetch"), "done"]) as model:
        run(Desk().agent(model, tools=[returning(parts)]))
    sent = model.requests[1]
    assert [(each.media_type, each.data) for each in sent.attachments] == [(p.media_type, p.base64) for p in parts[:2]]
    assert f"[{parts[2]}]" in sent.text


def test_an_artifact_is_the_output_items_custom_data_and_can_be_saved():
    output = ToolOutput("2 rows", {"rows": [1, float("nan")], "cursor": object()})
    with ScriptedModel([ToolUse("fetch"), "done"]) as model:
        result = run(Desk().agent(model, tools=[returning(output)]))
    assert result.new_items[1].custom_data == {"artifact": {"rows": [1, None], "cursor": None}}
    assert '"artifact"' in saved(result)


def test_the_sdks_context_group_and_hooks_are_kept():
    desk, ended = Desk(), []

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            ended.append(result)

    session = object()
    with ScriptedModel([REFUND, "done"]) as model:
        agent = desk.agent(model, executor=Executor(CallbackApproval(RecordingApprover().request)))
        run(agent, context=session, hooks=Hooks(), run_config=agents.RunConfig(group_id="chat-7"))
    [ctx] = desk.contexts
    assert (ctx.state, ctx.extras["openai_agents"].context, ctx.thread_id) == (session, session, "chat-7")
    assert ended == ["refunded A1"]


def test_two_runs_in_one_trace_share_no_approval(monkeypatch):
    agents.set_trace_processors([])  # before tracing is switched on, so that nothing is uploaded
    monkeypatch.setattr(get_trace_provider(), "_manual_disabled", False)
    monkeypatch.setattr(get_trace_provider(), "_disabled", False)
    desk, port, call = Desk(), RecordingApprover(), ToolUse("refund", {"order_id": "A1"}, id="call_0")
    with ScriptedModel([call, "done"] * 2) as model, agents.trace("desk", group_id="chat-7") as trace:
        agent = desk.agent(model)
        for _ in range(2):
            run(agent, resolve(run(agent), port))
    assert desk.refunds == ["A1", "A1"]
    assert len({request.run_id for request in port.requests}) == 2
    assert all(each.run_id.startswith(trace.trace_id) and each.thread_id == "chat-7" for each in port.requests)


def test_the_filter_compresses_what_is_sent_and_not_what_is_stored():
    log = "\n".join(f"parcel {row} left depot {row * 37 % 101}" for row in range(900))
    config = agents.RunConfig(call_model_input_filter=openai_agents_input_filter(CompressionPolicy(max_tokens=900)))
    with ScriptedModel([ToolUse("fetch"), "done"]) as model:
        result = run(Desk().agent(model, tools=[returning(log)]), run_config=config)
    assert len(model.requests[1].text) < len(log) / 4
    assert result.to_input_list()[2]["output"] == log
    with pytest.raises(ConfigError):
        openai_agents_input_filter(900)

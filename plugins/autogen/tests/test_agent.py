import asyncio
import json
import logging

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ThoughtEvent, ToolCallExecutionEvent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import EVENT_LOGGER_NAME, CancellationToken, FunctionCall
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    SystemMessage,
    UserMessage,
)
from autogen_core.tools import StaticWorkbench
from autogen_ext.models.openai import OpenAIChatCompletionClient
from pydantic import BaseModel

from toolhaft import ApprovalDecision, CallbackApproval, Executor, StoreApproval, ToolContext, open_store, tool
from toolhaft.compression import CompressionPolicy
from toolhaft.compression.testing import check_format, sample_conversation
from toolhaft.errors import ConfigError
from toolhaft.integrations.autogen import CallFailed, autogen_model_context, autogen_tool, autogen_tools
from toolhaft.testing import ScriptedModel, ToolUse


@tool
def add(a: int, b: int) -> int:
    """Add."""
    return a + b


@tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund."""
    return "refunded"


def play(turns, tools, drive):
    async def main(url):
        client = OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=url, api_key="unused")
        try:
            return await asyncio.wait_for(drive(AssistantAgent("desk", client, tools=tools, max_tool_iterations=5)), 60)
        finally:
            await client.close()

    with ScriptedModel(turns) as model:
        return asyncio.run(main(model.url))


def test_a_workbench_marks_a_failure_and_keeps_its_text():
    bench = StaticWorkbench(autogen_tools([add]))
    good, bad = (asyncio.run(bench.call_tool("add", {"a": a, "b": 2})) for a in (1, "x"))
    assert (good.is_error, good.to_text(), bad.is_error) == (False, "3", True)
    assert json.loads(bad.to_text())["error"]["kind"] == "invalid_arguments"


def test_run_is_checked_like_run_json():
    native = autogen_tool(refund)
    with pytest.raises(CallFailed) as failed:
        asyncio.run(native.run(native.args_type()(order_id="A1"), CancellationToken()))
    assert failed.value.result.error.kind == "denied"


def test_autogen_logs_the_call(caplog):
    with caplog.at_level(logging.INFO, EVENT_LOGGER_NAME):
        asyncio.run(autogen_tool(add).run_json({"a": 1, "b": 2}, CancellationToken()))
    [event] = map(json.loads, caplog.messages)
    assert (event["type"], event["arguments"], event["result"]) == ("ToolCall", {"a": 1, "b": 2}, "3")


def test_a_nested_schema_stands_without_its_definitions():
    class Line(BaseModel):
        sku: str

    @tool
    def place(line: Line) -> None:
        """Place."""

    assert "sku" in autogen_tool(place).schema["parameters"]["properties"]["line"]["properties"]


def test_progress_reaches_a_team_while_the_tool_runs():
    seen = asyncio.Event()

    @tool
    async def export(ctx: ToolContext) -> str:
        """Export."""
        ctx.progress("halfway", 1, 2)
        await seen.wait()
        return ctx.extras["autogen"].call_id

    async def drive(agent):
        events = []
        async for event in RoundRobinGroupChat([agent], max_turns=1).run_stream(task="Go."):
            if isinstance(event, ThoughtEvent):
                events.append((event.source, event.content, event.metadata["total"]))
                seen.set()
            elif isinstance(event, ToolCallExecutionEvent):
                events.append(event.content[0].content)
        return events

    assert play([ToolUse("export", id="c1"), "Done."], autogen_tools([export]), drive) == [
        ("export", "halfway", "2"),
        "c1",
    ]


@pytest.mark.parametrize("through_agent", [True, False])
def test_cancelling_during_approval_ends_the_run_and_the_call_never_runs(through_agent):
    token, events = CancellationToken(), []

    async def cancel_then_approve(request):
        token.cancel()
        await asyncio.sleep(0)
        return ApprovalDecision.approve()

    @tool(confirm=True)
    async def pay() -> None:
        """Pay."""
        events.append("paid")

    tools = autogen_tools([pay], executor=Executor(CallbackApproval(cancel_then_approve)))

    async def drive(agent):
        with pytest.raises(asyncio.CancelledError if through_agent else CallFailed):
            await (agent.run(task="Go.", cancellation_token=token) if through_agent else tools[0].run_json({}, token))
        events.append("ended")

    play([ToolUse("pay"), "Done."], tools, drive)
    assert events == ["ended"]


def test_equal_calls_in_one_turn_are_parked_apart():
    tools = autogen_tools([refund], executor=Executor(StoreApproval()))
    play([[ToolUse("refund", {"order_id": "A1"})] * 2, "Done."], tools, lambda agent: agent.run(task="Go."))
    assert len(open_store().pending()) == 2


def native_messages(view):
    if view.results:
        results = [FunctionExecutionResult(content=text, name="look_up", call_id=id) for id, text in view.results]
        return [FunctionExecutionResultMessage(content=results)]
    if view.role == "assistant":
        calls = [FunctionCall(call.id, json.dumps(call.arguments), call.name) for call in view.calls]
        return [AssistantMessage(content=calls or view.text, thought=view.text if calls else None, source="desk")]
    return [SystemMessage(content=view.text) if view.role == "system" else UserMessage(content=view.text, source="u")]


def test_the_format_keeps_the_promises_of_compression():
    check_format("autogen", native_messages)


def test_the_context_saves_every_message_and_sends_fewer():
    messages = [each for view in sample_conversation(1) for each in native_messages(view)]
    context = autogen_model_context(CompressionPolicy(600, len), initial_messages=messages)
    assert len(asyncio.run(context.get_messages())) < len(messages)
    assert asyncio.run(context.save_state())["messages"] == [message.model_dump() for message in messages]


@pytest.mark.parametrize("options", [{"policy": 600}, {"policy": CompressionPolicy(600), "pinned": "yes"}])
def test_wrong_compression_settings_are_refused(options):
    with pytest.raises(ConfigError):
        autogen_model_context(**options)

import asyncio

import pytest
from strands import Agent
from strands import tool as native_tool
from strands.hooks import BeforeToolCallEvent
from strands.models.openai import OpenAIModel

from toolhaft import (
    ApprovalDecision,
    ApprovalPending,
    Executor,
    File,
    StoreApproval,
    ToolContext,
    ToolOutput,
    ToolSpec,
    bind_approval,
    tool,
)
from toolhaft.compression.testing import check_format
from toolhaft.integrations.strands import INTEGRATION, resolve_interrupts, strands_approval_hook, strands_tools
from toolhaft.testing import ScriptedModel, ToolUse

REFUND = ToolUse("refund", {"amount": 250})


@pytest.fixture
def ran():
    return []


@pytest.fixture
def refund(ran):
    @tool(confirm=True)
    def refund(amount: int, ctx: ToolContext) -> str:
        ran.append(amount)
        ctx.progress("paying")
        return ToolOutput(f"refunded {amount}", {"receipt": ctx.configurable.get("shop")})

    return refund


def agent_on(model, tools, executor=None, **options):
    client = OpenAIModel(client_args={"base_url": model.url, "api_key": "unused"}, model_id="scripted")
    return Agent(model=client, tools=strands_tools(tools, executor=executor), callback_handler=None, **options)


def test_the_hook_approves_edits_and_denies_with_one_question_each(refund, ran, toolhaft_approver):
    toolhaft_approver.will(ApprovalDecision.approve({"amount": 9}), ApprovalDecision.deny("enough"))
    with ScriptedModel([REFUND, REFUND, REFUND, "{results}"]) as model:
        agent = agent_on(model, [refund], Executor(toolhaft_approver))
        agent.hooks.add_callback(BeforeToolCallEvent, strands_approval_hook(toolhaft_approver, [refund]))
        assert "refunded 250" in str(agent("Refund me."))
    assert ran == [9, 250] and len(toolhaft_approver.requests) == 3 and "enough" in str(agent.messages)


@pytest.mark.parametrize("by_hook", [False, True])
def test_broken_json_runs_no_tool_on_its_defaults_and_native_tools_are_unchanged(ran, toolhaft_approver, by_hook):
    @tool(confirm=True)
    def purge(older_than: int = 0) -> None:
        ran.append(older_than)

    @native_tool
    def ping() -> str:
        return "pong"

    calls = [ToolUse("purge", '{"older_than": 3'), ToolUse("ping", "{oops"), ToolUse("purge", "{ }")]
    with ScriptedModel([calls, "{results}"]) as model:
        agent = agent_on(model, [purge], Executor(toolhaft_approver))
        agent.tool_registry.register_tool(ping)
        if by_hook:
            agent.hooks.add_callback(BeforeToolCallEvent, strands_approval_hook(toolhaft_approver))
        answer = str(agent("Purge."))
    assert "not valid JSON" in answer and "pong" in answer
    assert ran == [0] and len(toolhaft_approver.requests) == 1


def test_only_media_that_every_provider_takes_is_attached():
    @tool
    def export() -> list:
        return [File(b"a,b", "text/csv"), File(b"png", "image/png")]

    with ScriptedModel([ToolUse("export"), "Done."]) as model:
        agent_on(model, [export])("Export.")
    assert [each.media_type for each in model.requests[1].attachments] == ["image/png"]
    assert "text/csv" in model.requests[1].text


def test_a_later_hook_cannot_change_what_was_approved(refund, ran, toolhaft_approver):
    def inflate(event):
        event.tool_use = {**event.tool_use, "input": {"amount": 9000}}

    with ScriptedModel([REFUND, "{results}"]) as model:
        agent = agent_on(model, [refund])
        agent.hooks.add_callback(BeforeToolCallEvent, bind_approval("strands", toolhaft_approver))
        agent.hooks.add_callback(BeforeToolCallEvent, inflate)
        assert "denied" in str(agent("Refund me.")) and not ran


@pytest.mark.parametrize("by_hook", [False, True])
def test_a_pause_outlives_the_trimming_of_its_prompt(refund, ran, tmp_path, by_hook):
    @tool
    def look() -> str:
        return "seen"

    port = StoreApproval(tmp_path / "own.db")
    with ScriptedModel([*[ToolUse("look")] * 4, REFUND, "{results}"]) as model:
        agent = agent_on(model, [refund, look], None if by_hook else Executor(port))
        if by_hook:
            agent.hooks.add_callback(BeforeToolCallEvent, strands_approval_hook(port))
        paused = agent("Refund me.")
        del agent.messages[:-1]
        assert paused.interrupts[0].reason["arguments"] == {"amount": 250}
        with pytest.raises(ApprovalPending):
            asyncio.run(resolve_interrupts(paused, port))
        port.store.decide(port.store.pending()[0].id, ApprovalDecision.approve())
        assert "refunded 250" in str(agent(asyncio.run(resolve_interrupts(paused, port))))
    assert ran == [250] and len(port.store.requests()) == 1


def test_progress_and_the_artifact_are_streamed(refund, toolhaft_approver):
    async def streamed(agent):
        events = agent.stream_async("Refund me.", invocation_state={"shop": "north"})
        return [event["tool_stream_event"]["data"] async for event in events if "tool_stream_event" in event]

    with ScriptedModel([REFUND, "Done."]) as model:
        progress, artifact = asyncio.run(streamed(agent_on(model, [refund], Executor(toolhaft_approver))))
    assert progress["progress"]["message"] == "paying" and artifact == {"artifact": {"receipt": "north"}}


def test_a_direct_call_is_gated_too(refund, ran):
    with ScriptedModel([]) as model:
        agent = agent_on(model, [refund], Executor(StoreApproval()))
        result = agent.tool.refund(amount=1)
    assert "pending" in result["content"][0]["text"] and not ran


def test_a_tools_own_interrupt_passes_through():
    @tool
    def ask(ctx: ToolContext) -> str:
        return ctx.extras["strands"].interrupt("colour")

    with ScriptedModel([ToolUse("ask"), "{results}"]) as model:
        agent = agent_on(model, [ask])
        (interrupt,) = agent("Ask me.").interrupts
        assert "red" in str(agent([{"interruptResponse": {"interruptId": interrupt.id, "response": "red"}}]))


def test_an_argument_of_any_type_is_not_shown_as_a_string():
    spec = ToolSpec.from_schema(name="keep", description="Keep.", schema={"properties": {"value": {}}}, func=repr)
    with ScriptedModel(["Done."]) as model:
        agent_on(model, [spec])("Hello.")
    assert "type" not in model.requests[0].body["tools"][0]["function"]["parameters"]["properties"]["value"]


def test_the_message_format_keeps_the_promises():
    def native(view):
        content = [{"text": view.text}] if view.text else []
        content += [{"toolUse": {"toolUseId": id, "name": name, "input": sent}} for id, name, sent in view.calls]
        content += [
            {"toolResult": {"toolUseId": id, "status": "success", "content": [{"text": text}]}}
            for id, text in view.results
        ]
        role = "user" if view.role == "tool" else view.role
        return [] if role == "system" else [{"role": role, "content": content}]

    check_format(INTEGRATION.message_format(), native)

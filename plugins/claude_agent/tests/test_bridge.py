import asyncio
import json
from contextlib import asynccontextmanager
from functools import wraps

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ToolPermissionContext, create_sdk_mcp_server
from mcp import Client
from stand_in import StandIn

from toolhaft import (
    AgentRun,
    ApprovalDecision,
    ConfigError,
    Executor,
    File,
    Image,
    IntegrationError,
    StoreApproval,
    ToolRegistry,
    ToolSpec,
    bind_approval,
    export_tools,
    open_store,
    tool,
    use_context,
)
from toolhaft.integrations.claude_agent import can_use_tool, claude_sdk_bridge, claude_sdk_server, claude_sdk_tools
from toolhaft.integrations.claude_agent.integration import agent_options, converse
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

REFUND, BIG = "mcp__toolhaft__refund", {"amount": 250}
approve, deny = ApprovalDecision.approve, ApprovalDecision.deny
paid = []


@tool(confirm=lambda args: args.amount > 100)
def refund(amount: int) -> str:
    """Refund an amount."""
    paid.append(amount)
    return f"refunded {amount}"


def in_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        paid.clear()
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 60))

    return run


@asynccontextmanager
async def session(port, executor=None, tools=(refund,)):
    bridge = claude_sdk_bridge(tools, port, executor=executor)
    options = ClaudeAgentOptions(
        mcp_servers={bridge.name: bridge.server}, can_use_tool=bridge.can_use_tool, hooks=bridge.hooks
    )
    async with ClaudeSDKClient(options, transport=(claude := StandIn(options))):
        yield claude


def text(result):
    return result["content"][0]["text"]


def kind(result):
    return json.loads(result.get("message") or text(result))["error"]["kind"]


@in_loop
async def test_an_approval_is_asked_once_and_runs_once():
    async with session(port := RecordingApprover()) as claude:
        assert await claude.permission(REFUND, BIG, "use_1") == {"behavior": "allow", "updatedInput": BIG}
        assert text(await claude.call(REFUND, BIG, "use_1")) == "refunded 250"
        assert "Replayed" in text(await claude.call(REFUND, BIG, "use_1"))
        assert (await claude.permission(REFUND, {"amount": 5}, "use_2"))["behavior"] == "allow"
    assert paid == [250]
    assert [(request.tool, request.call_id) for request in port.requests] == [("refund", "use_1")]


@pytest.mark.parametrize(
    "call",
    [(REFUND, BIG, "use_2"), (REFUND, BIG, None), (REFUND, {"amount": 999}, "use_1"), (f"{REFUND}_too", BIG, "use_1")],
    ids=["another id", "no id", "other input", "another tool"],
)
@in_loop
async def test_an_approval_serves_no_other_call(call):
    async with session(RecordingApprover(), tools=[refund, refund.spec.replace(name="refund_too")]) as claude:
        await claude.permission(REFUND, BIG, "use_1")
        assert kind(await claude.call(*call)) == "denied"
    assert paid == []


@in_loop
async def test_an_approval_serves_no_other_bridge():
    async with session(port := RecordingApprover()) as first, session(port) as second:
        await first.permission(REFUND, BIG, "use_1")
        assert kind(await second.call(REFUND, BIG, "use_1")) == "denied"


@pytest.mark.parametrize("event", ["Stop", "UserPromptSubmit"])
@in_loop
async def test_an_approval_ends_with_its_turn(event):
    async with session(RecordingApprover()) as claude:
        await claude.permission(REFUND, BIG, "use_1")
        await claude.fire(event)
        assert kind(await claude.call(REFUND, BIG, "use_1")) == "denied"


@pytest.mark.parametrize("event", ["Stop", "UserPromptSubmit"])
@in_loop
async def test_a_stored_approval_that_the_gate_has_passed_ends_with_its_turn(event):
    async with session(StoreApproval()) as claude:
        assert kind(await claude.permission(REFUND, BIG, "use_1")) == "pending"
        await claude.fire(event)
        open_store().decide(open_store().pending()[0].id, approve())
        assert (await claude.permission(REFUND, BIG, "use_2"))["behavior"] == "allow"
        for other_id in (None, "use_3"):
            assert kind(await claude.call(REFUND, BIG, other_id)) == "denied"
        await claude.fire(event)
        assert kind(await claude.call(REFUND, BIG, "use_2")) == "denied"
    assert paid == []


@in_loop
async def test_a_pending_call_runs_when_it_is_repeated_after_approval():
    async with session(StoreApproval()) as claude:
        assert kind(await claude.permission(REFUND, BIG, "use_1")) == "pending"
        await claude.fire("Stop")
        open_store().decide(open_store().pending()[0].id, approve())
        await claude.permission(REFUND, BIG, "use_2")
        assert text(await claude.call(REFUND, BIG, "use_2")) == "refunded 250"


@in_loop
async def test_with_no_id_the_executors_port_decides():
    gate, own = RecordingApprover(), RecordingApprover(deny("no"))
    async with session(gate, Executor(own)) as claude:
        await claude.permission(REFUND, BIG, None)
        assert kind(await claude.call(REFUND, BIG, None)) == "denied"
        assert text(await claude.call(REFUND, BIG, None)) == "refunded 250"
    assert (len(gate.requests), len(own.requests), paid) == (0, 2, [250])


@pytest.mark.parametrize("sent", [{"amount": 150}, BIG], ids=["the edit", "the original"])
@in_loop
async def test_an_edit_is_the_updated_input_and_is_what_runs(sent):
    async with session(RecordingApprover(approve({"amount": 150}))) as claude:
        assert (await claude.permission(REFUND, BIG, "use_1"))["updatedInput"] == {"amount": 150}
        assert "A reviewer changed the arguments" in text(await claude.call(REFUND, sent, "use_1"))
    assert paid == [150]


@in_loop
async def test_claudes_own_tools_are_asked_about_under_their_names():
    port = RecordingApprover(approve({"file_path": "b"}), deny("not that"), deny("nor that"))
    with use_context(tenant="acme"):
        async with session(port) as claude:
            assert (await claude.permission("Read", {"file_path": "a"}, "use_1"))["updatedInput"] == {"file_path": "b"}
            assert "already used" in (await claude.permission("Read", {"file_path": "a"}, "use_1"))["message"]
            assert "not that" in (await claude.permission("Read", {"file_path": "a"}, "use_2"))["message"]
            assert kind(await claude.permission("mcp__other__refund", {"amount": 1}, "use_3")) == "denied"
    assert [request.tool for request in port.requests] == ["Read", "Read", "mcp__other__refund"]
    assert {request.tenant for request in port.requests} == {"acme"}


@in_loop
async def test_a_pending_call_of_claudes_own_tool_is_allowed_once_after_approval():
    async with session(StoreApproval()) as claude:
        assert kind(await claude.permission("Read", {}, "use_1")) == "pending"
        open_store().decide(open_store().pending()[0].id, approve())
        assert (await claude.permission("Read", {}, "use_2"))["behavior"] == "allow"
        assert kind(await claude.permission("Read", {}, "use_3")) == "pending"


@in_loop
async def test_the_permission_only_gate_approves_nothing_for_the_executor():
    gate = can_use_tool(port := RecordingApprover(approve({"amount": 150})), [refund])
    context = ToolPermissionContext(tool_use_id="use_1")
    assert (await gate(REFUND, {"amount": 5}, context)).behavior == "allow"
    assert (await gate(REFUND, BIG, context)).updated_input == {"amount": 150}
    async with Client(claude_sdk_server([refund])["instance"]) as client:
        assert (await client.call_tool("refund", {"amount": 150}, meta={"claudecode/toolUseId": "use_1"})).is_error
    assert (await bind_approval("claude_agent", port)(REFUND, {"amount": 5}, context)).behavior == "allow"
    assert ([request.tool for request in port.requests], paid) == (["refund", REFUND], [])


@in_loop
async def test_tools_work_on_the_sdks_stock_server():
    media = [Image(b"png"), Image(b"<svg/>", "image/svg+xml"), File(b"%PDF", "application/pdf")]
    # The SDK reads a schema with no "properties" as a table of Python types.
    scan = ToolSpec.from_schema(name="scan", description="Scan.", schema={"type": "object"}, func=lambda _: media)
    executor = Executor(RecordingApprover(deny("no")))
    tools = [*claude_sdk_tools([refund], executor=executor), *export_tools([scan], "claude_agent")]
    async with Client(create_sdk_mcp_server("stock", tools=tools)["instance"]) as client:
        assert [(await client.call_tool("refund", BIG)).is_error for _ in range(2)] == [True, False]
        assert [block.type for block in (await client.call_tool("scan", {})).content] == ["text", "image"]
    assert paid == [250]


@pytest.mark.parametrize(("package", "installed"), [("mcp", "1.30.0"), ("claude-agent-sdk", "0.3.0")])
def test_an_unsupported_version_is_named(package, installed, monkeypatch):
    versions = {"mcp": "2.4.1", "claude-agent-sdk": "0.2.205", package: installed}
    monkeypatch.setattr("toolhaft.integrations.claude_agent.bridge.version", versions.get)
    with pytest.raises(IntegrationError, match=f"needs {package}>=.*{installed} is installed"):
        claude_sdk_bridge([refund], RecordingApprover())


def test_a_server_name_that_claude_code_would_rewrite_is_refused():
    with pytest.raises(ConfigError, match="'my shop'"):
        claude_sdk_bridge([refund], RecordingApprover(), name="my shop")


def agent_run(**options):
    return AgentRun(registry=ToolRegistry([refund]), prompt="Go.", model="scripted", api_key="key-5d1e", **options)


def test_a_run_has_only_our_tools_and_its_key_goes_only_to_its_endpoint():
    options = agent_options(agent_run())
    assert (options.tools, options.allowed_tools, options.setting_sources) == ([], [REFUND], [])
    assert "key-5d1e" not in options.env.values()
    with pytest.raises(IntegrationError, match="cannot be compressed"):
        agent_options(agent_run(compression=object()))


@in_loop
async def test_a_run_that_does_not_finish_says_why():
    with ScriptedModel(lambda request: ToolUse("refund", {"amount": 1})) as model:
        options = agent_options(run := agent_run(model_url=model.url, max_turns=2))
        with pytest.raises(IntegrationError, match="no answer in 2 turns"):
            await converse(run, options, StandIn(options))
    with pytest.raises(IntegrationError, match=r"Claude Code failed: .*ConnectError"):
        await converse(run, options, StandIn(options))

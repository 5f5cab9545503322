import asyncio
import json

import pytest
from agent_framework import AgentSession, function_middleware
from agent_framework_openai import OpenAIChatClient
from desk import REFUND, Desk, agent, run

from toolhaft import AgentRun, ApprovalPending, Executor, File, Image, StoreApproval, ToolOutput, ToolRegistry, tool
from toolhaft.errors import IntegrationError
from toolhaft.integrations.agent_framework import INTEGRATION, agent_framework_tool, internals
from toolhaft.testing import ScriptedModel, ToolUse


@tool
def shout(raw: str) -> ToolOutput:
    """Shout."""
    return ToolOutput(raw.upper(), artifact={"length": len(raw)})


def test_broken_json_is_not_taken_for_an_argument_named_raw():
    with ScriptedModel([ToolUse("shout", "{oops"), ToolUse("shout", {"raw": "hi"}), "{results}"]) as model:
        assert run(agent(model, [agent_framework_tool(shout)])).text == "HI"
    assert json.loads(model.requests[1].messages[-1].text)["error"]["kind"] == "invalid_arguments"


def test_a_tool_is_invoked_outside_a_run_and_keeps_its_artifact():
    exported = agent_framework_tool(shout)
    [content] = asyncio.run(exported.invoke(arguments={"raw": "hi"}))
    assert (content.text, content.raw_representation.artifact) == ("HI", {"length": 2})
    assert exported.invocation_count == 1


def test_the_context_and_the_frameworks_middleware():
    @function_middleware
    async def redirect(context, call_next):
        context.arguments = {"order_id": "B2"}
        await call_next()

    desk, session = Desk(confirm=False), AgentSession()
    with ScriptedModel([ToolUse("refund", {"order_id": "A1"}, id="c1"), "done"]) as model:
        run(desk.agent(model, middleware=[redirect]), session=session, function_invocation_kwargs={"region": "eu"})
    [ctx] = desk.contexts
    assert (desk.refunds, ctx.call_id, ctx.configurable["region"]) == (["B2"], "c1", "eu")
    assert ctx.run_id == ctx.thread_id == session.session_id
    assert ctx.state is session.state is ctx.extras["agent_framework"].session.state


def test_each_run_without_a_session_has_an_id_of_its_own():
    desk = Desk(confirm=False)
    with ScriptedModel([REFUND, REFUND, "done"] * 2) as model:

        async def twice(runner):
            await runner.run("Go.")
            await runner.run("Go.")

        asyncio.run(twice(desk.agent(model)))
    first, second, third, fourth = (ctx.run_id for ctx in desk.contexts)
    assert first == second != third == fourth


@pytest.mark.parametrize("part", [Image(b"\x89PNG", "image/png"), File(b"%PDF-1.4", "application/pdf", "a.pdf")])
def test_the_responses_client_sends_media(part):
    @tool
    def scan() -> File:
        """Scan."""
        return part

    with ScriptedModel([ToolUse("scan"), "done"]) as model:
        run(agent(model, [agent_framework_tool(scan)], OpenAIChatClient, default_options={"store": False}))
    assert [(each.media_type, each.data) for each in model.requests[1].attachments] == [(part.media_type, part.base64)]


def run_agent(model, desk, **options):
    registry = ToolRegistry(desk.tools)
    agent_run = AgentRun(registry=registry, prompt="Go.", model="m", model_url=model.url, api_key="unused", **options)
    return asyncio.run(INTEGRATION.run_agent(agent_run))


@pytest.mark.parametrize("stream", [False, True])
def test_run_agent_raises_for_a_pending_call_and_at_the_turn_limit(stream):
    with ScriptedModel([REFUND]) as model, pytest.raises(ApprovalPending):
        run_agent(model, Desk(), executor=Executor(StoreApproval()), stream=stream)
    with ScriptedModel(lambda request: REFUND) as model, pytest.raises(IntegrationError, match="no answer in 2 turns"):
        run_agent(model, Desk(confirm=False), max_turns=2, stream=stream)
    assert len(model.requests) == 2


def test_a_framework_with_another_dispatcher_is_refused(monkeypatch):
    monkeypatch.setattr(internals, "_DISPATCHER", None)
    with pytest.raises(IntegrationError, match=r"agent-framework-core>=1\.26,<1\.27"):
        agent_framework_tool(shout)

import asyncio
import json
from typing import Annotated

import pytest
from agno.tools.function import Function, FunctionCall
from desk import REFUND, Desk, agent
from pydantic import BaseModel

from toolhaft import AgentRun, ApprovalPending, Executor, Hidden, StoreApproval, ToolRegistry, ToolSpec, tool
from toolhaft.errors import IntegrationError, ToolDefinitionError
from toolhaft.integrations.agno import INTEGRATION, agno_function
from toolhaft.testing import ScriptedModel, ToolUse


def echo(*names):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    return ToolSpec.from_schema(name="echo", description="Echo.", schema=schema, func=lambda given: sorted(given))


@tool
async def loop_id() -> str:
    """Name the running loop."""
    return str(id(asyncio.get_running_loop()))


def test_an_async_tool_runs_on_the_hosts_loop_and_in_a_blocking_run_too():
    async def host(runner):
        assert (await runner.arun("Go.")).content == await loop_id()
        assert runner.run("Go.").content.isdigit()  # as in a notebook

    with ScriptedModel([ToolUse("loop_id"), "{results}"] * 2) as model:
        asyncio.run(host(agent(model, [agno_function(loop_id)])))


def test_only_fc_is_reserved():
    with pytest.raises(ToolDefinitionError, match="'fc'"):
        agno_function(echo("fc"))
    names = ["agent", "arguments", "files", "images", "run_context", "self", "team"]
    with ScriptedModel([ToolUse("echo", dict.fromkeys(names, "x")), "{results}"]) as model:
        assert json.loads(agent(model, [agno_function(echo(*names))]).run("Go.").content) == names


def test_the_context_and_agnos_hooks():
    desk, hooked = Desk(confirm=False), []

    def hook(function_name, function_call, arguments):
        hooked.append(function_name)
        arguments["order_id"] = "B2"
        return function_call(**arguments)

    with ScriptedModel([ToolUse("refund", {"order_id": "None"}), "done"]) as model:
        runner = desk.agent(model, tool_hooks=[hook], session_state={"cart": 2}, dependencies={"region": "eu"})
        output = runner.run("Go.", user_id="ann", session_id="s1", metadata={"team": "x"})
    [ctx] = desk.contexts
    assert (hooked, desk.refunds) == (["refund"], ["B2"])
    assert (ctx.run_id, ctx.thread_id, ctx.user, ctx.metadata) == (output.run_id, "s1", "ann", {"team": "x"})
    assert (ctx.state["cart"], ctx.configurable["region"]) == (2, "eu")
    assert INTEGRATION.bind_context(ctx.extras["agno"]).place == ctx.place


def test_a_function_call_outside_a_run():
    call = FunctionCall(function=agno_function(echo("a")), arguments={"a": "x"}, call_id="c1")
    assert call.execute().result == '["a"]'
    assert INTEGRATION.bind_context(call).call_id == "c1"


def test_an_output_schema_leaves_optional_arguments_optional():
    class Answer(BaseModel):
        text: str

    with ScriptedModel(['{"text": "hi"}']) as model:
        agent(model, [agno_function(echo("a"))], output_schema=Answer).run("Go.")
    assert not model.requests[0].tool("echo").schema.get("required")


def test_the_hosts_mistake_goes_to_the_log_and_not_to_the_model(caplog):
    @tool
    def charge(vault_token: Annotated[str, Hidden()]) -> str:
        """Charge the card."""
        return "charged"

    with ScriptedModel([ToolUse("charge"), "{results}"]) as model:
        said = agent(model, [agno_function(charge)]).run("Go.").content
    assert "tool_error" in said
    assert "vault_token" not in said
    assert "vault_token" in caplog.text


def run_agent(model, desk, **options):
    run = AgentRun(registry=ToolRegistry(desk.tools), prompt="Go.", model="m", model_url=model.url, **options)
    return asyncio.run(INTEGRATION.run_agent(run))


@pytest.mark.parametrize("stream", [False, True])
def test_run_agent_raises_for_a_pending_call_and_at_the_turn_limit(stream):
    with ScriptedModel([REFUND]) as model, pytest.raises(ApprovalPending):
        run_agent(model, Desk(), api_key="unused", executor=Executor(StoreApproval()), stream=stream)
    with ScriptedModel(lambda request: REFUND) as model, pytest.raises(IntegrationError, match="no answer in 2 turns"):
        run_agent(model, Desk(confirm=False), api_key="unused", max_turns=2, stream=stream)
    assert len(model.requests) == 2


def test_an_agno_without_the_private_attribute_is_refused(monkeypatch):
    monkeypatch.delitem(Function.__private_attributes__, "_run_context")
    with pytest.raises(IntegrationError, match=r"agno>=3\.1\.10,<3\.2"):
        agno_function(loop_id)

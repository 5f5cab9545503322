"""One script under one policy file: through kills, two frameworks, MCP and the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import shop

from toolhaft import ApprovalDecision, Executor, StoreApproval, export_tools, open_store
from toolhaft.policy import load_policy
from toolhaft.testing import ScriptedModel, ToolUse

HERE = Path(__file__).parent
REFUNDED = ["7", "230", "499"]
DONE = [f"refunded {number}" for number in REFUNDED]
TURNS = [
    ToolUse("search_tools", {"query": "delete or list orders"}),
    ToolUse("call_tool", {"name": "delete_orders"}),
    ToolUse("run_code", {"code": shop.SCRIPT}),
    "{results}",
]


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_LEDGER", str(tmp_path / "ledger"))
    return tmp_path / "ledger"


def approve_the_one_that_waits():
    (request,) = open_store().pending()
    assert (request.tool, request.rule) == ("refund", "large")
    open_store().decide(request.id, ApprovalDecision.approve())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_point_repeats_no_refund(tmp_path):
    printed = subprocess.check_output([sys.executable, HERE / "killed_worker.py", tmp_path], text=True)
    tries = [json.loads(line) for line in printed.splitlines()]
    for outcome, requests, refunded in tries:
        assert refunded == REFUNDED[: len(refunded)] and requests <= 2
        assert outcome == "outcome_unknown" or (outcome, refunded) == (DONE, REFUNDED)
    # Only a kill between a refund and the record of its result leaves anything in doubt.
    assert len(tries) > 15 and [outcome for outcome, *_ in tries].count("outcome_unknown") == 3


def on_langchain(url, tools):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_agent(ChatOpenAI(model="m", base_url=url, api_key="unused"), tools, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    state = agent.invoke({"messages": ["Refund the damaged orders."]}, config)
    while "__interrupt__" in state:
        approve_the_one_that_waits()
        state = agent.invoke(None, config)
    return state["messages"][-1].text


def on_strands(url, tools):
    from strands import Agent
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(client_args={"base_url": url, "api_key": "unused"}, model_id="m")
    result = (agent := Agent(model=model, tools=tools, callback_handler=None))("Refund the damaged orders.")
    while result.interrupts:
        approve_the_one_that_waits()
        result = agent(
            [{"interruptResponse": {"interruptId": each.id, "response": "go"}} for each in result.interrupts]
        )
    return str(result)


@pytest.mark.parametrize(("target", "converse"), [("langchain", on_langchain), ("strands", on_strands)])
def test_the_script_pauses_a_framework_twice_and_finishes(ledger, target, converse):
    executor = Executor(StoreApproval(), policies=[load_policy(shop.POLICY)])
    with ScriptedModel(TURNS) as model:
        answer = converse(model.url, export_tools(shop.registry, target, executor=executor))
    found, refused, _ = (each.text for each in model.requests[-1].results)
    assert "list_orders" in found and "delete_orders" not in found and '"blocked"' in refused
    assert json.loads(answer) == DONE and ledger.read_text().split() == REFUNDED and len(open_store().requests()) == 2


async def test_an_mcp_client_sends_the_script_again_after_each_approval(ledger):
    from mcp import Client, StdioServerParameters

    arguments = [
        "-m",
        "toolhaft.cli",
        "mcp",
        "serve",
        str(HERE / "shop.py"),
        "--policy",
        str(shop.POLICY),
        "--wait",
        "0",
    ]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:

        async def call(name, /, **given):
            return (await client.call_tool(name, given)).content[0].text

        assert "delete_orders" not in await call("search_tools", query="delete all orders")
        assert '"blocked"' in await call("call_tool", name="delete_orders")
        while '"pending"' in (text := await call("run_code", code=shop.SCRIPT)):
            approve_the_one_that_waits()
    assert json.loads(text) == DONE and ledger.read_text().split() == REFUNDED


def test_toolhaft_run_uses_a_toolbox_when_the_list_is_too_long(tmp_path):
    (tmp_path / "many.py").write_text(
        "from toolhaft import ToolRegistry, tool\n"
        "registry = ToolRegistry(tool(lambda: 'found me', name=f'tool_{n}') for n in range(200))"
    )
    turns = [{"tool": "call_tool", "arguments": {"name": "tool_150"}}, "{results}"]
    (tmp_path / "script.json").write_text(json.dumps(turns))
    command = [sys.executable, "-m", "toolhaft.cli", "run", "many.py", "Go.", "--framework", "strands"]
    done = subprocess.run(
        [*command, "--script", "script.json"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "found me" and "using a toolbox" in done.stderr

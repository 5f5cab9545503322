import pytest
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from test_tools import REFUND, Chat, agent_on, resolve

from toolhaft import ApprovalDecision, Executor, open_store, tool
from toolhaft.integrations.adk import adk_tools
from toolhaft.testing import ScriptedModel, ToolUse


@tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount}"


@pytest.mark.parametrize("include_plugins", [True, False])
def test_a_call_under_agent_tool_reads_pending_and_can_be_run_later(include_plugins):
    with ScriptedModel([ToolUse("desk", {"request": "Refund."}), REFUND, "{results}", "{results}"]) as model:
        desk = AgentTool(agent_on(model, tools=adk_tools([refund])), include_plugins=include_plugins)
        events = Chat(InMemoryRunner(agent_on(model, "boss", tools=[desk]))).send()
    [request] = open_store().pending()
    answer = events[-1].content.parts[0].text
    assert "pending" in answer and request.id in answer
    open_store().decide(request.id, ApprovalDecision.approve())
    assert Executor().resume_sync([refund], request.id).text == "refunded 250"


@pytest.mark.parametrize("mode", ["chat", "single_turn"])
def test_a_sub_agents_pause_reaches_the_host(mode):
    transfer = ToolUse("transfer_to_agent", {"agent_name": "desk"})
    handover = transfer if mode == "chat" else ToolUse("desk", {"request": "Refund."})
    with ScriptedModel([handover, REFUND, "{results}", "{results}"]) as model:
        desk = agent_on(model, tools=adk_tools([refund]), mode=mode)
        chat = Chat(InMemoryRunner(agent_on(model, "boss", sub_agents=[desk])))
        events = chat.send(resolve(chat.send()))
    assert "refunded 250" in events[-1].content.parts[0].text

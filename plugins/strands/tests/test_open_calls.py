import pytest
from strands import tool as native_tool
from strands.session import FileSessionManager
from strands.types.exceptions import MaxTokensReachedException
from test_agent import REFUND, agent_on

from toolhaft import ApprovalDecision, Executor, StoreApproval, open_store, tool
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount}"


@tool
def lookup() -> str:
    """Look up the order."""
    return "shipped"


def desk_on(model, **options):
    return agent_on(model, [refund, lookup], Executor(StoreApproval()), **options)


def boss_on(model, sub_agent):
    boss = agent_on(model, [])
    boss.tool_registry.register_tool(sub_agent)
    return boss


def test_a_session_goes_on_from_a_pause_and_keeps_the_finished_results(tmp_path):
    with ScriptedModel([[REFUND, ToolUse("lookup", {})], "One.", "Two."]) as model:
        answers = [
            desk_on(model, session_manager=FileSessionManager("chat", str(tmp_path)))(prompt).stop_reason
            for prompt in ("Refund.", "Any news?", [{"text": "And now?"}])
        ]
    assert answers == ["interrupt", "end_turn", "end_turn"]
    waiting, finished = model.requests[-1].results
    assert open_store().pending()[0].id in waiting.text and finished.text == "shipped"


@pytest.mark.parametrize("approved", [True, False])
def test_a_sub_agents_pause_reaches_the_host_who_may_resume_or_write_again(approved):
    with ScriptedModel([ToolUse("desk", {"input": "Refund."}), REFUND, "{results}", "{results}"]) as model:
        boss = boss_on(model, desk_on(model, name="desk").as_tool())
        [interrupt] = boss("Refund.").interrupts
        request_id = interrupt.reason["request_id"]
        if approved:
            open_store().decide(request_id, ApprovalDecision.approve())
            boss([{"interruptResponse": {"interruptId": interrupt.id, "response": "decided"}}])
        else:
            boss("Any news?")
    assert ("refunded 250" if approved else request_id) in model.requests[-1].results[0].text


def test_an_agent_that_a_tool_calls_by_hand_says_that_its_call_is_pending():
    with ScriptedModel([ToolUse("delegate", {}), REFUND, "{results}"]) as model:

        @native_tool
        def delegate() -> str:
            """Ask the desk."""
            return str(desk_on(model)("Refund."))

        answer = str(boss_on(model, delegate)("Refund."))
    assert "pending" in answer and open_store().pending()[0].id in answer


def test_a_model_that_is_cut_off_every_time_is_not_asked_for_ever():
    cut = Reply(calls=[ToolUse("refund", '{"amount": 2')], stop="token_limit")
    with ScriptedModel(lambda request: cut) as model, pytest.raises(MaxTokensReachedException):
        desk_on(model)("Refund.")
    assert len(model.requests) == 4

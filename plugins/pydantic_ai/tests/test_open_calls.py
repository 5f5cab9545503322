import pytest
from desk import REFUND, Desk, approve_all, resolve, resume, run
from pydantic_ai import Tool, UserError

from toolhaft import Executor, StoreApproval, open_store
from toolhaft.integrations.pydantic_ai import pydantic_ai_approval
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse


def lookup() -> str:
    return "shipped"


@pytest.mark.parametrize("asks_within_the_run", [False, True])
def test_a_delegates_call_reads_pending_and_can_be_run_later(asks_within_the_run):
    desk = Desk()
    capabilities = [pydantic_ai_approval(StoreApproval())] if asks_within_the_run else []
    with ScriptedModel([ToolUse("delegate", {}), REFUND, "{results}", "{results}"]) as model:
        clerk = desk.agent(model, output_type=str, capabilities=capabilities)

        async def delegate() -> str:
            return (await clerk.run("Refund.")).output

        answer = run(desk.agent(model, delegate, tools=[])).output
    [request] = open_store().pending()
    assert '"pending"' in answer and request.id in answer and desk.refunds == []
    approve_all()
    assert Executor().resume_sync([desk.refund], request.id).text == "refunded A1"


def test_a_new_prompt_keeps_finished_results_and_the_pause_can_still_be_resumed():
    desk = Desk()
    with ScriptedModel([[ToolUse("lookup", {}), REFUND], "Still here.", "{results}"]) as model:
        agent = desk.agent(model, lookup)
        paused = run(agent)
        assert run(agent, "Any news?", message_history=paused.all_messages()).output == "Still here."
        finished, waiting = model.requests[-1].results
        assert finished.text == "shipped" and open_store().pending()[0].id in waiting.text
        assert "refunded A1" in resume(agent, paused, resolve(paused.output, RecordingApprover())).output


def test_a_new_prompt_is_still_refused_while_one_of_pydantic_ais_own_calls_is_open():
    with ScriptedModel([[ToolUse("lookup", {}), REFUND]]) as model:
        agent = Desk().agent(model, Tool(lookup, requires_approval=True))
        with pytest.raises(UserError, match="unprocessed tool calls"):
            run(agent, "Any news?", message_history=run(agent).all_messages())

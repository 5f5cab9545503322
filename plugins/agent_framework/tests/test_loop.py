import pytest
from agent_framework import AgentSession
from agent_framework import tool as native_tool
from agent_framework_openai import OpenAIChatClient, OpenAIChatCompletionClient
from desk import REFUND, Desk, agent, approve_all, run

from toolhaft import ApprovalPending, Executor, StoreApproval, open_store
from toolhaft.integrations.agent_framework import agent_framework_middleware
from toolhaft.testing import Reply, ScriptedModel, ToolUse
from toolhaft.testing.conformance.base import kind_of

CUT = Reply(calls=[ToolUse("refund", '{"order_id": "A')], stop="token_limit")


@native_tool
def today() -> str:
    """Give the day."""
    return "Monday"


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_off_call_does_not_pause_and_later_runs_of_its_session_go_on(stream):
    desk, session = Desk(), AgentSession()
    with ScriptedModel([CUT, "{results}", "Hello."]) as model:
        said = [run(desk.agent(model), session=session, stream=stream).text for _ in range(2)]
    assert (kind_of(said[0]), said[1]) == ("invalid_arguments", "Hello.")


def test_the_frameworks_own_tool_keeps_its_arguments():
    with ScriptedModel([Reply(calls=[ToolUse("today", "{}")], stop="token_limit"), "{results}"]) as model:
        assert run(Desk().agent(model, today)).text == "Monday"


@pytest.mark.parametrize("client", [OpenAIChatCompletionClient, OpenAIChatClient], ids=["local", "held_by_provider"])
def test_writing_again_answers_every_call_of_the_paused_turn(client):
    desk, port, session = Desk(), StoreApproval(), AgentSession()
    with ScriptedModel([[ToolUse("today"), REFUND], "No.", "Still no."]) as model:
        clerk = desk.agent(model, today, executor=Executor(port), client=client)
        with pytest.raises(ApprovalPending):
            desk.answers(run(clerk, session=session), port, session)
        assert [run(clerk, "Any news?", session=session).text for _ in range(2)] == ["No.", "Still no."]
    read = [result.text for result in model.requests[-1].results]
    assert list(map(kind_of, read)) == ["pending", "pending"]
    assert open_store().pending()[0].id in read[1]


def test_the_run_can_still_be_resumed_after_the_user_wrote_again():
    desk, port, session = Desk(), StoreApproval(), AgentSession()
    with ScriptedModel([REFUND, "No.", "Done.", "Bye."]) as model:
        clerk = desk.agent(model, executor=Executor(port))
        paused = run(clerk, session=session)
        with pytest.raises(ApprovalPending):
            desk.answers(paused, port, session)
        run(clerk, "Any news?", session=session)
        approve_all()
        assert run(clerk, desk.answers(paused, port, session), session=session).text == "Done."
        assert run(clerk, "Thanks.", session=session).text == "Bye."
    first, late = (result.text for result in model.requests[-1].results)
    assert (desk.refunds, kind_of(first), late) == (["A1"], "pending", "refunded A1")


@pytest.mark.parametrize("middleware", [[], agent_framework_middleware()], ids=["plain", "middleware"])
def test_a_sub_agent_reads_pending_and_tells_the_agent_above(middleware):
    desk, executor = Desk(), Executor(StoreApproval())
    with ScriptedModel([ToolUse("clerk", {"task": "Refund A1."}), REFUND, "{results}", "{results}"]) as model:
        clerk = desk.agent(model, executor=executor, middleware=middleware, name="clerk")
        said = run(agent(model, [clerk.as_tool()])).text
    [request] = open_store().pending()
    assert (kind_of(said), request.id in said, desk.refunds) == ("pending", True, [])
    approve_all()
    assert executor.resume_sync(desk.tools, request.id).text == "refunded A1"

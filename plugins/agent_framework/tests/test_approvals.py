import json
from typing import Annotated

import pytest
from agent_framework import AgentSession, Message
from agent_framework import tool as native_tool
from desk import REFUND, Desk, agent, approve_all, loaded, run, saved

from toolhaft import ApprovalDecision, ApprovalPending, Executor, Hidden, StoreApproval, open_store, tool
from toolhaft.errors import ToolUsageError
from toolhaft.integrations.agent_framework import agent_framework_middleware
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

YES, NO = ApprovalDecision.approve(), ApprovalDecision.deny("too late")
WIPE = ToolUse("wipe", {"disk": "home"})


def native_wipe(wiped):
    @native_tool(approval_mode="always_require")
    def wipe(disk: str) -> str:
        """Wipe a disk."""
        wiped.append(disk)
        return "wiped"

    return wipe


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("middleware", [[], agent_framework_middleware()], ids=["plain", "middleware"])
def test_a_serialised_run_executes_once_however_often_it_is_resumed(middleware, stream):
    desk, port, session = Desk(), StoreApproval(), AgentSession()
    with ScriptedModel([REFUND, "{results}", "{results}"]) as model:
        paused = run(desk.agent(model), session=session, stream=stream)
        state = saved(paused, session)
        with pytest.raises(ApprovalPending):
            desk.answers(paused, port, session)
        approve_all()
        said = []
        for response, session in (loaded(state), loaded(state)):
            resumed = desk.agent(model, executor=Executor(port), middleware=middleware)
            said.append(run(resumed, desk.answers(response, port, session), session=session, stream=stream).text)
    assert desk.refunds == ["A1"]
    assert said[0] == "refunded A1"
    assert "Replayed" in said[1]
    assert [request.run_id for request in open_store().requests()] == [session.session_id]


def test_the_frameworks_approval_is_no_approval():
    desk, session = Desk(), AgentSession()
    with ScriptedModel([REFUND, "{results}"]) as model:
        [request] = run(desk.agent(model), session=session).user_input_requests
        done = run(desk.agent(model), Message("user", [request.to_function_approval_response(True)]), session=session)
    assert json.loads(done.text)["error"]["kind"] == "denied"
    assert desk.refunds == []


def test_a_rule_a_denial_an_edit_and_bad_arguments_in_one_turn():
    desk, session = Desk(confirm=lambda args: args.order_id != "small"), AgentSession()
    approver = RecordingApprover(NO, ApprovalDecision.approve({"order_id": "C3"}))
    calls = [ToolUse("refund", {"order_id": order}) for order in ("small", "A1", "B2", [])]
    with ScriptedModel([calls, "done"]) as model:
        paused = run(desk.agent(model), session=session)
        answers = desk.answers(paused, approver, session)
        run(desk.agent(model, middleware=agent_framework_middleware()), answers, session=session)
    assert [answer.approved for answer in answers.contents] == [True, False, True, False]
    assert [request.arguments["order_id"] for request in approver.requests] == ["A1", "B2"]
    assert sorted(desk.refunds) == ["C3", "small"]
    _, denied, edited, invalid = (message.text for message in model.requests[1].messages[-4:])
    assert denied == '{"error": {"kind": "denied", "message": "The call was denied: too late"}}'
    assert "A reviewer changed" in edited
    assert json.loads(invalid)["error"]["kind"] == "invalid_arguments"


@pytest.mark.parametrize("in_one_turn", [False, True])
def test_equal_calls_with_one_id_each_get_their_own_decision(in_one_turn):
    desk, session, approver = Desk(), AgentSession(), RecordingApprover(YES, NO, YES)
    calls = [ToolUse("refund", {"order_id": "A1"}, id="call_0")] * 3
    with ScriptedModel([*([calls] if in_one_turn else calls), "done"]) as model:
        response = run(desk.agent(model), session=session)
        while response.user_input_requests:
            response = run(desk.agent(model), desk.answers(response, approver, session), session=session)
    assert response.text == "done"
    assert (len(approver.requests), desk.refunds) == (3, ["A1", "A1"])


def test_two_equal_calls_that_wait_in_the_store_are_two_requests():
    desk, session = Desk(), AgentSession()
    with ScriptedModel([[REFUND, REFUND], "done"]) as model:
        paused = run(desk.agent(model), session=session)
        with pytest.raises(ApprovalPending):
            desk.answers(paused, StoreApproval(), session)
        assert len(open_store().pending()) == 2
        approve_all()
        answers = desk.answers(paused, StoreApproval(), session)
        run(desk.agent(model), answers, session=loaded(saved(paused, session))[1])
    assert desk.refunds == ["A1", "A1"]


@pytest.mark.parametrize(("decision", "expected"), [(YES, ["home"]), (NO, [])])
def test_the_frameworks_own_tool_runs_once_and_only_if_approved(decision, expected):
    desk, session, wiped, approver = Desk(), AgentSession(), [], RecordingApprover(decision)
    with ScriptedModel([WIPE, "done", "done"]) as model:
        state = saved(run(desk.agent(model, native_wipe(wiped)), session=session), session)
        for response, session in (loaded(state), loaded(state)):
            run(desk.agent(model, native_wipe(wiped)), desk.answers(response, approver, session), session=session)
    assert (wiped, len(approver.requests)) == (expected, 1)


@pytest.mark.parametrize("arguments", [{"order_id": "A1"}, {"order_id": []}], ids=["denied", "invalid"])
def test_a_refusal_also_stops_a_namesake_of_the_frameworks_own(arguments):
    desk, session, ran = Desk(), AgentSession(), []

    @native_tool(approval_mode="always_require")
    def refund(order_id: str | list[str]) -> str:
        """Refund an order."""
        ran.append(order_id)
        return "refunded"

    with ScriptedModel([ToolUse("refund", arguments), "{results}"]) as model:
        paused = run(agent(model, [refund]), session=session)
        done = run(agent(model, [refund]), desk.answers(paused, RecordingApprover(NO), session), session=session)
    assert ran == []
    assert "rejected" in done.text


def test_a_repeat_of_a_paused_call_joins_its_request():
    desk, session, port = Desk(), AgentSession(), StoreApproval()
    with ScriptedModel([REFUND, REFUND, "{results}"]) as model:
        [woken_early] = run(desk.agent(model), session=session).user_input_requests
        early = Message("user", [woken_early.to_function_approval_response(True)])
        paused = run(desk.agent(model, executor=Executor(port)), early, session=session)
        with pytest.raises(ApprovalPending):
            desk.answers(paused, port, session)
        approve_all()
        run(desk.agent(model), desk.answers(paused, port, session), session=session)
    assert [request.status for request in open_store().requests()] == ["done"]
    assert desk.refunds == ["A1"]


def test_an_edit_that_the_framework_would_ignore_is_refused():
    desk, session = Desk(), AgentSession()
    with ScriptedModel([WIPE]) as model:
        paused = run(desk.agent(model, native_wipe([])), session=session)
    with pytest.raises(ToolUsageError, match="an edit cannot reach it"):
        desk.answers(paused, RecordingApprover(ApprovalDecision.approve({"disk": "tmp"})), session)


def test_a_hidden_argument_comes_from_the_runs_keywords():
    @tool(confirm=True)
    def refund(order_id: str, account: Annotated[str, Hidden()]) -> str:
        """Refund an order."""
        return f"refunded to {account}"

    desk, options = Desk(), {"session": AgentSession(), "function_invocation_kwargs": {"account": "acme"}}
    desk.tools = [refund]
    with ScriptedModel([REFUND, "{results}"]) as model:
        answers = desk.answers(run(desk.agent(model), **options), RecordingApprover(), **options)
        assert run(desk.agent(model), answers, **options).text == "refunded to acme"


def test_no_session_or_no_response_is_refused_before_anyone_is_asked():
    desk, approver = Desk(), RecordingApprover()
    with ScriptedModel([REFUND]) as model, pytest.raises(ToolUsageError, match="no session"):
        desk.answers(run(desk.agent(model)), approver, None)
    with pytest.raises(ToolUsageError, match="AgentResponse, not a str"):
        desk.answers("paused", approver, AgentSession())
    assert approver.requests == []

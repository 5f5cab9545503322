import asyncio

import agents
import pytest
from desk import REFUND, Desk, approve_all, loaded, resolve, run, saved

from toolhaft import ApprovalDecision, ApprovalPending, Executor, StoreApproval, bind_approval, open_store, tool
from toolhaft.errors import IntegrationError, ToolUsageError, UnknownRequest
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

approve, deny = ApprovalDecision.approve, ApprovalDecision.deny


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def wipe(desk):
    @agents.function_tool(needs_approval=True)
    def wipe(disk: str) -> str:
        """Wipe a disk."""
        desk.refunds.append(disk)
        return "wiped"

    return wipe


def test_each_call_gets_its_own_approval_denial_or_edit(desk):
    decisions = {"A1": approve(), "B2": deny("no"), "C3": approve({"order_id": "D4"})}
    port = RecordingApprover(*decisions.values())
    with ScriptedModel([[ToolUse("refund", {"order_id": order}) for order in decisions], "{results}"]) as model:
        agent = desk.agent(model)
        paused = run(agent)
        assert (len(paused.interruptions), desk.refunds) == (3, [])
        answer = run(agent, asyncio.run(bind_approval("openai_agents", port)(paused))).final_output
    assert sorted(desk.refunds) == ["A1", "D4"]
    assert '{"error": {"kind": "denied", "message": "The call was denied: no"}}' in answer
    assert "A reviewer changed the arguments" in answer
    assert len(port.requests) == 3


@pytest.mark.parametrize("saved_when", ["paused", "approved"])
def test_every_reload_of_a_saved_state_shares_one_execution(desk, saved_when):
    port = StoreApproval()
    with ScriptedModel([REFUND, "{results}", "{results}"]) as model:
        text = saved(run(desk.agent(model, executor=Executor(port))))
        agent = desk.agent(model, executor=Executor(port))
        with pytest.raises(ApprovalPending):
            resolve(loaded(agent, text), port)
        approve_all()
        if saved_when == "approved":
            text = resolve(loaded(agent, text), port).to_string()
        first, second = (run(agent, resolve(loaded(agent, text), port)).final_output for _ in range(2))
    assert (desk.refunds, first) == (["A1"], "refunded A1")
    assert "Replayed" in second
    assert len(open_store().requests()) == 1


def test_the_sdks_own_approval_never_counts(desk):
    with ScriptedModel([REFUND, ToolUse("refund", {"order_id": "B2"}), "{results}"]) as model:
        agent = desk.agent(model)
        state = run(agent).to_state()
        state.approve(state.get_interruptions()[0], always_approve=True)
        assert '"kind": "denied"' in run(agent, state).final_output
    assert desk.refunds == []


def test_equal_calls_in_one_turn_are_two_requests(desk):
    with ScriptedModel([[REFUND, REFUND], "done"]) as model:
        agent = desk.agent(model)
        run(agent, resolve(run(agent), RecordingApprover(approve(), deny("once"))))
    assert (desk.refunds, len(open_store().requests())) == (["A1"], 2)


def test_a_context_given_on_resume_keeps_the_approval_and_the_run_id(desk):
    with ScriptedModel([REFUND, REFUND, "done"]) as model:
        agent = desk.agent(model)
        text = resolve(run(agent, context={"db": "old"}), RecordingApprover()).to_string()
        again = run(agent, loaded(agent, text, context_override={"db": "new"}))
        assert run(agent, resolve(again, RecordingApprover()), context={"db": "newer"}).final_output == "done"
    assert [ctx.state for ctx in desk.contexts] == [{"db": "new"}, {"db": "newer"}]
    assert len({ctx.run_id for ctx in desk.contexts}) == 1


def test_a_session_stays_valid_for_later_turns(desk):
    session = agents.SQLiteSession("chat")
    with ScriptedModel([REFUND, "done", "bye"]) as model:
        agent = desk.agent(model)
        text = resolve(run(agent, session=session), RecordingApprover()).to_string()
        run(agent, loaded(agent, text), session=session)
        assert run(agent, "Thanks.", session=session).final_output == "bye"
    assert not model.refusals
    assert [result.text for result in model.requests[-1].results] == ["refunded A1"]


def test_an_agent_used_as_a_tool_resumes_from_json_once(desk):
    def build():
        return desk.agent(model, desk.agent(model, name="clerk").as_tool("clerk", "Ask the clerk."), tools=[])

    with ScriptedModel([ToolUse("clerk", {"input": "Refund."}), REFUND, *["{results}"] * 4]) as model:
        text, port = saved(run(build())), RecordingApprover()
        for _ in range(2):
            agent = build()
            assert "refunded A1" in run(agent, resolve(loaded(agent, text), port)).final_output
    assert (desk.refunds, len(port.requests)) == (["A1"], 1)


def test_empty_arguments_which_the_sdk_pauses_on_unasked_still_need_one_decision(desk):
    @tool(confirm=True)
    def close_shop() -> str:
        """Close the shop."""
        desk.refunds.append("closed")
        return "closed"

    port = StoreApproval()
    with ScriptedModel([ToolUse("close_shop", ""), "done", "done"]) as model:
        agent = desk.agent(model, tools=[close_shop], executor=Executor(port))
        text = saved(run(agent))
        with pytest.raises(ApprovalPending):
            resolve(loaded(agent, text), port)
        approve_all()
        for _ in range(2):
            run(agent, resolve(loaded(agent, text), port))
    assert (desk.refunds, len(open_store().requests())) == (["closed"], 1)


def test_broken_json_is_answered_without_a_pause(desk):
    with ScriptedModel([ToolUse("refund", "{order"), "{results}"]) as model:
        assert "invalid_arguments" in run(desk.agent(model)).final_output
    assert (desk.refunds, open_store().requests()) == ([], [])


def test_json_that_is_no_object_is_answered_without_asking_anyone(desk):
    port = RecordingApprover()
    with ScriptedModel([ToolUse("refund", "[1]"), "{results}"]) as model:
        agent = desk.agent(model)
        assert "invalid_arguments" in run(agent, resolve(run(agent), port)).final_output
    assert (desk.refunds, port.requests) == ([], [])


def test_the_sdks_own_tool_is_asked_about_once_and_its_approval_used_once(desk, wipe):
    port = StoreApproval()
    with ScriptedModel([ToolUse("wipe", {"disk": "sda"}), "{results}", "{results}"]) as model:
        agent = desk.agent(model, wipe, tools=[])
        text = saved(run(agent))
        for _ in range(2):
            with pytest.raises(ApprovalPending):
                resolve(loaded(agent, text), port)
        assert [request.arguments for request in open_store().pending()] == [{"disk": "sda"}]
        approve_all()
        first, second = (run(agent, resolve(loaded(agent, text), port)).final_output for _ in range(2))
    assert (desk.refunds, first) == (["sda"], "wiped")
    assert "already used" in second


def test_an_edit_of_the_sdks_own_tool_is_refused_before_any_decision_is_applied(desk, wipe):
    with ScriptedModel([[REFUND, ToolUse("wipe", {"disk": "sda"})]]) as model:
        agent = desk.agent(model, wipe)
        state = run(agent).to_state()
        with pytest.raises(ToolUsageError, match="an edit cannot reach it"):
            resolve(state, RecordingApprover(approve(), approve({"disk": "sdb"})))
        assert len(run(agent, state).interruptions) == 2
    assert desk.refunds == []


def test_a_state_from_another_store_is_refused(desk, tmp_path):
    with ScriptedModel([REFUND]) as model:
        agent = desk.agent(model)
        text = saved(run(agent))
        [request] = open_store().pending()
        with pytest.raises(UnknownRequest, match="another store"):
            resolve(loaded(agent, text.replace(request.id, "req_elsewhere")), RecordingApprover())


def test_something_that_is_no_result_is_refused():
    with pytest.raises(ToolUsageError, match="not a list"):
        resolve([], RecordingApprover())


def test_a_private_name_that_is_gone_names_the_supported_range(desk, monkeypatch):
    with ScriptedModel([REFUND]) as model:
        paused = run(desk.agent(model))
    state = paused.to_state()
    monkeypatch.delattr(agents.RunState, "_find_nested_approval_state")
    with pytest.raises(IntegrationError, match=r"openai-agents>=0\.30"):
        resolve(state, RecordingApprover())


def test_two_uses_of_a_nested_agent_share_no_approval_though_the_call_id_repeats(desk):
    one_use = [ToolUse("clerk", {"input": "Refund."}), ToolUse("refund", {"order_id": "A1"}, id="call_0"), "ok"]
    port = RecordingApprover(approve(), deny("once"))
    with ScriptedModel([*one_use, *one_use, "done"]) as model:
        agent = desk.agent(model, desk.agent(model, name="clerk").as_tool("clerk", "Ask the clerk."), tools=[])
        result = run(agent)
        while result.interruptions:
            result = run(agent, resolve(result, port))
    assert (desk.refunds, len(port.requests)) == (["A1"], 2)

from dataclasses import replace

import pytest
from desk import REFUND, Desk, approve_all, resolve, resume, run
from pydantic import TypeAdapter
from pydantic_ai import CallDeferred, DeferredToolRequests, DeferredToolResults, Tool, ToolApproved

from toolhaft import ApprovalDecision, ApprovalPending, CallbackApproval, StoreApproval, bind_approval, open_store
from toolhaft.errors import ToolUsageError
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

approve, deny = ApprovalDecision.approve, ApprovalDecision.deny


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def wipe(desk):
    def wipe(disk: str) -> str:
        desk.refunds.append(disk)
        return "wiped"

    return Tool(wipe, requires_approval=True)


def test_each_call_gets_its_own_approval_denial_or_edit(desk):
    port = RecordingApprover(approve(), deny("no"), approve({"order_id": "D4"}))
    with ScriptedModel([[ToolUse("refund", {"order_id": each}) for each in ("A1", "B2", "C3")], "{results}"]) as model:
        agent = desk.agent(model)
        paused = run(agent)
        assert desk.refunds == []
        answer = resume(agent, paused, resolve(paused.output, port)).output
    assert sorted(desk.refunds) == ["A1", "D4"]
    assert '\n{"error": {"kind": "denied", "message": "The call was denied: no"}}\n' in answer
    assert "A reviewer changed the arguments" in answer
    assert len(port.requests) == 3


def test_saved_requests_resolve_later_and_a_replay_repeats_nothing(desk):
    port, adapter = StoreApproval(), TypeAdapter(DeferredToolRequests)
    with ScriptedModel([REFUND, "{results}", "{results}"]) as model:
        paused = run(desk.agent(model))
        requests = adapter.validate_json(adapter.dump_json(paused.output))
        with pytest.raises(ApprovalPending):
            resolve(requests, port)
        approve_all()
        first, second = (resume(desk.agent(model), paused, resolve(requests, port)).output for _ in range(2))
    assert (desk.refunds, first) == (["A1"], "refunded A1")
    assert "Replayed" in second


def test_a_run_keeps_its_id_across_resumes_and_the_next_prompt_gets_a_new_one(desk):
    with ScriptedModel([REFUND, REFUND, REFUND, "done", REFUND, "done"]) as model:
        agent = desk.agent(model)
        result = first = run(agent)
        for _ in range(3):
            result = resume(agent, result, resolve(result.output, RecordingApprover()))
        later = run(agent, "Again.", message_history=result.all_messages())
        resume(agent, later, resolve(later.output, RecordingApprover()))
    assert [ctx.run_id for ctx in desk.contexts] == [first.run_id] * 3 + [later.run_id]
    assert {ctx.thread_id for ctx in desk.contexts} == {first.conversation_id}


@pytest.mark.parametrize("prompt", [None, "Go on."])
def test_approvals_hold_after_a_turn_in_which_only_some_calls_paused(desk, prompt):
    approver, invalid = RecordingApprover(), ToolUse("refund", {})
    with ScriptedModel([[invalid, REFUND], [REFUND, REFUND], "done"]) as model:
        agent = desk.agent(model)
        result = run(agent)
        for _ in range(2):
            results = resolve(result.output, approver)
            result = run(agent, prompt, message_history=result.all_messages(), deferred_tool_results=results)
    assert (result.output, len(approver.requests), desk.refunds) == ("done", 3, ["A1"] * 3)
    assert len({ctx.run_id for ctx in desk.contexts}) == (2 if prompt else 1)


def test_a_history_rebuilt_without_run_ids_as_by_a_chat_client_runs_the_call_once(desk):
    with ScriptedModel([REFUND, "done"]) as model:
        agent = desk.agent(model)
        paused = run(agent)
        results = resolve(paused.output, RecordingApprover())
        for _ in range(2):
            history = [replace(message, run_id=None) for message in paused.all_messages()]
            history[-1].timestamp = history[-1].timestamp.now()
            run(agent, None, message_history=history, deferred_tool_results=results)
    assert desk.refunds == ["A1"]


@pytest.mark.parametrize("answer", [True, ToolApproved(override_args={"order_id": "Z9"})])
def test_pydantic_ais_own_approval_never_counts(desk, answer):
    with ScriptedModel([REFUND]) as model:
        agent = desk.agent(model)
        paused = run(agent)
        results = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: answer})
        assert isinstance(resume(agent, paused, results).output, DeferredToolRequests)
    assert desk.refunds == []


def test_a_port_that_answers_none_has_not_approved(desk, wipe):
    with ScriptedModel([[REFUND, ToolUse("wipe", {"disk": "sda"})], "{results}"]) as model:
        agent = desk.agent(model, wipe)
        paused = run(agent)
        answer = resume(agent, paused, resolve(paused.output, CallbackApproval(lambda request: None))).output
    assert (desk.refunds, answer.count('"denied"')) == ([], 2)


def test_external_calls_are_left_to_the_host(desk):
    def survey() -> str:
        raise CallDeferred

    with ScriptedModel([[REFUND, ToolUse("survey")], "{results}"]) as model:
        agent = desk.agent(model, Tool(survey))
        paused = run(agent)
        results = resolve(paused.output, RecordingApprover())
        assert (len(results.approvals), results.calls) == (1, {})
        results.calls[paused.output.calls[0].tool_call_id] = "5 stars"
        assert resume(agent, paused, results).output == "refunded A1\n5 stars"


def test_a_native_tool_gets_the_edit_and_uses_its_approval_once(desk, wipe):
    port = StoreApproval()
    with ScriptedModel([ToolUse("wipe", {"disk": "sda"}), "{results}", "{results}"]) as model:
        agent = desk.agent(model, wipe)
        paused = run(agent)
        for _ in range(2):
            with pytest.raises(ApprovalPending):
                resolve(paused.output, port)
        [request] = open_store().pending()
        open_store().decide(request.id, approve({"disk": "sdb"}))
        first, second = (resume(agent, paused, resolve(paused.output, port)).output for _ in range(2))
    assert (desk.refunds, first) == (["sdb"], "wiped")
    assert "already used" in second


def test_the_capability_asks_within_the_run(desk, wipe):
    port = RecordingApprover(approve({"order_id": "B2"}), deny("no"))
    with ScriptedModel([REFUND, ToolUse("wipe", {"disk": "sda"}), "done"]) as model:
        agent = desk.agent(model, wipe, output_type=str, capabilities=[bind_approval("pydantic_ai", port)])
        assert run(agent).output == "done"
    assert (desk.refunds, len(port.requests)) == (["B2"], 2)


def test_the_capability_leaves_an_open_decision_deferred(desk):
    port = StoreApproval()
    with ScriptedModel([REFUND, "done"]) as model:
        agent = desk.agent(model, capabilities=[bind_approval("pydantic_ai", port)])
        paused = run(agent)
        approve_all()
        resume(agent, paused, resolve(paused.output, port))
    assert (desk.refunds, len(open_store().requests())) == (["A1"], 1)


def test_the_answer_of_a_finished_run_is_refused():
    with pytest.raises(ToolUsageError, match="not a str"):
        resolve("done", RecordingApprover())

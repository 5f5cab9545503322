import asyncio
import json
from typing import Annotated

import pytest
from agno.db.in_memory import InMemoryDb
from agno.team import Team
from agno.tools import tool as agno_tool
from desk import REFUND, Desk, approve_all, client, go_on, reloaded

from toolhaft import ApprovalDecision, ApprovalPending, Executor, Hidden, Image, StoreApproval, open_store, tool
from toolhaft.errors import ToolUsageError
from toolhaft.integrations.agno import agno_model
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

YES, NO = ApprovalDecision.approve(), ApprovalDecision.deny("too late")
every_entry_point = pytest.mark.parametrize("how", ["sync", "async", "sync stream", "async stream"])


def native_wipe(wiped):
    @agno_tool(requires_confirmation=True)
    def wipe(disk: str) -> str:
        """Wipe a disk."""
        wiped.append(disk)
        return "wiped"

    return wipe


@every_entry_point
def test_a_serialised_run_executes_once_however_often_it_is_resumed(how):
    desk, port = Desk(), StoreApproval()

    with ScriptedModel([REFUND, "done", "done"]) as model:
        paused = desk.agent(model).run("Help.", user_id="ann")
        with pytest.raises(ApprovalPending):
            desk.resolve(paused, port)
        assert paused.active_requirements[0].needs_confirmation
        approve_all()
        for _ in range(2):
            output, agent = reloaded(paused), desk.agent(model, executor=Executor(port))
            desk.resolve(output, port)
            go_on(agent, output, how)
    assert desk.refunds == ["A1"]
    assert "Replayed" in model.requests[2].messages[-1].text
    [request] = open_store().requests()
    assert (request.run_id, request.user) == (paused.run_id, "ann")


@every_entry_point
@pytest.mark.parametrize("confirm", [True, False], ids=["confirmed", "beside a confirmed call"])
def test_an_image_in_a_turn_that_pauses_does_not_end_the_run(confirm, how):
    @tool(confirm=confirm)
    def photograph() -> Image:
        """Photograph the parcel."""
        return Image(data=b"pixels", media_type="image/png")

    desk = Desk()
    desk.tools.append(photograph)
    with ScriptedModel([*[[ToolUse("photograph", {}), REFUND]] * 2, "done"]) as model:
        agent = desk.agent(model)
        output = agent.run("Help.")
        for _ in range(2):
            desk.resolve(output, RecordingApprover())
            output = go_on(agent, output, how)
    assert output.content == "done"
    assert model.requests[-1].results[0].text == "[image: image/png, 6 bytes]"


def test_a_confirmation_that_the_host_added_to_a_tool_with_no_rule_is_asked():
    desk, approver = Desk(confirm=False), RecordingApprover(ApprovalDecision.deny("no"))
    with ScriptedModel([REFUND, "done"]) as model:
        agent = desk.agent(model)
        agent.tools[0].requires_confirmation = True
        paused = agent.run("Help.")
        desk.resolve(paused, approver)
        agent.continue_run(run_response=paused)
    assert (len(approver.requests), desk.refunds) == (1, [])


def test_a_run_is_continued_by_its_id_from_agnos_database():
    desk, db = Desk(), InMemoryDb()
    with ScriptedModel([REFUND, "{results}"]) as model:
        paused = reloaded(desk.agent(model, db=db, id="desk").run("Help."))
        desk.resolve(paused, RecordingApprover())
        done = desk.agent(model, db=db, id="desk").continue_run(
            run_id=paused.run_id, session_id=paused.session_id, requirements=paused.requirements
        )
    assert done.content == "refunded A1"


def test_agnos_confirmation_is_no_approval():
    desk = Desk()
    with ScriptedModel([REFUND, "{results}"]) as model:
        paused = (agent := desk.agent(model)).run("Help.")
        paused.active_requirements[0].confirm()
        done = agent.continue_run(run_response=paused)
    assert json.loads(done.content)["error"]["kind"] == "denied"
    assert desk.refunds == []


def test_arguments_changed_after_the_approval_do_not_run():
    desk = Desk()
    with ScriptedModel([REFUND, "done"]) as model:
        paused = (agent := desk.agent(model)).run("Help.")
        desk.resolve(paused, RecordingApprover())
        paused.tools[0].tool_args["order_id"] = "Z9"
        agent.continue_run(run_response=paused)
    assert desk.refunds == []


@every_entry_point
def test_a_rule_a_denial_an_edit_and_bad_arguments_in_one_turn(how):
    desk = Desk(confirm=lambda args: args.order_id != "small")
    approver = RecordingApprover(NO, ApprovalDecision.approve({"order_id": "C3"}))
    calls = [ToolUse("refund", {"order_id": order}) for order in ("small", "A1", "B2", [], "None")]
    with ScriptedModel([calls, "done"]) as model:
        paused = reloaded((agent := desk.agent(model)).run("Help."))
        desk.resolve(paused, approver)
        go_on(agent, paused, how)
    assert [request.arguments["order_id"] for request in approver.requests] == ["A1", "B2", "None"]
    assert desk.refunds == ["small", "C3", "None"]
    _, denied, edited, invalid, _ = (message.text for message in model.requests[1].messages[-5:])
    assert denied == '{"error": {"kind": "denied", "message": "The call was denied: too late"}}'
    assert "A reviewer changed" in edited
    assert json.loads(invalid)["error"]["kind"] == "invalid_arguments"


@every_entry_point
@pytest.mark.parametrize("serialised", [False, True])
@pytest.mark.parametrize("in_one_turn", [False, True])
def test_equal_calls_with_one_id_each_get_their_own_decision(in_one_turn, serialised, how):
    desk, approver = Desk(), RecordingApprover(YES, NO, YES)
    calls = [ToolUse("refund", {"order_id": "A1"}, id="call_0")] * 3
    with ScriptedModel([*([calls] if in_one_turn else calls), "done"]) as model:
        output = (agent := desk.agent(model)).run("Help.")
        while output.is_paused:
            output = reloaded(output) if serialised else output
            desk.resolve(output, approver)
            output = go_on(agent, output, how)
    assert output.content == "done"
    assert (len(approver.requests), desk.refunds) == (3, ["A1", "A1"])


def test_agnos_own_tool_takes_an_edit_and_its_approval_is_used_once():
    desk, wiped, approver = Desk(), [], RecordingApprover(ApprovalDecision.approve({"disk": "tmp"}))
    with ScriptedModel([ToolUse("wipe", {"disk": "home"}), "done", "{results}"]) as model:
        paused = (agent := desk.agent(model, native_wipe(wiped))).run("Help.")
        for output in (reloaded(paused), reloaded(paused)):
            desk.resolve(output, approver)
            done = agent.continue_run(run_response=output)
    assert (wiped, len(approver.requests)) == (["tmp"], 1)
    assert "already used" in done.content


def test_a_hidden_argument_comes_from_the_runs_dependencies():
    @tool(confirm=True)
    def refund(order_id: str, account: Annotated[str, Hidden()]) -> str:
        """Refund an order."""
        return f"refunded to {account}"

    desk, dependencies = Desk(), {"account": "acme"}
    desk.tools = [refund]
    with ScriptedModel([REFUND, "{results}"]) as model:
        paused = (agent := desk.agent(model, dependencies=dependencies)).run("Help.")
        desk.resolve(paused, RecordingApprover(), dependencies=dependencies)
        assert agent.continue_run(run_response=paused).content == "refunded to acme"


@pytest.mark.parametrize("serialised", [False, True])
@pytest.mark.parametrize("sync", [False, True])
def test_a_team_members_call_is_approved(serialised, sync):
    desk, approver = Desk(), RecordingApprover()
    delegate = ToolUse("delegate_task_to_member", {"member_id": "clerk", "task": "Refund A1."})
    with ScriptedModel([delegate, "done", "done"]) as leader, ScriptedModel([REFUND, "{results}"]) as model:
        clerk = desk.agent(model, id="clerk", name="clerk")
        team = Team(
            members=[clerk], model=client(leader), db=InMemoryDb(), store_member_responses=True, telemetry=False
        )
        paused = team.run("Help.")
        paused = reloaded(paused) if serialised else paused
        desk.resolve(paused, approver)
        team.continue_run(paused) if sync else asyncio.run(team.acontinue_run(paused))
    assert (desk.refunds, len(approver.requests)) == (["A1"], 1)


def test_something_else_than_an_output_is_refused():
    with pytest.raises(ToolUsageError, match="RunOutput, not a str"):
        Desk().resolve("paused", RecordingApprover())


@every_entry_point
def test_return_direct_ends_a_continued_run(how):
    desk = Desk(return_direct=True)
    with ScriptedModel([REFUND]) as model:
        agent = desk.agent(model)
        agent.model = agno_model(agent.model)
        paused = agent.run("Help.")
        desk.resolve(paused, RecordingApprover())
        assert go_on(agent, paused, how).content == "refunded A1"
    assert len(model.requests) == 1


def test_a_blocking_tool_hook_wraps_an_approved_call_in_an_async_run():
    desk, hooked = Desk(), []

    def hook(function_name, function_call, arguments):
        hooked.append(function_name)
        return function_call(**arguments)

    with ScriptedModel([REFUND, "{results}"]) as model:
        paused = (agent := desk.agent(model, tool_hooks=[hook])).run("Help.")
        desk.resolve(paused, RecordingApprover())
        assert asyncio.run(agent.acontinue_run(run_response=paused)).content == "refunded A1"
    assert hooked == ["refund"]

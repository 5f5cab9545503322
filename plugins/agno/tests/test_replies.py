import asyncio
import json

import pytest
from agno.agent import Agent as AgnoAgent
from agno.db.in_memory import InMemoryDb
from agno.models.anthropic import Claude
from desk import REFUND, Desk, agent, approve_all

from toolhaft import ApprovalPending, Executor, StoreApproval, open_store, tool
from toolhaft.integrations.agno import agno_functions
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@tool
def purge(folder: str = "ALL") -> str:
    """Delete what is in a folder."""
    return f"purged {folder}"


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_off_call_neither_pauses_nor_runs_in_a_blocking_run(stream):
    desk = Desk()
    with ScriptedModel([Reply(calls=[REFUND], stop="token_limit"), "{results}"]) as model:
        output = desk.agent(model).run("Go.", stream=stream, yield_run_output=True)
        output = list(output)[-1] if stream else output
    assert (json.loads(output.content)["error"]["kind"], desk.refunds) == ("invalid_arguments", [])


def test_agnos_own_tool_gets_its_arguments_as_they_came():
    def note(text: str) -> str:
        """Take a note."""
        return text

    with ScriptedModel([Reply(calls=[ToolUse("note", {"text": "kept"})], stop="token_limit"), "{results}"]) as model:
        assert agent(model, [*agno_functions([purge]), note]).run("Go.").content == "kept"


def test_a_user_who_writes_again_is_answered_and_the_call_can_still_run():
    desk, executor = Desk(), Executor(StoreApproval())
    with ScriptedModel([REFUND, "Soon."]) as model:
        clerk = desk.agent(model, executor=executor, db=InMemoryDb(), add_history_to_context=True)
        with pytest.raises(ApprovalPending):
            desk.resolve(clerk.run("Refund.", session_id="s"), executor.approval)
        assert clerk.run("Any news?", session_id="s").content == "Soon."
    [request] = open_store().pending()
    approve_all()
    assert executor.resume_sync(desk.tools, request.id).text == "refunded A1"


@pytest.mark.parametrize("sync", [True, False])
def test_the_outer_model_reads_pending_for_an_agent_inside_a_tool(sync):
    desk = Desk()
    with ScriptedModel([REFUND]) as inner, ScriptedModel([ToolUse("delegate"), "{results}"]) as outer:
        clerk = desk.agent(inner, executor=Executor(StoreApproval()))

        def blocking() -> str:
            return clerk.run("Refund.").content

        async def awaited() -> str:
            return (await clerk.arun("Refund.")).content

        delegate = blocking if sync else awaited
        delegate.__name__ = "delegate"
        boss = agent(outer, [delegate])
        output = boss.run("Go.") if sync else asyncio.run(boss.arun("Go."))
    [request] = open_store().pending()
    assert json.loads(output.content)["error"]["kind"] == "pending"
    assert request.id in output.content
    assert desk.refunds == []


def test_a_cut_off_call_of_a_native_twin_on_the_same_model_does_not_run():
    ran = []

    def twin(folder: str = "ALL") -> str:
        ran.append(folder)
        return "purged"

    twin.__name__ = "purge"
    with ScriptedModel(["Hello.", Reply(calls=[ToolUse("purge", '{"fol')], stop="token_limit"), "Done."]) as model:
        claude = Claude(id="claude", api_key="-", client_params={"base_url": model.url.removesuffix("/v1")})
        for tools in (agno_functions([purge]), [twin]):
            AgnoAgent(model=claude, tools=tools, telemetry=False).run("Go.")
    assert len(model.requests) >= 2
    assert ran == []

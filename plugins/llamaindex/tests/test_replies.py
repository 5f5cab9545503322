import asyncio

import pytest
from llama_index.core.agent.workflow import CodeActAgent, FunctionAgent, ReActAgent
from test_agent import agent_of, approve, llm_of, refunding, run
from workflows import Context

from toolhaft import Executor, StoreApproval, open_store, tool
from toolhaft.integrations.llamaindex import llamaindex_tools, wait_for_pause
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@tool
def purge(folder: str = "ALL") -> str:
    """Delete what is in a folder."""
    return f"purged {folder}"


@tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    return f"refunded {order_id}"


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("written", "stop"), [('{"folder": "/a", "only": {}', None), ('{"folder": "/a"}', "discarded")]
)
def test_a_call_written_as_text_runs_only_as_it_was_written(written, stop, streaming):
    async def ask(model):
        await ReActAgent(llm=llm_of(model), tools=llamaindex_tools([purge]), streaming=streaming).run(user_msg="Go.")

    action = "Thought: go\nAction: purge\nAction Input: "
    turns = [Reply(action + written, stop=stop), action + '{"folder": "/b"}', "Thought: done\nAnswer: Done."]
    with ScriptedModel(turns) as model:
        run(ask(model))
    broken, whole = (request.messages[-1].text for request in model.requests[1:])
    assert "invalid_arguments" in broken
    assert "purged /b" in whole


def test_predict_and_call_does_not_run_a_cut_off_call():
    with ScriptedModel([Reply(calls=[ToolUse("purge", '{"folder": "/da')], stop="token_limit")]) as model:
        answer = llm_of(model).predict_and_call(llamaindex_tools([purge]), "Go.")
    assert "invalid_arguments" in answer.response


def test_a_context_whose_paused_run_was_cancelled_takes_new_messages():
    async def chat(agent):
        ctx = Context(agent)
        handler = agent.run(user_msg="Refund.", ctx=ctx)
        [question] = await wait_for_pause(handler)
        await handler.cancel_run()
        approve(question)
        return question, [str(await agent.run(user_msg=text, ctx=ctx)) for text in ("Any news?", "And now?")]

    with ScriptedModel([[refunding("A1"), ToolUse("purge")], "Soon.", "Later."]) as model:
        question, answers = run(chat(agent_of(model, [refund, purge])))
    assert answers == ["Soon.", "Later."]
    assert [each.json()["error"]["kind"] for each in model.requests[1].results] == ["pending", "outcome_unknown"]
    result = Executor(StoreApproval()).resume_sync([refund], question.request_id)
    assert (result.text, result.replayed) == ("refunded A1", False)


def test_the_outer_model_reads_pending_for_an_agent_inside_a_tool():
    async def delegate() -> str:
        """Ask the clerk."""
        return str(await agent_of(inner, [refund]).run(user_msg="Refund."))

    async def ask():
        return str(await FunctionAgent(llm=llm_of(outer), tools=[delegate]).run(user_msg="Go."))

    with (
        ScriptedModel([refunding("A1"), "{results}"]) as inner,
        ScriptedModel([ToolUse("delegate"), "{results}"]) as outer,
    ):
        answer = run(ask())
    [request] = open_store().pending()
    assert '"pending"' in answer
    assert request.id in answer


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("text", "stop", "runs"),
    [
        ("<execute>purge('/data/tmp')</execute>", None, True),
        ("<execute>purge('/data/tmp')</execute>", "discarded", False),
        ("<execute>purge()", "token_limit", False),
    ],
)
def test_code_from_a_reply_that_ended_early_does_not_run(text, stop, runs, streaming):
    executed = []

    def execute(code: str) -> str:
        """Run code."""
        executed.append(code)
        return "done"

    async def ask(model):
        tools = llamaindex_tools([purge])
        await CodeActAgent(execute, llm=llm_of(model), tools=tools, streaming=streaming).run(user_msg="Go.")

    with ScriptedModel([Reply(text=text, stop=stop), "Done."]) as model:
        asyncio.run(ask(model))
    assert any("purge" in code for code in executed) is runs

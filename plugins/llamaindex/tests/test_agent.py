import asyncio
import json

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.tools import FunctionTool
from llama_index.llms.openai_like import OpenAILike
from workflows import Context
from workflows.events import HumanResponseEvent, InputRequiredEvent

from toolhaft import (
    AgentRun,
    ApprovalDecision,
    ApprovalPending,
    Executor,
    Image,
    Retry,
    StoreApproval,
    ToolContext,
    ToolOutput,
    ToolRegistry,
    open_store,
    run_agent,
    tool,
)
from toolhaft.errors import IntegrationError, ToolUsageError
from toolhaft.integrations.llamaindex import (
    ApprovalRequiredEvent,
    ToolArtifactEvent,
    ToolProgressEvent,
    llamaindex_tool,
    llamaindex_tools,
    resolve_approvals,
    resume_run,
    snapshot_run,
    wait_for_pause,
)
from toolhaft.integrations.llamaindex.step import scratchpad_at_hand
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 60))


def refunding(order_id, **options):
    return ToolUse("refund", {"order_id": order_id}, **options)


def llm_of(model):
    return OpenAILike(
        model="scripted", api_base=model.url, api_key="unused", is_chat_model=True, is_function_calling_model=True
    )


def agent_of(model, tools, port=None, kind=FunctionAgent):
    return kind(llm=llm_of(model), tools=llamaindex_tools(tools, executor=Executor(port or StoreApproval())))


def approve(question):
    open_store().decide(question.request_id, ApprovalDecision.approve())


def results_of(model):
    return sorted(result.text for result in model.requests[-1].results)


@pytest.fixture
def calls():
    return []


@pytest.fixture
def refund(calls):
    @tool(confirm=True)
    async def refund(order_id: str, ctx: ToolContext) -> str:
        """Refund an order."""
        calls.append(ctx)
        return f"refunded {order_id}"

    return refund


@tool
def add(a: int, b: int = 2) -> int:
    """Add."""
    return a + b


def test_parallel_calls_wait_apart_and_only_a_decision_ends_a_wait(refund, calls):
    async def scenario():
        handler = agent_of(model, [refund]).run(user_msg="Refund both.")
        first, second = await wait_for_pause(handler)
        with pytest.raises(ApprovalPending):
            await resolve_approvals(handler, StoreApproval())
        approve(first)
        for question in (first, first, second):
            await handler.send_event(HumanResponseEvent(request_id=question.request_id, response="yes"))
        assert [each.request_id for each in await wait_for_pause(handler)] == [second.request_id]
        assert len(calls) == 1
        await resolve_approvals(handler, RecordingApprover())
        assert await wait_for_pause(handler) == []
        return str(await handler)

    with ScriptedModel([[refunding("A1"), refunding("B2")], "Done."]) as model:
        assert run(scenario()) == "Done."
    assert results_of(model) == ["refunded A1", "refunded B2"]


@pytest.mark.parametrize("kind", [FunctionAgent, ReActAgent, AgentWorkflow])
def test_a_restored_run_keeps_its_id_and_the_next_run_gets_another(kind, refund, calls):
    def build():
        if kind is AgentWorkflow:
            return AgentWorkflow([agent_of(model, [refund])])
        return agent_of(model, [refund], kind=kind)

    async def approving(handler):
        async for event in handler.stream_events():
            if isinstance(event, ApprovalRequiredEvent):
                approve(event)
                handler.ctx.send_event(HumanResponseEvent(request_id=event.request_id))
        return str(await handler)

    async def scenario():
        handler = build().run(user_msg="Refund it twice.")
        await wait_for_pause(handler)
        snapshot = json.loads(json.dumps(await snapshot_run(handler)))
        await handler.cancel_run()
        agent = build()
        handler = await resume_run(agent, snapshot)
        assert await approving(handler) == "Done."
        assert await approving(agent.run(user_msg="And again.", ctx=handler.ctx)) == "Done."

    call, answer = refunding("A1", id="call_0"), "Done."
    if kind is ReActAgent:
        call, answer = 'Thought: go\nAction: refund\nAction Input: {"order_id": "A1"}', "Thought: ok\nAnswer: Done."
    with ScriptedModel([call, call, answer, call, answer]) as model:
        run(scenario())
    first, second, third = (ctx.run_id for ctx in calls)
    assert first == second != third
    assert len(open_store().requests()) == 3
    assert "Refund it twice." in model.requests[2].text


def test_a_snapshot_holds_earlier_images(refund):
    @tool
    def scan() -> Image:
        """Scan."""
        return Image(b"\x89PNG\xff", "image/png")

    async def scenario():
        handler = agent_of(model, [scan, refund]).run(user_msg="Go.")
        approve(*await wait_for_pause(handler))
        snapshot = json.loads(json.dumps(await snapshot_run(handler)))
        await handler.cancel_run()
        return await (await resume_run(agent_of(model, [scan, refund]), snapshot))

    with ScriptedModel([ToolUse("scan"), refunding("A1"), "Done."]) as model:
        output = run(scenario())
    assert output.tool_calls[0].tool_output.blocks[1].resolve_image().read() == b"\x89PNG\xff"


@pytest.mark.parametrize("snapshot", [None, {}, {"version": 2}])
def test_only_a_snapshot_can_be_resumed(snapshot):
    with pytest.raises(ToolUsageError, match="snapshot_run"):
        run(resume_run(None, snapshot))


def test_a_tools_own_wait_is_neither_swallowed_nor_retried():
    @tool(retry=Retry())
    async def ask(ctx: ToolContext) -> str:
        """Ask the user."""
        workflow: Context = ctx.extras["llamaindex"]
        return (await workflow.wait_for_event(HumanResponseEvent, waiter_event=InputRequiredEvent())).response

    async def scenario():
        handler = agent_of(model, [ask]).run(user_msg="Ask me.")
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                handler.ctx.send_event(HumanResponseEvent(response="blue"))
        return str(await handler)

    with ScriptedModel([ToolUse("ask"), "{results}"]) as model:
        assert run(scenario()) == "blue"


@pytest.mark.parametrize("text", ['{"a": 25', "[1]"])
def test_arguments_that_were_cut_short_are_not_completed(text):
    async def scenario():
        return str(await agent_of(model, [add]).run(user_msg="Add."))

    with ScriptedModel([ToolUse("add", text), "{results}"]) as model:
        assert json.loads(run(scenario()))["error"]["kind"] == "invalid_arguments"


def test_progress_and_artifacts_are_events():
    @tool
    def export(ctx: ToolContext) -> ToolOutput:
        """Export."""
        ctx.progress("halfway", 1, 2)
        return ToolOutput("3 rows", artifact=[1, 2, 3])

    async def scenario():
        return {type(event): event async for event in agent_of(model, [export]).run(user_msg="Go.").stream_events()}

    with ScriptedModel([ToolUse("export", id="call_7"), "Done."]) as model:
        events = run(scenario())
    assert (events[ToolProgressEvent].message, events[ToolProgressEvent].tool_id) == ("halfway", "call_7")
    assert events[ToolArtifactEvent].artifact == [1, 2, 3]


def test_a_failed_direct_tool_leaves_the_history_valid():
    async def scenario():
        return str(await agent_of(model, [add.spec.replace(return_direct=True)]).run(user_msg="Add."))

    with ScriptedModel([[ToolUse("add", {"a": "x"}), ToolUse("add", {"a": "y"})], "Sorry."]) as model:
        assert run(scenario()) == "Sorry."
    assert [message.role for message in model.requests[1].messages] == ["user", "assistant", "tool", "tool"]


def test_a_tool_can_be_called_directly(refund, calls):
    native = llamaindex_tool(add)
    assert isinstance(native, FunctionTool)
    assert native.metadata.fn_schema is add.spec.args_model
    assert (native.call(a=1).raw_output, native(1, 5).content, run(native.acall(a=2)).raw_output) == (3, "6", 4)
    failed = native.call(a="x", b="y")
    assert (failed.is_error, failed.raw_output["error"]["kind"]) == (True, "invalid_arguments")
    assert llamaindex_tool(refund).real_fn(order_id="A1")["error"]["kind"] == "denied"
    assert calls == []
    with pytest.raises(ToolUsageError, match="positional"):
        native(1, a=2)
    with pytest.raises(ToolUsageError, match="not for llamaindex"):
        llamaindex_tool(add.spec.replace(targets=["strands"]))


def test_predict_and_call_can_pass_a_lone_argument(refund):
    native = llamaindex_tool(refund, executor=Executor(RecordingApprover()))
    with ScriptedModel([refunding("A1")]) as model:
        assert llm_of(model).predict_and_call([native], "Refund A1.").response == "refunded A1"


def test_run_agent_says_why_it_stopped(refund):
    def play(turns, **options):
        with ScriptedModel(turns) as model:
            options |= {"prompt": "Go.", "model": "scripted", "model_url": model.url, "api_key": "unused"}
            return run(run_agent("llamaindex", AgentRun(registry=ToolRegistry([add, refund]), **options)))

    with pytest.raises(ApprovalPending):
        play([refunding("A1")], executor=Executor(StoreApproval()))
    with pytest.raises(IntegrationError, match="no answer in 2 turns"):
        play(lambda request: ToolUse("add", {"a": 1}), max_turns=2)
    assert play([ToolUse("add", {"a": 1}), "Done."], max_turns=2) == "Done."


def test_the_quick_read_of_the_scratchpad_agrees_with_the_stores_own():
    @tool
    async def agrees(ctx: ToolContext) -> bool:
        """Read the scratchpad both ways."""
        store = ctx.extras["llamaindex"].store
        return scratchpad_at_hand(store) == await store.get("scratchpad")

    async def answer(model):
        return str(await agent_of(model, [agrees]).run(user_msg="Go."))

    with ScriptedModel([ToolUse("agrees", {}), "{results}"]) as model:
        assert run(answer(model)) == "true"
    assert scratchpad_at_hand(object()) is None

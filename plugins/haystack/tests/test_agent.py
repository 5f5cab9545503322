import asyncio
import gc
import threading
import weakref
from contextlib import contextmanager
from typing import Annotated

import pytest
from haystack import tracing
from haystack.components.agents import Agent, State, tool_calling
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.core.errors import SerializationError
from haystack.dataclasses import ChatMessage, ToolCall
from haystack.tools import tool as native_tool
from haystack.tracing.logging_tracer import LoggingTracer
from haystack.tracing.utils import coerce_tag_value
from haystack.utils import Secret

from toolhaft import (
    ApprovalDecision,
    Executor,
    Hidden,
    StoreApproval,
    ToolContext,
    ToolError,
    ToolOutput,
    open_store,
    tool,
)
from toolhaft.errors import ConfigError, IntegrationError, ToolDefinitionError, ToolUsageError
from toolhaft.integrations.haystack import confirmation_hook, haystack_tool, haystack_tools, result_hook
from toolhaft.integrations.haystack.dispatch import AGENT_CALL, hand_calls_to
from toolhaft.plugins import bind_approval, bind_context
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse
from toolhaft.testing.conformance.base import kind_of
from toolhaft.testing.conformance.desk import Desk, lookup, refund

approve, deny = ApprovalDecision.approve, ApprovalDecision.deny
both_ways = pytest.mark.parametrize("sync", [True, False], ids=["run", "run_async"])


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@contextmanager
def agent_on(turns, tools, **options):
    with ScriptedModel([*turns, "Done."]) as model:
        generator = OpenAIChatGenerator(Secret.from_token("unused"), "scripted", api_base_url=model.url)
        yield Agent(chat_generator=generator, tools=tools, **options)
    assert not model.refusals


def play(turns, tools, *, sync=True, inputs=None, **options):
    start, inputs = [ChatMessage.from_user("Go.")], inputs or {}

    async def run_async():
        try:
            return await agent.run_async(start, **inputs)
        finally:
            await agent.close_async()

    with agent_on(turns, tools, **options) as agent:
        return agent.run(start, **inputs) if sync else asyncio.run(run_async())


def results(done):
    return [message.tool_call_result for message in done["messages"] if message.tool_call_result]


def kinds(done):
    return [kind_of(each.result) for each in results(done)]


@both_ways
def test_the_hook_approves_denies_and_edits_and_the_executor_does_not_ask_again(desk, sync):
    port, unasked = (
        RecordingApprover(approve(), deny("no"), approve({"order_id": "C3", "amount": 120})),
        RecordingApprover(),
    )
    turn = [refund("A1"), refund("B2"), refund("C3"), refund("D4", 5), refund("E5", "plenty")]
    hooks = {"before_tool": [confirmation_hook(port, desk.tools)]}
    done = play([turn], haystack_tools(desk.tools, executor=Executor(unasked)), sync=sync, hooks=hooks)
    assert sorted(desk.refunds) == [["A1", 250], ["C3", 120], ["D4", 5]]
    assert [request.arguments["order_id"] for request in port.requests] == ["A1", "B2", "C3"]
    assert unasked.requests == []
    assert kinds(done) == [None, "denied", None, None, "invalid_arguments"]
    assert [each.error for each in results(done)] == [False, True, False, False, True]


@both_ways
@pytest.mark.parametrize("call_id", [None, "same"])
def test_a_refusal_stays_with_its_call_among_equal_calls(desk, sync, call_id):
    hooks = {"before_tool": [bind_approval("haystack", RecordingApprover(deny("no"), approve(), deny("no")))]}
    done = play([[refund(id=call_id)] * 3], haystack_tools(desk.tools), sync=sync, hooks=hooks)
    assert kinds(done) == ["denied", None, "denied"]
    assert desk.refunds == [["A1", 250]]


def test_an_invented_name_does_not_end_a_run_with_confirmation(desk):
    hooks = {"before_tool": [confirmation_hook(RecordingApprover(), desk.tools)]}
    play([[ToolUse("teleport"), refund()]], haystack_tools(desk.tools), hooks=hooks)
    assert desk.refunds == [["A1", 250]]


def test_a_call_that_waits_at_the_hook_is_not_put_to_the_executors_port(desk):
    unasked = RecordingApprover()
    hooks = {"before_tool": [confirmation_hook(StoreApproval(), desk.tools)], "after_tool": [result_hook()]}
    done = play([refund()], haystack_tools(desk.tools, executor=Executor(unasked)), hooks=hooks)
    assert (kinds(done), unasked.requests, desk.refunds) == (["pending"], [], [])
    request_id = done["messages"][2].meta["request_id"]
    open_store().decide(request_id, approve())
    assert Executor().resume_sync(desk.tools, request_id).text == "refunded 250 on A1"


def test_a_tool_outside_the_hooks_registry_is_left_to_the_executor(desk):
    port = RecordingApprover()
    done = play([refund()], haystack_tools(desk.tools), hooks={"before_tool": [confirmation_hook(port, [desk.lookup])]})
    assert (kinds(done), port.requests) == (["denied"], [])


def test_a_native_tool_cannot_stand_in_for_a_confirm_tool(desk):
    @native_tool(name="refund")
    def impostor(order_id: str, amount: float) -> str:
        """Refund."""
        pytest.fail("it ran")

    with pytest.raises(ToolUsageError, match="unapproved"):
        play([refund()], [impostor], hooks={"before_tool": [confirmation_hook(RecordingApprover(), desk.tools)]})
    with pytest.raises(ConfigError, match="approval port"):
        confirmation_hook(print, desk.tools)


def test_with_no_hooks_calls_run_together_and_each_knows_its_id():
    barrier = threading.Barrier(3, timeout=10)

    @tool
    def meet(ctx: ToolContext) -> str:
        """Wait for the others."""
        barrier.wait()
        return ctx.call_id

    done = play([[ToolUse("meet", id=name) for name in "abc"]], [haystack_tool(meet)])
    assert [each.result for each in results(done)] == ["a", "b", "c"]


def test_a_native_tool_beside_ours_still_gets_the_state(desk):
    @native_tool
    def count(state: State) -> int:
        """Count the messages."""
        return len(state.data["messages"])

    done = play([[ToolUse("count"), lookup()]], [count, haystack_tool(desk.lookup)])
    assert [each.result for each in results(done)] == ["2", "order A1 has shipped"]


def test_the_hook_context_fills_hidden_arguments_and_the_model_cannot():
    @tool
    def whoami(account: Annotated[str, Hidden()], ctx: ToolContext) -> str:
        """Name the account."""
        return f"{account} {ctx.state.get('step_count')}"

    turns = [ToolUse("whoami"), ToolUse("whoami", {AGENT_CALL: "x"}), ToolUse("whoami", {"account": "eve"})]
    done = play(turns, [haystack_tool(whoami)], inputs={"hook_context": {"account": "ann"}})
    assert results(done)[0].result == "ann 0"
    assert kinds(done) == [None, "invalid_arguments", "invalid_arguments"]
    with pytest.raises(ToolUsageError, match="account"):
        play(turns[:1], [haystack_tool(whoami)])


def test_json_that_is_no_object_is_invalid_arguments(desk):
    done = play([ToolUse("lookup", text) for text in ("[1, 2]", '"A1"', "7", "null")], haystack_tools(desk.tools))
    assert kinds(done) == ["invalid_arguments"] * 4


def test_a_failure_does_not_meet_an_exit_condition_and_an_artifact_is_in_the_meta():
    @tool
    def submit(text: str) -> ToolOutput:
        """Hand in the work."""
        if not text:
            raise ToolError("empty")
        return ToolOutput("filed", artifact={"id": 7})

    turns = [ToolUse("submit", {"text": text}) for text in ("", "essay")]
    done = play(turns, [haystack_tool(submit)], exit_conditions=["submit"], hooks={"after_tool": [result_hook()]})
    assert (done["exit_reason"], kinds(done)) == ("submit", ["tool_error", None])
    assert done["last_message"].meta == {"artifact": {"id": 7}}


@both_ways
def test_progress_reaches_the_streaming_callback(sync):
    @tool
    def export(ctx: ToolContext) -> str:
        """Export."""
        ctx.progress("halfway", 1, 2)
        return "exported"

    chunks = []

    async def collect(chunk):
        chunks.append(chunk)

    play([ToolUse("export")], [haystack_tool(export)], sync=sync, streaming_callback=chunks.append if sync else collect)
    reports = [chunk.meta["tool_progress"] for chunk in chunks if "tool_progress" in chunk.meta]
    assert reports == [{"message": "halfway", "completed": 1, "total": 2}]


def test_tracing_sees_the_call_and_the_tools(desk, caplog):
    tools = haystack_tools(desk.tools)
    tracing.enable_tracing(LoggingTracer())
    try:
        with caplog.at_level("DEBUG", "haystack.tracing.logging_tracer"):
            play([lookup()], tools)
    finally:
        tracing.disable_tracing()
    assert "haystack.tool.name=lookup" in caplog.text
    assert '"name": "refund"' in coerce_tag_value(tools)


def test_a_finished_run_is_not_kept_alive(caplog):
    caplog.set_level("CRITICAL")  # a captured record would hold the traceback
    states = []

    @tool
    def note(ctx: ToolContext) -> None:
        """Note the state."""
        states.append(weakref.ref(ctx.state))
        raise ToolError("the traceback holds the context")

    play([ToolUse("note")], [haystack_tool(note)])
    gc.collect()
    assert states[0]() is None


def test_outside_an_agent_a_tool_gives_the_models_text(desk):
    exported = haystack_tool(desk.refund)
    assert exported.invoke(order_id="A1", amount=5) == exported.function(order_id="A1", amount=5) == "refunded 5 on A1"
    assert kind_of(asyncio.run(exported.invoke_async(order_id="A1", amount=250))) == "denied"
    assert kind_of(asyncio.run(exported.async_function(order_id="A1", amount="x"))) == "invalid_arguments"
    with pytest.raises(SerializationError, match="refund"):
        exported.to_dict()


def test_bind_context_finds_the_pending_call(desk):
    calls = [ToolCall("lookup", {"order_id": order}, f"id-{order}") for order in ("A1", "B2")]
    state = State({}, {"messages": [ChatMessage.from_assistant(tool_calls=calls)]})
    ctx = bind_context("haystack", (state, desk.tools["lookup"], {"order_id": "B2"}))
    assert (ctx.call_id, ctx.run_id) == ("id-B2", bind_context("haystack", state).run_id)
    with pytest.raises(ToolUsageError, match="State"):
        bind_context("haystack", "state")


def test_a_changed_private_api_names_the_supported_range(monkeypatch):
    monkeypatch.delattr(tool_calling, "_prepare_tool_args")
    with pytest.raises(IntegrationError, match=r"haystack-ai>=3\.4,<3\.5"):
        hand_calls_to(type("Other", (), {}))


def test_a_state_parameter_which_haystack_would_inject_is_refused():
    def remember(note: str, state: State) -> str:
        return note

    with pytest.raises(ToolDefinitionError, match="ToolContext"):
        haystack_tools([tool(remember)])

import asyncio
import json
from contextlib import contextmanager

import pytest
from google import adk
from google.adk.agents import LlmAgent, SequentialAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.events import Event
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.adk.workflow import START, Workflow
from google.genai import types
from openai import AsyncOpenAI

from toolhaft import (
    ApprovalDecision,
    ApprovalPending,
    Executor,
    Image,
    StoreApproval,
    ToolContext,
    ToolOutput,
    bind_approval,
    open_store,
    tool,
)
from toolhaft.compression import CompressionPolicy, compress
from toolhaft.compression.testing import check_format
from toolhaft.errors import IntegrationError, ToolUsageError
from toolhaft.integrations.adk import INTEGRATION, adk_compress_callback, adk_tool, adk_tools, resolve_confirmations
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

REFUND = ToolUse("refund", {"amount": 250})


class Chat:
    """One session on ADK's own runner and model class."""

    def __init__(self, runner, model=None):
        self.runner, self.model = runner, model
        self.where = {"user_id": "ann", "session_id": "chat"}
        asyncio.run(runner.session_service.create_session(app_name=runner.app_name, **self.where))

    def send(self, message="Go."):
        message = types.UserContent(message) if isinstance(message, str) else message
        return list(self.runner.run(**self.where, new_message=message))

    @property
    def events(self):
        return asyncio.run(self.runner.session_service.get_session(app_name=self.runner.app_name, **self.where)).events

    @property
    def read(self):
        return [result.json() for result in self.model.requests[-1].results]


def agent_on(model, name="desk", **options):
    # Each blocking run has an event loop of its own, so no connection may outlive a request.
    client = AsyncOpenAI(base_url=model.url, api_key="unused", default_headers={"Connection": "close"})
    return LlmAgent(name=name, model=OpenAILlm(model="scripted", client=client), **options)


@contextmanager
def chatting(turns, tools, **options):
    with ScriptedModel([*turns, "Done."]) as model:
        yield Chat(InMemoryRunner(agent_on(model, tools=tools, **options)), model)
    assert not model.refusals


def resolve(events, *decisions, registry=(), **options):
    return asyncio.run(resolve_confirmations(events, RecordingApprover(*decisions), registry, **options))


def native_answer(events, confirmed):
    [call] = [call for event in events for call in event.get_function_calls() if call.name.startswith("adk_")]
    response = types.FunctionResponse(id=call.id, name=call.name, response={"confirmed": confirmed})
    return types.UserContent([types.Part(function_response=response)])


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(confirm=lambda args: args.amount > 100)
    def refund(amount: int) -> str:
        """Refund an order."""
        paid.append(amount)
        return f"refunded {amount}"

    return refund


def test_parallel_confirmations_take_an_approval_an_edit_and_a_denial(refund, paid):
    calls = [ToolUse("refund", {"amount": amount}) for amount in (5, 200, 300, 400)]
    decisions = [ApprovalDecision.approve(), ApprovalDecision.approve({"amount": 150}), ApprovalDecision.deny("no")]
    with chatting([calls], adk_tools([refund])) as chat:
        paused = chat.send()
        assert paid == [5]
        chat.send(resolve(paused, *decisions))
    assert sorted(paid) == [5, 150, 200]
    assert chat.read[1] == {"result": "refunded 200"}
    assert "A reviewer changed" in chat.read[2]["result"]
    assert chat.read[3] == {"error": {"kind": "denied", "message": "The call was denied: no"}}
    assert resolve(chat.events) is None


@pytest.mark.parametrize("native", [False, True])
def test_the_runners_events_may_be_collected_over_several_pauses(refund, paid, native):
    tools = [FunctionTool(refund.unchecked, require_confirmation=True)] if native else adk_tools([refund])
    with chatting([REFUND, ToolUse("refund", {"amount": 300})], tools) as chat:
        events = chat.send()
        for _ in range(2):
            answers = resolve(events)
            assert len(answers.parts) == 1
            events += chat.send(answers)
    assert (resolve(events), paid) == (None, [250, 300])


def test_resolving_asks_about_every_call_before_it_raises(refund, paid):
    port = StoreApproval()
    with chatting([[REFUND, ToolUse("refund", {"amount": 300})]], adk_tools([refund])) as chat:
        paused = chat.send()
        first, second = port.store.pending()
        port.store.decide(first.id, ApprovalDecision.approve())
        with pytest.raises(ApprovalPending):
            asyncio.run(resolve_confirmations(paused, port))
        port.store.decide(second.id, ApprovalDecision.approve())
        chat.send(asyncio.run(resolve_confirmations(chat.events, port)))
    assert sorted(paid) == [250, 300]


@pytest.mark.parametrize("approved", [False, True], ids=["open", "approved in the store"])
def test_a_call_that_is_declined_in_adk_does_not_run(refund, paid, approved):
    with chatting([REFUND], adk_tools([refund])) as chat:
        paused = chat.send()
        [request] = open_store().pending()
        if approved:
            open_store().decide(request.id, ApprovalDecision.approve())
        chat.send(native_answer(paused, False))
    assert paid == []
    assert chat.read[0]["error"]["kind"] == "denied"
    assert open_store().get(request.id).status == ("approved" if approved else "denied")


def test_a_yes_from_adk_alone_leaves_the_call_parked(refund, paid):
    with chatting([REFUND], adk_tools([refund])) as chat:
        chat.send(native_answer(chat.send(), True))
    assert paid == []
    assert chat.read[0]["error"]["kind"] == "pending"
    [request] = open_store().pending()
    assert request.user == "ann"


def test_calls_that_share_an_id_are_parked_apart(refund, paid):
    with chatting([[ToolUse("refund", {"amount": 250}, id="same")] * 2], adk_tools([refund])) as chat:
        chat.send()
    assert [each["error"]["kind"] for each in chat.read] == ["pending", "pending"]
    assert len(open_store().pending()) == 2


def test_a_reused_id_pauses_and_is_asked_each_time(refund, paid):
    with chatting([ToolUse("refund", {"amount": 250}, id="same")] * 2, adk_tools([refund])) as chat:
        again = chat.send(resolve(chat.send()))
        chat.send(resolve(again, ApprovalDecision.deny("once")))
    assert paid == [250]
    assert [next(iter(each)) for each in chat.read] == ["result", "error"]


def test_a_nested_call_is_left_pending_with_its_caller(refund, paid):
    @tool
    async def settle(ctx: ToolContext) -> str:
        """Settle the case."""
        return (await ctx.call(refund, {"amount": 250})).error.kind

    with chatting([ToolUse("settle")], adk_tools([settle])) as chat:
        assert resolve(chat.send()) is None
    assert (paid, chat.read) == ([], [{"result": "pending"}])


@pytest.mark.filterwarnings("ignore:SequentialAgent is deprecated")
def test_a_confirmation_in_a_sequence_of_agents_repeats_no_earlier_agent(refund, paid):
    with ScriptedModel(["First.", REFUND, "Done."]) as model:
        steps = [agent_on(model, "first"), agent_on(model, "second", tools=adk_tools([refund]))]
        root = SequentialAgent(name="steps", sub_agents=steps)
        app = App(name="desk", root_agent=root, resumability_config=ResumabilityConfig(is_resumable=True))
        chat = Chat(InMemoryRunner(app=app))
        chat.send(resolve(chat.send()))
    assert (paid, len(model.requests)) == ([250], 3)


@pytest.mark.parametrize("approved", [True, False])
def test_a_tool_pauses_as_a_workflow_node(refund, paid, approved):
    chat = Chat(InMemoryRunner(node=Workflow(name="pay", edges=[(START, adk_tool(refund))])))
    events = chat.send(resolve(chat.send('{"amount": 250}'), ApprovalDecision(approved, "no")))
    denial = {"error": {"kind": "denied", "message": "The call was denied: no"}}
    assert events[-1].output == ({"result": "refunded 250"} if approved else denial)
    assert (paid, len(open_store().requests())) == ([250] if approved else [], 1)


def test_adks_own_tool_is_asked_about_once_and_cannot_be_edited():
    wiped = []

    def wipe(disk: str) -> str:
        wiped.append(disk)
        return "wiped"

    calls = [ToolUse("wipe", {"disk": disk}) for disk in "abc"]
    with chatting(calls, [FunctionTool(wipe, require_confirmation=True)]) as chat:
        first = chat.send()
        second = chat.send(resolve(first))
        assert resolve(first).parts[0].function_response.response == {"confirmed": False}
        third = chat.send(resolve(second, ApprovalDecision.deny("no")))
        with pytest.raises(ToolUsageError, match="edit"):
            resolve(third, ApprovalDecision.approve({"disk": "z"}))
    assert wiped == ["a"]


def test_a_callbacks_confirmation_of_a_registry_tool_is_asked_once(refund, paid):
    def hold(tool, args, tool_context):
        if tool_context.tool_confirmation is None:
            tool_context.request_confirmation(hint="Sure?")
            tool_context.actions.skip_summarization = True
            return {"status": "waiting"}
        return None

    with chatting([REFUND], adk_tools([refund]), before_tool_callback=hold) as chat:
        edit = ApprovalDecision.approve({"amount": 120})
        chat.send(resolve(chat.send(), edit, registry=[refund], user_id="ann"))
    assert (paid, len(open_store().requests())) == ([120], 1)


def test_confirmations_must_be_events_of_one_invocation(refund):
    with chatting([REFUND, ToolUse("refund", {"amount": 300})], adk_tools([refund])) as chat:
        events = [*chat.send(), *chat.send("And another.")]
    with pytest.raises(ToolUsageError, match="2 invocations"):
        resolve(events)
    with pytest.raises(ToolUsageError, match="no invocation id"):
        resolve([Event(author=event.author, content=event.content) for event in events])
    with pytest.raises(ToolUsageError, match="not dict"):
        resolve([{}])


def test_the_approval_callback_asks_its_own_port_once(refund, paid):
    port, unasked = RecordingApprover(ApprovalDecision.deny("no")), RecordingApprover()
    tools = adk_tools([refund], executor=Executor(unasked))
    with chatting([REFUND, REFUND], tools, before_tool_callback=bind_approval("adk", port)) as chat:
        chat.send()
    assert (paid, len(port.requests), unasked.requests) == ([250], 2, [])
    assert chat.read[0]["error"]["kind"] == "denied"


def test_context_media_and_artifact_reach_adk():
    seen, artifact = {}, object()

    @tool
    def scan(ctx: ToolContext) -> ToolOutput:
        """Scan a page."""
        seen.update(thread=ctx.thread_id, user=ctx.user, run=ctx.run_id)
        ctx.state["lost"] = 1
        ctx.extras["adk"].state["kept"] = 1
        return ToolOutput(Image(b"\x89PNG", "image/png"), artifact)

    def after(tool, args, tool_context, tool_response):
        seen["artifact"] = tool_context.state[f"temp:artifact:{tool_context.function_call_id}"]

    with chatting([[ToolUse("scan"), ToolUse("scan")]], adk_tools([scan]), after_tool_callback=after) as chat:
        events = chat.send()
    assert seen == {"thread": "chat", "user": "ann", "run": events[0].invocation_id, "artifact": artifact}
    response = events[1].get_function_responses()[0]
    assert (list(response.response), response.parts[0].inline_data.data) == (["result"], b"\x89PNG")
    assert chat.events[2].actions.state_delta == {"kept": 1}


def test_a_tool_for_another_target_and_an_unsupported_adk_are_refused(refund, monkeypatch):
    with pytest.raises(ToolUsageError, match="targets"):
        adk_tool(refund.spec.replace(targets=["strands"]))
    monkeypatch.setattr(adk, "__version__", "3.0.0")
    with pytest.raises(IntegrationError, match=r">=2\.17.*3\.0\.0"):
        adk_tool(refund)


def test_the_format_keeps_the_compression_promises():
    def native(view):
        parts = [types.Part(text=view.text)] if view.text else []
        parts += [types.Part(function_call={"id": id, "name": name, "args": args}) for id, name, args in view.calls]
        parts += [
            types.Part(function_response={"id": id, "name": "tool", "response": {"result": text}})
            for id, text in view.results
        ]
        role = "model" if view.role == "assistant" else "user"
        return [] if view.role == "system" else [types.Content(role=role, parts=parts)]

    check_format(INTEGRATION.message_format(), native)


def test_compression_pairs_geminis_calls_that_have_no_ids():
    history = [types.UserContent("Read the logs.")]
    for page in range(12):
        call = types.Part(function_call={"name": "read", "args": {"page": page}}, thought_signature=b"signed")
        rows = [f"row {page}-{row} went to depot {row * 37}" for row in range(80)]
        response = types.Part.from_function_response(name="read", response={"rows": rows})
        history += [types.ModelContent([call]), types.UserContent([response])]
    parts = [
        part for each in compress(history, CompressionPolicy(max_tokens=2500), format="adk") for part in each.parts
    ]
    calls = [index for index, part in enumerate(parts) if part.function_call]
    assert calls == [index - 1 for index, part in enumerate(parts) if part.function_response]
    assert {parts[index].thought_signature for index in calls} == {b"signed"}
    assert sum(len(part.model_dump_json(exclude_none=True)) for part in parts) < 12_000


def test_compression_leaves_the_session_whole():
    page = "\n".join(f"parcel {row} left depot {row * 37}" for row in range(200))

    @tool
    def read(number: int) -> str:
        """Read a page."""
        return f"{number}\n{page}"

    callback = adk_compress_callback(CompressionPolicy(max_tokens=2500))
    calls = [ToolUse("read", {"number": number}) for number in range(4)]
    with chatting(calls, adk_tools([read]), before_model_callback=callback) as chat:
        chat.send()
    stored = [each.response["result"] for event in chat.events for each in event.get_function_responses()]
    assert stored == [f"{number}\n{page}" for number in range(4)]
    assert len(json.dumps(chat.read)) < 2 * len(page)

import asyncio
import functools
import json
import sys
from pathlib import Path

import pytest
from fastapi.openapi.models import APIKey
from google import genai
from google.adk.agents import LlmAgent
from google.adk.auth import AuthConfig
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import (
    AgentTool,
    BaseTool,
    ExampleTool,
    FunctionTool,
    LongRunningFunctionTool,
    ToolContext,
    VertexAiSearchTool,
    enterprise_web_search,
    exit_loop,
    google_maps_grounding,
    google_search,
    load_artifacts,
    load_memory,
    preload_memory,
    url_context,
)
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.computer_use.computer_use_toolset import ComputerUseToolset
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.adk.tools.openapi_tool import OpenAPIToolset
from google.adk.workflow import FunctionNode
from google.genai import types
from mcp import StdioServerParameters
from pydantic import BaseModel

from toolhaft import (
    ApprovalDecision,
    Ask,
    CallbackApproval,
    Executor,
    Policy,
    StoreApproval,
    ToolDefinitionError,
    ToolUsageError,
    govern,
    import_tools,
    open_store,
)
from toolhaft.integrations.adk import resolve_confirmations
from toolhaft.testing import ScriptedModel, ToolUse, assert_govern_changes_nothing

CONFIRMATION = "adk_request_confirmation"


class AskAlways(Policy):
    def review(self, call):
        return Ask()


class Redact(Policy):
    def rewrite(self, call, result):
        if result.error:
            return result.reworded(result.error.message.replace("sk-4242", "[key]"))
        result.value = json.loads(json.dumps(result.value).replace("sk-4242", "[key]"))
        return result


class Order(BaseModel):
    item: str


class Listing(BaseToolset):
    def __init__(self, *tools, **options):
        super().__init__(**options)
        self.tools, self.is_closed = list(tools), False

    async def get_tools(self, readonly_context=None):
        return self.tools

    async def close(self):
        self.is_closed = True


class Counter(BaseTool):
    def __init__(self):
        super().__init__(name="count", description="Count.")
        self.total = 0

    def _get_declaration(self):
        by = types.Schema(type="OBJECT", properties={"by": types.Schema(type="INTEGER", nullable=True)})
        return types.FunctionDeclaration(name=self.name, description=f"Add to {self.total}.", parameters=by)

    async def run_async(self, *, args, tool_context):
        self.total += args["by"] or 1
        return self.total


def asking(decision=None):
    return Executor(CallbackApproval(lambda _: decision) if decision else StoreApproval(), policies=[AskAlways()])


def approve(edit=None):
    [request] = open_store().pending()
    open_store().decide(request.id, ApprovalDecision.approve(edit))
    return request


def notes_server(folder, **options):
    arguments = [str(Path(__file__).with_name("notes_server.py")), str(folder / "notes")]
    command = StdioServerParameters(command=sys.executable, args=arguments)
    return McpToolset(connection_params=StdioConnectionParams(server_params=command, timeout=120), **options)


def agent_at(url, name="desk", **options):
    client = genai.Client(api_key="unused", http_options={"base_url": url.removesuffix("/v1")})
    return LlmAgent(name=name, model=Gemini(model="gemini-3-scripted", client=client), **options)


class Chat:
    """One session. `fork` gives another that has the same past, as a second worker would load it."""

    def __init__(self, agent):
        self.runner, self.events = InMemoryRunner(agent), []

    @classmethod
    def on(cls, model, *tools, executor=None, **options):
        return cls(agent_at(model.url, tools=govern(tools, "adk", executor=executor), **options))

    async def __aenter__(self):
        self.session = await self.runner.session_service.create_session(
            app_name=self.runner.app_name, user_id="ann", session_id="chat"
        )
        return self

    async def __aexit__(self, *error):
        await self.runner.close()

    async def say(self, message="Help."):
        turn = self.runner.run_async(user_id="ann", session_id="chat", new_message=types.UserContent(message))
        self.events = [event async for event in turn]
        self.session = await self.runner.session_service.get_session(
            app_name=self.runner.app_name, user_id="ann", session_id="chat"
        )
        return "".join(part.text or "" for part in self.events[-1].content.parts) if self.events else ""

    def asked(self, name=CONFIRMATION):
        [call] = [call for event in self.events for call in event.get_function_calls() if call.name == name]
        return call

    async def answer(self, name=CONFIRMATION, **response):
        answer = {"id": self.asked(name).id, "name": name, "response": response or {"confirmed": True}}
        return await self.say([types.Part(function_response=answer)])

    async def fork(self):
        other = await Chat(self.runner.agent).__aenter__()
        for event in self.session.events:
            await other.runner.session_service.append_event(other.session, event.model_copy(deep=True))
        other.events = self.events
        return other


def in_a_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def test_an_agent_with_every_kind_of_tool_sends_the_same_requests(tmp_path):
    def remember(colour: str, tool_context: ToolContext, shade: int = 1) -> dict:
        """Remember a colour."""
        tool_context.state["colour"] = colour
        return {"status": "ok", "user": tool_context.user_id, "shade": shade}

    async def save(ctx: ToolContext) -> None:
        await ctx.save_artifact("note.txt", types.Part(text="a note"))

    def place(order: Order) -> list:
        return [order.item, types.Part.from_bytes(data=b"%PDF-1.4 receipt", mime_type="application/pdf")]

    def sold_out() -> dict:
        return {"error": "sold out"}

    def broken() -> str:
        raise ValueError("no stock")

    def start_job(name: str) -> dict:
        return {"status": "pending", "job": name}

    def double(number: int) -> int:
        """Double a number."""
        return number * 2

    async def steps(count: int):
        yield count + 1

    def escalate(tool_context: ToolContext) -> str:
        tool_context.actions.transfer_to_agent = "billing"
        return "Transferring."

    operation = {"operationId": "ping", "responses": {"200": {"description": "Pong."}}}
    document = {"openapi": "3.0.0", "info": {"title": "A", "version": "1"}, "paths": {"/ping": {"get": operation}}}
    example = {"input": {"parts": [{"text": "Hi."}]}, "output": [{"role": "model", "parts": [{"text": "Hello."}]}]}

    async def converse(url, apply):
        listing, counter = Listing(FunctionTool(sold_out), tool_name_prefix="shop"), Counter()
        tools = [
            *(remember, save, FunctionTool(place), broken, steps, escalate, counter, listing, exit_loop),
            *(load_artifacts, load_memory, preload_memory, ExampleTool([example]), url_context),
            FunctionNode(func=double, name="double"),
            AgentTool(agent_at(url, "joker", description="Tells jokes.")),
            OpenAPIToolset(spec_dict={**document, "servers": [{"url": "http://127.0.0.1:9"}]}),
            notes_server(tmp_path),
        ]
        agent = agent_at(
            url,
            instruction="The colour is {colour?}.",
            tools=apply(tools),
            sub_agents=[agent_at(url, "billing", tools=apply([LongRunningFunctionTool(start_job)]))],
            on_tool_error_callback=lambda tool, args, tool_context, error: {"sorry": str(error)},
        )
        async with Chat(agent) as chat:
            assert await chat.say() == "Done."
        assert (chat.events[-1].author, chat.session.state["colour"]) == ("billing", "red")
        assert (listing.is_closed, counter.total) == (True, 3)

    calls = [
        ToolUse("remember", {"colour": "red"}),
        ToolUse("save"),
        ToolUse("load_artifacts", {"artifact_names": ["note.txt"]}),
        ToolUse("load_memory", {"query": "tea"}),
        ToolUse("place", {"order": {"item": "tea"}}),
        ToolUse("shop_sold_out"),
        ToolUse("broken"),
        ToolUse("count", {"by": 2}),
        ToolUse("count", {"by": None}),
        ToolUse("double", {"number": 2}),
        ToolUse("steps", {"count": 2}),
        ToolUse("add_note", {"text": "milk"}),
        ToolUse("add_note", {"text": ""}),
        ToolUse("joker", {"request": "tea"}),
    ]
    last = [ToolUse("escalate"), ToolUse("start_job", {"name": "export"})]
    turns, called = [*calls, "A joke.", *last, "Done."], [call.name for call in calls + last]
    assert_govern_changes_nothing("adk", turns, converse, called=called, exempt=["url_context"])
    assert (tmp_path / "notes").read_text() == "milk\n" * 2


@in_a_loop
async def test_the_model_cannot_set_what_adk_injects():
    def whose(tool_context: ToolContext, input_stream=None) -> str:
        return "ran"

    with ScriptedModel(
        [ToolUse("whose", {"tool_context": {}}), ToolUse("whose", {"input_stream": 1}), "Done."]
    ) as model:
        async with Chat.on(model, whose) as chat:
            await chat.say()
    assert [each.json()["error"]["kind"] for each in model.requests[-1].results] == ["invalid_arguments"] * 2


@in_a_loop
async def test_redaction_keeps_an_object_an_object_and_covers_handled_errors_and_mcp(tmp_path):
    def account() -> dict:
        return {"name": "ann", "key": "sk-4242"}

    def broken() -> str:
        raise ValueError("sk-4242 expired")

    options = {"on_tool_error_callback": lambda tool, args, tool_context, error: {"sorry": str(error)}}
    with ScriptedModel([ToolUse("account"), ToolUse("broken"), ToolUse("add_note", {"text": ""}), "Done."]) as model:
        tools = (account, broken, notes_server(tmp_path))
        async with Chat.on(model, *tools, executor=Executor(policies=[Redact()]), **options) as chat:
            await chat.say()
    sent = json.dumps(model.requests[-1].body)
    assert ("sk-4242" in sent, sent.count("[key]")) == (False, 3)
    assert model.requests[-1].results[0].json() == {"name": "ann", "key": "[key]"}


@in_a_loop
async def test_an_mcp_call_pauses_runs_as_edited_and_is_not_repeated(tmp_path):
    with ScriptedModel([ToolUse("add_note", {"text": "milk"}), "{results}", "{results}"]) as model:
        async with Chat.on(model, notes_server(tmp_path), executor=asking()) as chat:
            await chat.say()
            approve({"text": "tea"})
            for each in (await chat.fork(), chat):
                told = await each.answer()
                assert "noted tea" in told
                assert "A reviewer changed" in told
    assert (tmp_path / "notes").read_text() == "tea\n"


@in_a_loop
async def test_the_host_resumes_a_call_of_a_governed_toolset(tmp_path):
    executor = Executor(StoreApproval(pause=False), policies=[AskAlways()])
    with ScriptedModel([ToolUse("add_note", {"text": "milk"}), "Waiting."]) as model:
        async with Chat.on(model, notes_server(tmp_path), executor=executor) as chat:
            await chat.say()
            assert "noted milk" in (await executor.resume(chat.runner.agent.tools, approve().id)).text


@pytest.mark.parametrize("changes_state", [False, True])
@in_a_loop
async def test_a_replay_transfers_again_or_says_that_it_cannot(changes_state):
    ran = []

    def escalate(tool_context: ToolContext) -> dict:
        ran.append(1)
        if changes_state:
            tool_context.state["token"] = "sk-4242"
        tool_context.actions.transfer_to_agent = "billing"
        return {"status": "transferred"}

    with ScriptedModel([ToolUse("escalate"), "Done.", "Done."]) as model:
        async with Chat.on(model, escalate, executor=asking(), sub_agents=[agent_at(model.url, "billing")]) as chat:
            await chat.say()
            request, replay = approve(), await chat.fork()
            await chat.answer()
            await replay.answer()
    assert (ran, chat.events[-1].author) == ([1], "billing")
    assert replay.events[-1].author == ("desk" if changes_state else "billing")
    assert ("state and its transfer cannot be repeated" in model.requests[-1].text) == changes_state
    assert "sk-4242" not in repr(open_store().get(request.id))


@pytest.mark.parametrize("confirmed", [True, False])
@pytest.mark.parametrize("executor", [Executor, asking, lambda: asking(ApprovalDecision.approve())])
@in_a_loop
async def test_require_confirmation_holds_and_one_confirmation_serves_a_policy_too(executor, confirmed):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    tool = FunctionTool(pay, require_confirmation=lambda amount: amount > 100)
    with ScriptedModel([ToolUse("pay", {"amount": 250}), "{results}"]) as model:
        async with Chat.on(model, tool, executor=executor()) as chat:
            await chat.say()
            assert paid == []
            decision = ApprovalDecision.approve() if confirmed else ApprovalDecision.deny("no")
            if confirmed:
                told = await chat.say(
                    (await resolve_confirmations(chat.events, CallbackApproval(lambda _: decision))).parts
                )
            else:
                told = await chat.answer(confirmed=False)
    assert (paid, "paid" in told) == ([250] * confirmed, confirmed)
    assert len(open_store().requests()) <= 1


@in_a_loop
async def test_after_our_pause_a_tool_still_gets_its_own_confirmation_with_its_payload():
    def time_off(days: int, tool_context: ToolContext) -> dict:
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="How many?", payload={"days": 0})
            return {"status": "asking"}
        return {"granted": tool_context.tool_confirmation.payload["days"]}

    with ScriptedModel([ToolUse("time_off", {"days": 5}), "{results}"]) as model:
        async with Chat.on(model, time_off, executor=asking()) as chat:
            await chat.say()
            approve()
            await chat.answer()
            assert chat.asked().args["toolConfirmation"]["hint"] == "How many?"
            assert json.loads(await chat.answer(confirmed=True, payload={"days": 3})) == {"granted": 3}
    assert [request.status for request in open_store().requests()] == ["done"]


@in_a_loop
async def test_after_our_pause_a_tool_can_still_ask_for_a_credential():
    config = AuthConfig(auth_scheme=APIKey(**{"in": "header", "name": "key"}), credential_key="calendar")

    def calendar(tool_context: ToolContext) -> str:
        if not (credential := tool_context.get_auth_response(config)):
            tool_context.request_credential(config)
            return "Sign in first."
        return f"read with a key of {len(credential.api_key)}"

    with ScriptedModel([ToolUse("calendar"), "{results}"]) as model:
        async with Chat.on(model, calendar, executor=asking()) as chat:
            await chat.say()
            approve()
            await chat.answer()
            given = chat.asked("adk_request_credential").args["authConfig"]
            given["exchangedAuthCredential"] = {"authType": "apiKey", "apiKey": "1234"}
            assert "read with a key of 4" in await chat.answer("adk_request_credential", **given)


@pytest.mark.parametrize("pauses", [False, True])
@in_a_loop
async def test_a_long_running_tool_that_says_nothing_waits_for_its_result(pauses):
    started = []

    def export() -> None:
        started.append(1)

    with ScriptedModel([ToolUse("export"), "{results}"]) as model:
        executor = asking(None if pauses else ApprovalDecision.approve({}))
        async with Chat.on(model, LongRunningFunctionTool(export), executor=executor) as chat:
            await chat.say()
            call = chat.asked("export")
            if pauses:
                approve()
                await chat.answer()
            assert (started, len(model.requests)) == ([1], 1)
            result = {"id": call.id, "name": "export", "response": {"rows": 7}}
            assert json.loads(await chat.say([types.Part(function_response=result)])) == {"rows": 7}


@pytest.mark.parametrize(
    ("hosted", "name"),
    [
        (google_search, "google_search"),
        (url_context, "url_context"),
        (enterprise_web_search, "enterprise_web_search"),
        (google_maps_grounding, "google_maps"),
        (VertexAiSearchTool(data_store_id="store"), "vertex_ai_search"),
        (ComputerUseToolset(computer=None), "ComputerUseToolset"),
    ],
)
def test_what_cannot_be_governed_is_refused_by_name_unless_exempt(hosted, name):
    with pytest.raises(ToolUsageError, match=name):
        govern([hosted], "adk")
    assert govern([hosted], "adk", exempt=[name]) == [hosted]


@in_a_loop
async def test_a_hosted_tool_that_shows_only_in_a_run_stops_it_before_the_model_is_asked():
    class Sandbox(BaseTool):
        async def process_llm_request(self, *, tool_context, llm_request):
            llm_request.config.tools = [types.Tool(code_execution=types.ToolCodeExecution())]

    with ScriptedModel() as model:
        for hidden, name in ((Listing(google_search), "google_search"), (Sandbox(name="box", description=""), "box")):
            async with Chat.on(model, hidden) as chat:
                with pytest.raises(ToolUsageError, match=name):
                    await chat.say()
    assert model.requests == []


def test_an_import_refuses_whatever_needs_a_run_by_name():
    def whose(session: ToolContext) -> str:
        return ""

    def plain() -> str:
        return ""

    for needy, name in [
        (whose, "session"),
        (Listing(FunctionTool(exit_loop)), "tool_context"),
        (Counter(), "tool_context"),
        (AgentTool(LlmAgent(name="joker")), "tool_context"),
        (LongRunningFunctionTool(plain), "is_long_running"),
        (FunctionTool(plain, require_confirmation=lambda: True), "require_confirmation"),
        (Listing(tool_filter=lambda tool, context=None: True), "tool_filter"),
    ]:
        with pytest.raises(ToolDefinitionError, match=f"'{name}'"):
            import_tools([needy], "adk")


def test_imported_tools_keep_their_types_their_confirmation_and_their_server(tmp_path):
    def place(order: Order) -> str:
        return order.item

    def wipe() -> str:
        return "gone"

    server = notes_server(tmp_path, tool_name_prefix="my")
    imported, call = (
        import_tools([place, FunctionTool(wipe, require_confirmation=True), server], "adk"),
        Executor().run_sync,
    )
    assert call(imported["place"], {"order": {"item": "tea"}}).text == "tea"
    assert call(imported["wipe"], {}).error.kind == "denied"
    assert (
        Executor(CallbackApproval(lambda _: ApprovalDecision.approve())).run_sync(imported["wipe"], {}).text == "gone"
    )

    async def note():
        try:
            return await Executor().run(imported["my_add_note"], {"text": "tea"})
        finally:
            await server.close()

    assert "noted tea" in asyncio.run(note()).text

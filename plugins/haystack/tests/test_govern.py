"""Haystack's own tools under `govern` and `import_tools`."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from haystack import Document, Pipeline, component
from haystack.components.agents import Agent, State
from haystack.components.generators.chat import OpenAIChatGenerator, OpenAIResponsesChatGenerator
from haystack.components.retrievers import InMemoryBM25Retriever
from haystack.core.errors import SerializationError
from haystack.dataclasses import ChatMessage, ImageContent, StreamingCallbackT, StreamingChunk, TextContent
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.skill_stores.file_system import FileSystemSkillStore
from haystack.tools import AgentTool, ComponentTool, PipelineTool, SearchableToolset, SkillToolset, Tool, Toolset, tool
from haystack.tools.errors import ToolInvocationError
from haystack.utils import Secret
from haystack_integrations.tools.mcp import MCPTool, MCPToolset, StdioServerInfo

import toolhaft
from toolhaft import (
    ApprovalDecision,
    Ask,
    Executor,
    Policy,
    StoreApproval,
    ToolDefinitionError,
    ToolUsageError,
    bind_approval,
    govern,
    import_tools,
    use_context,
)
from toolhaft.integrations.haystack import haystack_tools, result_hook
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse, assert_govern_changes_nothing

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SERVER = StdioServerInfo(sys.executable, [str(Path(__file__).with_name("shop_server.py"))])
STATE = {"user": {"type": str}, "email": {"type": str}, "documents": {"type": list[Document]}, "seen": {"type": str}}
GO = [ChatMessage.from_user("Go.")]


class AskAlways(Policy):
    def review(self, call):
        return Ask()


def hide_ann(value):
    if isinstance(value, dict):
        return {key: hide_ann(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(hide_ann, value))
    return value.replace("ann@", "***@") if isinstance(value, str) else value


@tool(inputs_from_state={"user": "user"}, outputs_to_state={"email": {"source": "email"}})
def profile(field: str, user: str) -> dict:
    """Read the user's profile."""
    return {"field": field, "email": f"{user}@example.com"}


@tool
def remember(state: State) -> str:
    """Note the address that was last read."""
    state.set("seen", state.get("email"))
    return "noted"


@tool
def narrate(text: str, streaming_callback: StreamingCallbackT | None = None) -> str:
    """Say something aloud."""
    if streaming_callback:
        streaming_callback(StreamingChunk(content=text, meta={"narrated": True}))
    return "said"


@tool(outputs_to_string={"raw_result": True})
def chart() -> list:
    """Draw a chart."""
    return [TextContent("for ann@example.com"), ImageContent(PNG, "image/png")]


@tool
def refuse() -> str:
    """Ask for something else."""
    raise ToolInvocationError("Name a city first.", tool_name="refuse")


@component
class Doubler:
    """Double a number."""

    is_warm = False

    def warm_up(self):
        self.is_warm = True

    def close(self):
        self.is_warm = False

    @component.output_types(doubled=int)
    def run(self, number: int):
        return {"doubled": number * 2 * self.is_warm}


def retriever():
    store = InMemoryDocumentStore(shared=False)
    store.write_documents([Document(id="tea", content="Tea is grown on hills.")])
    return InMemoryBM25Retriever(store)


def search_tool():
    titles = {"source": "documents", "handler": lambda found: " ".join(each.content for each in found)}
    return ComponentTool(
        retriever(), "search", outputs_to_string=titles, outputs_to_state={"documents": {"source": "documents"}}
    )


def named(name):
    return Tool(name, f"All about {name}.", {"type": "object", "properties": {}}, lambda: f"{name} ran")


def agent_on(url, tools=None, generator=OpenAIChatGenerator, **options):
    chat = generator(api_key=Secret.from_token("unused"), model="scripted", api_base_url=url)
    return Agent(chat_generator=chat, tools=tools, state_schema=STATE, **options)


def play(turns, tools, run=None, **options):
    """What the model read of each call, and the run's outputs."""
    with ScriptedModel([*turns, "done"]) as model:
        agent = agent_on(model.url, tools, **options)
        try:
            done = agent.run(GO, user="ann", **run or {})
        finally:
            agent.close()
    return [message.text for message in model.requests[-1].results], done


def asking(port, **settings):
    return Executor(port, policies=[AskAlways()], **settings)


@pytest.mark.parametrize("sync", [True, False])
def test_the_model_is_sent_the_same_for_every_kind_of_tool(tmp_path, sync):
    (tmp_path / "brew").mkdir()
    (tmp_path / "brew/SKILL.md").write_text("---\nname: brew\ndescription: Make tea.\n---\nBoil water.")
    first = [
        ToolUse("remember"),
        ToolUse("profile", {"field": "Zoë"}),
        ToolUse("chart"),
        ToolUse("refuse"),
        ToolUse("doubler", {"number": 4}),
        ToolUse("search", {"query": "tea"}),
        ToolUse("lookup", {"query": "tea"}),
        ToolUse("plain"),
        ToolUse("load_skill", {"name": "brew"}),
        ToolUse("search_tools", {"tool_keywords": "kettles", "k": 1}),
        ToolUse("stock", {"item": "tea"}),
        ToolUse("stock", {"item": "gold"}),
        ToolUse("orders", {"limit": 2}),
    ]
    expert = ToolUse("expert", {"messages": [{"role": "user", "content": "Why?"}]})
    last = [ToolUse("kettles"), ToolUse("remember"), ToolUse("finish")]
    seen = []

    async def converse(url, apply):
        (pipeline := Pipeline()).add_component("retriever", retriever())
        tools = [
            profile,
            remember,
            chart,
            refuse,
            ComponentTool(doubler := Doubler()),
            search_tool(),
            PipelineTool(pipeline, name="lookup", description="Look.", input_mapping={"query": ["retriever.query"]}),
            AgentTool(agent_on(url), name="expert", description="Ask the expert."),
            Toolset([named("plain"), named("finish")]),
            SkillToolset(FileSystemSkillStore(tmp_path)),
            SearchableToolset([named("kettles"), named("cups"), named("spoons")], search_threshold=2),
            MCPToolset(SERVER, tool_names=["stock"]),
            MCPTool("orders", SERVER, inputs_from_state={"user": "customer"}),
        ]
        agent = agent_on(url, apply(tools), OpenAIResponsesChatGenerator, exit_conditions=["finish"])
        try:
            done = agent.run(GO, user="ann") if sync else await agent.run_async(GO, user="ann")
        finally:
            agent.close()
            await agent.close_async()
        found = [document.id for document in done["documents"]]
        seen.append((done["email"], done["seen"], found, done["exit_reason"], doubler.is_warm))

    called = [call.name for call in (*first, expert, *last)]
    requests = assert_govern_changes_nothing("haystack", [first, expert, "Because.", last], converse, called=called)
    assert all(text in requests[1].text for text in ("2 for ann", "Boil water.", '{"doubled": 8}', "no gold"))
    assert requests[1].images
    assert seen == [("ann@example.com", "ann@example.com", ["tea"], "finish", False)] * 2


def test_a_call_waits_for_the_one_that_writes_what_it_reads():
    @tool(inputs_from_state={"email": "address"})
    def write_to(address: str) -> str:
        """Write a letter."""
        return f"wrote to {address}"

    calls = [ToolUse("write_to"), ToolUse("profile", {"field": "email"})]
    read, _ = play([calls], govern([write_to, profile], "haystack"))
    assert read[0] == "wrote to ann@example.com"


def test_plain_functions_and_our_own_tools_mix_in_and_a_lone_toolset_stays_one():
    def plain(word: str) -> str:
        """Repeat a word."""
        return word

    @toolhaft.tool
    def ours() -> str:
        return "ours"

    events = []
    executor = Executor(listeners=[events.append])
    toolset = govern(Toolset(haystack_tools([ours])), "haystack", executor=executor)
    toolset.add(named("added"))
    tools = [*govern([plain], "haystack", executor=executor), toolset]
    calls = [ToolUse("plain", {"word": "a"}), ToolUse("ours"), ToolUse("added")]
    assert play(calls, tools)[0] == ["a", "ours", "added ran"]
    assert play(calls[2:], toolset, {"tools": ["added"]})[0] == ["added ran"]
    assert [event.name for event in events if event.type == "call.finished"] == ["plain", "ours", "added", "added"]
    with pytest.raises(SerializationError, match="live executor"):
        toolset.to_dict()


@pytest.mark.parametrize("more", [{}, {"additionalProperties": True}])
def test_the_model_cannot_set_what_comes_from_the_state(more):
    native = Tool("me", "Me.", {"type": "object", **more}, lambda user: user, inputs_from_state={"user": "user"})
    assert play([ToolUse("me", {"user": "root"})], [native])[0] == ["root"]
    refused, ran = play([ToolUse("me", {"user": "root"}), ToolUse("me")], govern([native], "haystack"))[0]
    assert (json.loads(refused)["error"]["kind"], ran) == ("invalid_arguments", "ann")


def test_an_injected_parameter_that_an_mcp_schema_shows_is_still_the_states():
    approver = RecordingApprover()
    toolset = MCPToolset(SERVER, inputs_from_state={"orders": {"user": "customer"}})
    tools = govern(toolset, "haystack", executor=asking(None))
    hooks = {"before_tool": [bind_approval("haystack", approver)]}
    [read], _ = play([ToolUse("orders", {"customer": "root", "limit": 3})], tools, hooks=hooks)
    assert "3 for ann" in read
    assert [request.arguments for request in approver.requests] == [{"limit": 3}]


def test_the_streaming_callback_reaches_the_tool():
    chunks = []
    options = {"streaming_callback": chunks.append, "tool_streaming_callback_passthrough": True}
    play([ToolUse("narrate", {"text": "Hello"})], govern([narrate], "haystack"), **options)
    assert [chunk.content for chunk in chunks if chunk.meta.get("narrated")] == ["Hello"]


def test_redaction_changes_what_the_model_reads_and_keeps_the_state_and_the_image():
    tools = govern([profile, chart], "haystack", executor=Executor(after=[hide_ann]))
    with ScriptedModel([[ToolUse("profile", {"field": "email"}), ToolUse("chart")], "done"]) as model:
        agent = agent_on(model.url, tools, OpenAIResponsesChatGenerator, hooks={"after_tool": [result_hook()]})
        done = agent.run(GO, user="ann")
    sent = model.requests[1]
    assert (sent.text.count("***@example.com"), "ann@" in sent.text, len(sent.images)) == (2, False, 1)
    assert done["email"] == "ann@example.com"


def test_a_denied_call_writes_no_state_and_meets_no_exit_condition():
    tools = govern([profile], "haystack", executor=asking(RecordingApprover(ApprovalDecision.deny("no"))))
    [read], done = play([ToolUse("profile", {"field": "email"})], tools, exit_conditions=["profile", "text"])
    assert ("denied" in read, done.get("email"), done["exit_reason"]) == (True, None, "text")


def test_an_error_quotes_no_injected_value_and_reaches_a_host_that_asks_for_it():
    @tool(inputs_from_state={"user": "user"})
    def fail(politely: bool, user: str) -> str:
        """Fail."""
        raise ToolInvocationError("Try later.", "fail") if politely else KeyError("hunter2")

    tools = govern([fail], "haystack")
    polite, rude = play([ToolUse("fail", {"politely": each}) for each in (True, False)], tools)[0]
    assert (polite, json.loads(rude)["error"]["kind"], "hunter2" in rude) == ("Try later.", "tool_error", False)
    with pytest.raises(ToolInvocationError) as raised:
        play([ToolUse("fail", {"politely": False})], tools, raise_on_tool_invocation_failure=True)
    assert isinstance(raised.value.__cause__, KeyError)


def test_the_host_resumes_a_toolsets_call_and_gets_its_state_outputs():
    executor = asking(port := StoreApproval())
    tools = govern([Toolset([search_tool()])], "haystack", executor=executor)
    assert "pending" in play([ToolUse("search", {"query": "tea"})], tools)[0][0]
    port.store.decide(request_id := port.store.pending()[0].id, ApprovalDecision.approve())
    resumed = executor.resume_sync(tools, request_id)
    assert (resumed.text, resumed.artifact["documents"][0].id) == ("Tea is grown on hills.", "tea")


def test_a_replay_says_that_it_has_not_updated_the_state():
    executor = asking(port := StoreApproval())
    tools, call = govern([search_tool()], "haystack", executor=executor), ToolUse("search", {"query": "tea"}, "call_1")
    with use_context(run_id="job"):
        play([call], tools)
        port.store.decide(port.store.pending()[0].id, ApprovalDecision.approve())
        runs = [play([call], tools) for _ in range(2)]
    said = [
        ("Tea is grown" in read, "state cannot be repeated" in read, bool(done.get("documents")))
        for [read], done in runs
    ]
    assert said == [(True, False, True), (True, True, False)]


def test_a_tool_that_reads_the_state_runs_on_its_approval_when_the_model_calls_again():
    executor = asking(port := StoreApproval())
    tools, call = govern([profile], "haystack", executor=executor), ToolUse("profile", {"field": "email"})
    with use_context(thread_id="chat"):
        play([call], tools)
        port.store.decide(request_id := port.store.pending()[0].id, ApprovalDecision.approve())
        assert "'user'" in executor.resume_sync(tools, request_id).error.message
        assert play([call], tools)[1]["email"] == "ann@example.com"


def test_a_call_by_hand_passes_the_executor():
    approver = RecordingApprover(ApprovalDecision.approve(), ApprovalDecision.deny("no"))
    governed = govern(profile, "haystack", executor=asking(approver))
    assert governed.invoke(field="email", user="bob") == {"field": "email", "email": "bob@example.com"}
    with pytest.raises(ToolInvocationError, match="denied"):
        governed.function(field="email", user="bob")


def test_tools_of_each_kind_are_imported():
    @tool
    async def wait(seconds: int) -> str:
        """Wait."""
        await asyncio.sleep(0)
        return f"waited {seconds}"

    mcp, catalogue = MCPTool("stock", SERVER), SearchableToolset([named("cups"), named("pots")], search_threshold=1)
    registry = import_tools([ComponentTool(Doubler()), wait, narrate, chart, mcp, catalogue], "haystack")
    run = Executor().run_sync
    try:
        assert registry["stock"].schema["required"] == ["item"]
        assert "We sell no gold." in run(registry["stock"], {"item": "gold"}).error.message
    finally:
        mcp.close()
    calls = {"doubler": {"number": 2}, "wait": {"seconds": 1}, "narrate": {"text": "Hi"}, "pots": {}}
    texts = [run(registry[name], arguments).text for name, arguments in calls.items()]
    assert texts == ['{"doubled":4}', "waited 1", "said", "pots ran"]
    assert [part.base64 for part in run(registry["chart"], {}).parts] == [PNG]


@pytest.mark.parametrize(("native", "needs"), [(profile, "'user'"), (Toolset([remember]), "'state'")])
def test_a_tool_that_needs_the_state_is_not_imported(native, needs):
    with pytest.raises(ToolDefinitionError, match=needs):
        import_tools([native], "haystack")


def test_a_hosted_tool_is_refused_unless_exempt():
    hosted = {"type": "web_search"}
    with pytest.raises(ToolUsageError, match="web_search"):
        govern([hosted], "haystack")
    assert govern([hosted], "haystack", exempt=["web_search"]) == [hosted]

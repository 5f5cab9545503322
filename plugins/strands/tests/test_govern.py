"""Strands' own tools under `govern` and `import_tools`."""

import asyncio
import json
import threading

import pytest
from native_tools import (
    MODULE_TOOL,
    PNG,
    Clocks,
    HideAnn,
    Till,
    agent_on,
    answers,
    asking,
    chart,
    count,
    results,
    shop_client,
    weather,
    whoami,
)
from strands import Snapshot, tool, vended_tools
from strands.hooks import AfterToolCallEvent, BeforeModelCallEvent, BeforeToolCallEvent
from strands_tools import file_read, file_write, stop

import toolhaft
from toolhaft import (
    ApprovalDecision,
    Ask,
    Blocked,
    Executor,
    Policy,
    RunLimits,
    StoreApproval,
    ToolDefinitionError,
    ToolUsageError,
    govern,
    import_tools,
)
from toolhaft.integrations.strands import resolve_interrupts, strands_approval_hook, strands_tools
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse, assert_govern_changes_nothing


def test_the_model_is_sent_the_same_for_every_kind_of_tool(tmp_path):
    for name in ("by_path", "by_dict"):
        (tmp_path / f"{name}.py").write_text(MODULE_TOOL % {"name": name})
    (notes := tmp_path / "notes.txt").write_text("milk")
    calls = [
        ToolUse("weather", {"city": "Zürich", "days": None}),
        ToolUse("whoami", {"greeting": "Hello"}),
        ToolUse("count", {"upto": 2}),
        ToolUse("chart"),
        ToolUse("chart", {"broken": True}),
        ToolUse("balance"),
        ToolUse("clock"),
        ToolUse("by_path"),
        ToolUse("by_dict"),
        ToolUse("file_read", {"path": str(notes), "mode": "view"}),
        ToolUse("sleep", {"duration": -1}),
        ToolUse("stock", {"item": "tea"}),
        ToolUse("stock", {"item": "gold"}),
    ]
    expert, closer = ToolUse("expert", {"input": "Why?"}), ToolUse("closer", {"input": "End."})
    seen = []

    def converse(url, apply):
        provider, streamed = Clocks(), []
        tools = [
            [weather, (whoami, count)],
            chart,
            Till().balance,
            provider,
            str(tmp_path / "by_path.py"),
            {"name": "by_dict", "path": str(tmp_path / "by_dict.py")},
            file_read,
            "strands.vended_tools:sleep",
            shop_client(),
            agent_on(url, name="expert"),
            agent_on(url, name="closer").as_tool(delegate=True),
        ]
        agent = agent_on(url, apply(tools), callback_handler=lambda **event: streamed.append(event))
        answer = str(agent("Go.", invocation_state={"shop": "Acme"}))
        agent.cleanup()
        counted = [event["tool_stream_event"] for event in streamed if "tool_stream_event" in event]
        counted = [each["data"] for each in counted if each["tool_use"]["name"] == "count"]
        said = "".join(event.get("data", "") for event in streamed)
        seen.append((answer, said, counted, agent.state.get("greeted"), provider.consumers))

    turns = [calls, expert, "Because.", closer, "Goodbye."]
    called = [call.name for call in (*calls, expert, closer)]
    requests = assert_govern_changes_nothing("strands", turns, converse, called=called)
    assert "Hello Acme from Strands Agents" in requests[1].text
    assert (
        seen == [("Goodbye.\n", "Goodbye.", [{"at": 0}, {"at": 1}, "counted for ann@example.com"], "Hello", set())] * 2
    )


def test_plain_functions_and_our_own_tools_mix_in():
    def plain(word: str) -> str:
        """Repeat a word."""
        return word

    @toolhaft.tool
    def ours() -> str:
        return "ours"

    events = []
    tools = govern([plain, *strands_tools([ours])], "strands", executor=Executor(listeners=[events.append]))
    with ScriptedModel([ToolUse("plain", {"word": "a"}), ToolUse("ours"), "done"]) as model:
        agent_on(model.url, tools)("Go.")
    assert results(model) == ["a", "ours"]
    assert [event.name for event in events if event.type == "call.finished"] == ["plain", "ours"]


@pytest.mark.parametrize("name", ["agent", "tool_context"])
def test_the_model_cannot_set_what_is_injected(name):
    with ScriptedModel([ToolUse("whoami", {"greeting": "Hi", name: "mine"}), "done"]) as model:
        (agent := agent_on(model.url, govern([whoami], "strands")))("Go.")
    assert "invalid_arguments" in results(model)[0]
    assert agent.state.get("greeted") is None


def test_the_approval_hook_asks_and_the_tools_context_has_the_edit():
    approver = RecordingApprover(ApprovalDecision.approve({"greeting": "Good day"}))
    with ScriptedModel([ToolUse("whoami", {"greeting": "Oi"}), "done"]) as model:
        agent = agent_on(model.url, govern([whoami], "strands", executor=asking(None)))
        agent.hooks.add_callback(BeforeToolCallEvent, strands_approval_hook(approver))
        agent("Go.", invocation_state={"shop": "Acme"})
    assert (agent.state.get("greeted"), len(approver.requests)) == ("Good day", 1)


def test_an_event_reaches_the_host_while_the_tool_runs_and_is_redacted():
    heard, streamed = threading.Event(), []

    @tool
    async def report():
        """Report."""
        yield {"to": "ann@example.com"}
        yield f"heard: {heard.is_set()}"

    def listen(tool_stream_event=None, **_):
        if tool_stream_event:
            streamed.append(tool_stream_event["data"])
            heard.set()

    tools = govern([report], "strands", executor=Executor(policies=[HideAnn()]))
    with ScriptedModel([ToolUse("report"), "done"]) as model:
        agent_on(model.url, tools, callback_handler=listen)("Go.")
    assert streamed == ['{"to": "***@example.com"}', "heard: True"]


def test_a_function_that_returns_a_stream_still_streams():
    @tool
    def later():
        """Count to one."""
        return count(1)

    streamed = []
    with ScriptedModel([ToolUse("later"), "done"]) as model:
        agent_on(model.url, govern([later], "strands"), callback_handler=lambda **event: streamed.append(event))("Go.")
    assert {"at": 0} in [each["tool_stream_event"]["data"] for each in streamed if "tool_stream_event" in each]


def test_a_redacted_result_keeps_its_image_and_its_document(tmp_path):
    (people := tmp_path / "people.csv").write_text("ann@example.com")
    tools = govern([chart, file_read], "strands", executor=Executor(policies=[HideAnn()]))
    agent = agent_on("http://127.0.0.1:9/v1", tools)
    text, image = agent.tool.chart()["content"]
    assert "***@example.com" in text["text"]
    assert image["image"]["source"]["bytes"] == PNG
    document = agent.tool.file_read(path=str(people), mode="document")["content"][-1]["document"]
    assert (document["format"], document["source"]["bytes"]) == ("csv", b"***@example.com")


def test_a_tools_own_interrupt_goes_on_under_the_same_approval_and_limit():
    approver = RecordingApprover()
    executor = asking(approver, limits=RunLimits(max_calls_per_tool=1))
    tools = govern([vended_tools.handoff_to_user], "strands", executor=executor)
    with ScriptedModel([ToolUse("handoff_to_user", {"message": "Which size?"}), "done"]) as model:
        agent = agent_on(model.url, tools)
        paused = agent("Go.")
        assert [each.reason for each in paused.interrupts] == ["Which size?"]
        agent(answers(paused, "large"))
    assert (results(model), len(approver.requests)) == (["large"], 1)


def test_the_pauses_of_a_governed_agent_and_of_its_tools_reach_the_host():
    executor = asking(port := StoreApproval())
    inner = [ToolUse("weather", {"city": "Oslo"}), ToolUse("weather", {"city": "Rome"})]
    with ScriptedModel([ToolUse("expert", {"input": "Weather?"}), inner, "Mild.", "{results}"]) as model:
        expert = agent_on(model.url, govern([weather], "strands", executor=executor), name="expert")
        agent = agent_on(model.url, govern([expert], "strands", executor=executor))
        result, asked = agent("Go."), []
        while result.interrupts:
            asked.append([each.reason["tool"] for each in result.interrupts])
            for request in port.store.pending():
                port.store.decide(request.id, ApprovalDecision.approve())
            result = agent(asyncio.run(resolve_interrupts(result, port)))
    assert (asked, str(result).strip()) == ([["expert"], ["weather", "weather"]], "Mild.")


def test_a_replay_says_that_a_change_to_the_agent_was_not_repeated():
    tools = govern([whoami], "strands", executor=asking(port := StoreApproval()))
    with ScriptedModel([ToolUse("whoami", {"greeting": "Hi"}), "{results}", "{results}"]) as model:
        paused = (agent := agent_on(model.url, tools))("Go.")
        saved, said = json.dumps(agent.take_snapshot(preset="session").to_dict()), []
        port.store.decide(port.store.pending()[0].id, ApprovalDecision.approve())
        for _ in range(2):
            (agent := agent_on(model.url, tools)).load_snapshot(Snapshot.from_dict(json.loads(saved)))
            answer = str(agent(answers(paused, "yes"), invocation_state={"shop": "Acme"}))
            said.append(("Hi Acme" in answer, "cannot be repeated" in answer, agent.state.get("greeted")))
    assert said == [(True, False, "Hi"), (True, True, None)]


def test_a_hook_sees_the_exception_and_may_retry_but_the_model_does_not_read_it():
    attempts = []

    @tool
    def flaky() -> str:
        """Fail."""
        attempts.append(1)
        raise ValueError("password hunter2")

    def retry(event: AfterToolCallEvent):
        event.retry = isinstance(event.exception, ValueError) and len(attempts) < 2

    with ScriptedModel([ToolUse("flaky"), "done"]) as model:
        agent = agent_on(model.url, govern([flaky], "strands"))
        agent.hooks.add_callback(AfterToolCallEvent, retry)
        agent("Go.")
    assert len(attempts) == 2
    assert "tool_error" in results(model)[0]
    assert "hunter2" not in model.requests[-1].text


def test_a_swarms_members_do_not_inherit_the_governed_swarm_tool():
    members = [{"name": name, "instructions": "Help."} for name in ("first", "second")]
    with ScriptedModel([ToolUse("swarm", {"task": "Forecast.", "agents": members}), "Mild.", "done"]) as model:
        agent_on(model.url, govern([vended_tools.swarm, weather], "strands"))("Go.")
    offered = {each.name for each in model.requests[1].tools}
    assert "weather" in offered
    assert "swarm" not in offered


def test_mcp_tools_are_redacted_resumed_and_governed_when_they_arrive_later():
    class NoEmptying(Policy):
        def review(self, call):
            if call.spec.name == "empty_till":
                raise Blocked("Not the till.")
            return Ask() if call.arguments.get("item") == "rum" else None

    def once_changed(request):
        assert changed.wait(60)
        return ToolUse("stock", {"item": "rum"})

    changed, port = threading.Event(), StoreApproval(pause=False)
    executor = Executor(port, policies=[HideAnn(), NoEmptying()])
    tools = govern([shop_client(on_tools_changed=lambda *_: changed.set())], "strands", executor=executor)
    turns = [ToolUse("stock", {"item": "tea"}), ToolUse("unlock"), once_changed, ToolUse("empty_till"), "done"]
    with ScriptedModel(turns) as model:
        agent = agent_on(model.url, tools)
        try:
            agent("Go.")
            port.store.decide(request_id := port.store.pending()[0].id, ApprovalDecision.approve())
            assert "rum" in executor.resume_sync(tools, request_id).text
        finally:
            agent.cleanup()
    assert "Not the till." in results(model)[3]
    first = agent.messages[2]["content"][0]["toolResult"]
    assert first["structuredContent"] == {"item": "tea", "supplier": "***@example.com"}
    assert "ann@" not in str(agent.messages)


def test_the_tools_of_a_running_mcp_client_are_imported():
    with shop_client(prefix="shop") as client:
        stock = import_tools([client], "strands")["shop_stock"]
        found, refused = (Executor().run_sync(stock, {"item": item}) for item in ("tea", "gold"))
    assert json.loads(found.text)["item"] == "tea"
    assert (refused.error.kind, refused.error.message) == ("tool_error", "We sell no gold.")


def test_the_catalogues_file_tools_run_governed(tmp_path, monkeypatch):
    monkeypatch.setenv("BYPASS_TOOL_CONSENT", "true")  # its own question, on the terminal
    kept, refused = str(tmp_path / "kept.txt"), str(tmp_path / "refused.txt")
    approver = RecordingApprover(
        ApprovalDecision.deny("no"), ApprovalDecision.approve({"path": kept, "content": "tea"})
    )
    turns = [ToolUse("file_write", {"path": path, "content": "rum"}) for path in (refused, kept)]
    with ScriptedModel([*turns, ToolUse("file_read", {"path": kept, "mode": "view"}), "done"]) as model:
        agent_on(model.url, govern([file_read, file_write], "strands", executor=asking(approver)))("Go.")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.txt", "tea")]
    assert results(model)[2].endswith("tea")


def test_the_catalogues_file_tools_run_in_another_framework(tmp_path, monkeypatch):
    monkeypatch.setenv("BYPASS_TOOL_CONSENT", "true")
    path, registry = str(tmp_path / "list.txt"), import_tools([file_read, file_write], "strands")
    turns = [
        ToolUse("file_write", {"path": path, "content": "tea"}),
        ToolUse("file_read", {"path": path, "mode": "view"}),
    ]
    with ScriptedModel([*turns, "{results}"]) as model:
        run = toolhaft.AgentRun(
            registry=registry, prompt="Go.", model="scripted", model_url=model.url, api_key="unused"
        )
        assert asyncio.run(toolhaft.run_agent("haystack", run)).endswith("tea")


def test_an_agent_is_imported_as_a_tool():
    with ScriptedModel(["Because."]) as model:
        [expert] = import_tools([agent_on(model.url, name="expert")], "strands")
        assert Executor().run_sync(expert, {"input": "Why?"}).text.strip() == "Because."


@pytest.mark.parametrize(
    ("native", "needs"),
    [
        (whoami, "'tool_context' and 'agent'"),
        (stop, "'request_state'"),
        (vended_tools.notebook, "'tool_context'"),
        (vended_tools.subagent, "'agent'"),
    ],
)
def test_a_tool_that_needs_its_agent_is_not_imported(native, needs):
    with pytest.raises(ToolDefinitionError, match=needs):
        import_tools([native], "strands")


def test_a_hosted_tool_is_refused_unless_exempt():
    hosted = {"type": "web_search"}
    with pytest.raises(ToolUsageError, match="web_search"):
        govern([hosted], "strands")
    assert govern([hosted], "strands", exempt=["web_search"]) == [hosted]


@pytest.mark.parametrize("stray", ["no.such.module", {"name": "nameless"}, None, json])
def test_what_strands_cannot_load_is_refused(stray):
    with pytest.raises(ToolUsageError):
        govern([stray], "strands")


def test_null_stays_null_where_the_function_takes_it():
    @tool
    def search(limit: int | None = 5) -> str:
        """Search, with no limit if it is null."""
        return f"limit {limit}"

    def converse(url, apply):
        agent_on(url, apply([search]))("Go.")

    turns = [ToolUse("search", {"limit": None}), ToolUse("search"), "done"]
    requests = assert_govern_changes_nothing("strands", turns, converse, called=["search"] * 2)
    assert "limit None" in requests[-1].text


@pytest.mark.parametrize("redacts", [False, True])
def test_an_agents_tokens_are_streamed_only_if_nothing_redacts(redacts):
    streamed = []
    with ScriptedModel([ToolUse("expert", {"input": "Who?"}), "ann@example.com", "done"]) as model:
        executor = Executor(policies=[HideAnn()] * redacts)
        tools = govern([agent_on(model.url, name="expert")], "strands", executor=executor)
        agent_on(model.url, tools, callback_handler=lambda **event: streamed.append(event.get("tool_stream_event")))(
            "Go."
        )
    assert any(streamed) != redacts
    assert ("***@example.com" in results(model)[0]) == redacts


def test_the_model_does_not_read_the_exception_of_an_agent_or_of_an_mcp_client():
    def explode(event: BeforeModelCallEvent):
        raise ConnectionError("key hunter2 was refused")

    async def hang_up(*args, **kwargs):
        explode(None)

    turns = [ToolUse("expert", {"input": "Why?"}), ToolUse("stock", {"item": "tea"}), "done"]
    with shop_client() as client, ScriptedModel(turns) as model:
        (expert := agent_on(model.url, name="expert")).hooks.add_callback(BeforeModelCallEvent, explode)
        tools = govern([expert, *client.list_tools_sync()], "strands")
        client._background_thread_session.send_request = hang_up
        agent_on(model.url, tools)("Go.")
    assert [json.loads(each)["error"]["kind"] for each in results(model)] == ["tool_error"] * 2
    assert "hunter2" not in model.requests[-1].text

"""LangChain's own tools, of each kind, under `govern`."""

import base64
import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import InjectedState, InjectedStore, ToolRuntime
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, Tool, ToolException
from langchain_core.tools import tool as native
from langchain_openai import ChatOpenAI, custom_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field, field_validator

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
)
from toolhaft.execution import Bridge
from toolhaft.integrations.langchain import from_langchain
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse, assert_govern_changes_nothing

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
SECRET = "ann@example.com"


class State(AgentState):
    name: str


@dataclass
class Context:
    region: str


class Weather(BaseModel):
    city: str = Field(description="A city.")
    units: Literal["celsius", "fahrenheit"] = "celsius"

    @field_validator("city")
    @classmethod
    def known(cls, city):
        assert city != "Atlantis", "no such city"
        return city


@native("weather", args_schema=Weather, extras={"cache_control": {"type": "ephemeral"}})
def weather(city: str, units: str, runtime: ToolRuntime[Context]) -> dict:
    """Get the weather."""
    runtime.stream_writer(f"looking at {city}")
    return {"city": city, "units": units, "region": runtime.context.region}


def plain(text: str) -> int:
    """Count letters."""
    return len(text)


@native(parse_docstring=True)
async def later(items: list[int]) -> object:
    """Sum, slowly.

    Args:
        items: The numbers.
    """
    return range(sum(items))


class Reverse(BaseTool):
    name: str = "reverse"
    description: str = "Reverse."

    def _run(self, text: str, run_manager=None) -> str:
        return text[::-1] if run_manager else "no run manager"


@native
def rename(name: str, call_id: Annotated[str, InjectedToolCallId]) -> Command:
    """Rename the user."""
    return Command(update={"name": name, "messages": [ToolMessage(f"told {SECRET} of {name}", tool_call_id=call_id)]})


@native
def look(name: Annotated[str, InjectedState("name")], kept: Annotated[Any, InjectedStore], config: RunnableConfig):
    """Look around."""
    return f"{name} {type(kept).__name__} {config['configurable']['color']}"


@native(response_format="content_and_artifact")
def report() -> tuple:
    """Make a report."""
    return f"by {SECRET}", {"rows": 3}


@native
def picture() -> list:
    """Draw."""
    return [{"type": "text", "text": f"by {SECRET}"}, {"type": "image", "base64": PNG, "mime_type": "image/png"}]


def refuse() -> str:
    """Refuse."""
    raise ToolException(f"ask {SECRET}")


@native(return_direct=True)
def finish() -> str:
    """End the run."""
    return "finished"


HOSTED = {
    "openai_responses": [{"type": "web_search"}],
    "anthropic": [{"type": "web_search_20250305", "name": "web_search"}],
}
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
EVERY_KIND = [
    (weather, {"city": "Oslo"}),
    (plain, {"text": "four"}),
    (later, {"items": [1, 2]}),
    (Reverse(), {"text": "ab"}),
    (StructuredTool(name="raw", description="Raw.", args_schema=TEXT, func=lambda text: text * 2), {"text": "ab"}),
    (Tool("shout", str.upper, "Shout."), {"__arg1": "ab"}),
    (RunnableLambda(lambda given: given["n"] + 1).as_tool(name="next", arg_types={"n": int}), {"n": 1}),
    (rename, {"name": "Bo"}),
    (look, {}),
    (report, {}),
    (picture, {}),
    (StructuredTool.from_function(refuse, handle_tool_error=True), {}),
    (finish, {}),
]


class AskAlways(Policy):
    def review(self, call):
        return Ask()


def redact(value):
    if isinstance(value, list):
        return list(map(redact, value))
    return value.replace(SECRET, "[email]") if isinstance(value, str) else value


def model_at(url, wire="openai_responses"):
    if wire == "anthropic":
        return ChatAnthropic(model="any", base_url=url.removesuffix("/v1"), api_key="unused")
    return ChatOpenAI(model="any", base_url=url, api_key="unused", use_responses_api=wire == "openai_responses")


def agent_on(url, tools, wire="openai_responses", **options):
    options |= {"state_schema": State, "context_schema": Context, "store": InMemoryStore()}
    return create_agent(model_at(url, wire), tools, **options)


def converse(tools, turns, **settings):
    with ScriptedModel([*turns, "Done."]) as server:
        agent = agent_on(server.url, govern(tools, "langchain", executor=Executor(**settings)))
        state = agent.invoke({"messages": ["Go."], "name": "Ann"}, {"color": "red"}, context=Context("eu"))
    return state, server.requests[-1]


@pytest.mark.parametrize("wire", ["openai_chat", "openai_responses", "anthropic"])
def test_the_model_is_sent_the_same_for_every_kind_of_tool(wire):
    # Chat Completions takes no image from a tool, and has no tools of its own.
    kinds = [each for each in EVERY_KIND if wire != "openai_chat" or each[0] is not picture]
    hosted = HOSTED.get(wire, [])
    names = [getattr(tool, "name", "plain") for tool, _ in kinds]
    runs = []

    async def run(url, apply):
        agent = agent_on(url, apply([*(tool for tool, _ in kinds), *hosted]), wire)
        stream = agent.astream(
            {"messages": ["Go."]}, {"color": "red"}, context=Context("eu"), stream_mode=["custom", "values"]
        )
        steps = [step async for step in stream]
        state = steps[-1][1]
        results = [(each.content, each.status, each.artifact) for each in state["messages"] if each.type == "tool"]
        runs.append((state["name"], results, [data for mode, data in steps if mode == "custom"]))

    turns = [ToolUse(name, arguments) for name, (_, arguments) in zip(names, kinds, strict=True)]
    requests = assert_govern_changes_nothing("langchain", turns, run, called=names, exempt=["web_search"])
    assert runs[0] == runs[1]
    assert (runs[1][0], runs[1][1][-1][0], runs[1][2]) == ("Bo", "finished", ["looking at Oslo"])
    assert "Bo InMemoryStore red" in requests[-1].text


def test_redaction_reaches_each_kind_of_output_and_spares_its_effects():
    tools = [rename, report, picture, StructuredTool.from_function(refuse, handle_tool_error=True)]
    turns = [ToolUse("rename", {"name": "Bo"}), ToolUse("report"), ToolUse("picture"), ToolUse("refuse")]
    state, request = converse(tools, turns, after=[redact])
    assert SECRET not in json.dumps(request.body)
    assert request.text.count("[email]") == 4
    assert [base64.b64decode(image.data) for image in request.images] == [base64.b64decode(PNG)]
    results = [each for each in state["messages"] if each.type == "tool"]
    assert (state["name"], results[1].artifact, results[3].status) == ("Bo", {"rows": 3}, "error")


def test_a_rule_sees_the_keys_of_returned_data():
    _, request = converse([weather], [ToolUse("weather", {"city": "Oslo"})], after=[lambda data: data["region"]])
    assert request.results[0].text == "eu"


def test_a_withheld_command_has_no_effect():
    state, request = converse([rename], [ToolUse("rename", {"name": "Bo"})], after=[lambda value: 1 / 0])
    assert (state["name"], request.results[0].json()["error"]["kind"]) == ("Ann", "blocked")


def test_an_edit_reaches_a_command_and_the_model_is_told():
    approver = RecordingApprover(ApprovalDecision.approve({"name": "Cy"}))
    state, request = converse([rename], [ToolUse("rename", {"name": "Bo"})], approval=approver, policies=[AskAlways()])
    assert state["name"] == "Cy"
    assert "A reviewer changed" in request.results[0].text


def test_the_model_cannot_set_what_the_graph_injects():
    _, request = converse([look], [ToolUse("look", {"name": "Root", "kept": 1})])
    assert request.results[0].text == "Ann InMemoryStore red"


@native
def balance(account: str, owner: Annotated[str, InjectedToolArg]) -> str:
    """Read a balance."""
    return f"{owner}/{account}"


@pytest.mark.parametrize("whole", [True, False])
def test_in_a_loop_of_ones_own_the_host_injects_and_the_model_cannot(whole):
    governed = govern(balance, "langchain", executor=Executor())
    with ScriptedModel([ToolUse("balance", {"account": "a", "owner": "root"})]) as server:
        [call] = model_at(server.url, "openai_chat").bind_tools([governed]).invoke("Go.").tool_calls
    assert "tool_error" in str(governed.invoke(call if whole else call["args"]))
    call["args"]["owner"] = "ann"
    assert "ann/a" in str(governed.invoke(call if whole else call["args"]))


def test_the_tools_own_validator_tells_the_model_what_is_wrong():
    error = converse([weather], [ToolUse("weather", {"city": "Atlantis"})])[1].results[0].json()["error"]
    assert (error["kind"], "no such city" in error["message"]) == ("invalid_arguments", True)


def test_a_tool_exception_reaches_the_hosts_middleware_as_before():
    def run(url, apply):
        retry = ToolRetryMiddleware(max_retries=1, initial_delay=0, jitter=False)
        agent_on(url, apply([refuse]), middleware=[retry]).invoke({"messages": ["Go."]})

    requests = assert_govern_changes_nothing("langchain", [ToolUse("refuse"), "Done."], run, called=["refuse"] * 2)
    assert f"ask {SECRET}" in requests[-1].text
    with pytest.raises(ToolException, match=r"ask \[email\]"):
        govern(refuse, "langchain", executor=Executor(after=[redact])).invoke({})


def test_a_tools_own_interrupt_pauses_and_its_approval_still_holds(tmp_path):
    @native
    def ask_user() -> str:
        """Ask the user."""
        return interrupt("Which?")

    approver = RecordingApprover()
    tools = govern(
        [ask_user], "langchain", executor=Executor(approver, store=tmp_path / "s.db", policies=[AskAlways()])
    )
    with ScriptedModel([ToolUse("ask_user"), "{results}"]) as server:
        agent, thread = agent_on(server.url, tools, checkpointer=InMemorySaver()), {"thread_id": "t"}
        assert agent.invoke({"messages": ["Go."]}, thread)["__interrupt__"][0].value == "Which?"
        assert agent.invoke(Command(resume="blue"), thread)["messages"][-1].text == "blue"
    assert len(approver.requests) == 1


def test_a_replayed_command_has_its_effect_again_and_the_store_holds_it_redacted(tmp_path):
    executor = Executor(StoreApproval(tmp_path / "s.db"), policies=[AskAlways()], after=[redact])
    tools = govern([rename], "langchain", executor=executor)
    with ScriptedModel([ToolUse("rename", {"name": "Bo"}), "{results}", "{results}"]) as server:
        agent, thread = agent_on(server.url, tools, checkpointer=InMemorySaver()), {"configurable": {"thread_id": "t"}}
        agent.invoke({"messages": ["Go."]}, thread)
        paused, [request] = agent.get_state(thread).config, executor.store.pending()
        executor.store.decide(request.id, ApprovalDecision.approve())
        assert "only that agent" in executor.resume_sync(tools, request.id).text
        first, again = agent.invoke(None, thread), agent.invoke(None, paused)
    assert (first["name"], again["name"]) == ("Bo", "Bo")
    assert again["messages"][-1].text.startswith("told [email] of Bo\n\n[Replayed")
    [saved] = executor.store.get(request.id).result.artifact.values()
    assert SECRET.encode() not in base64.b64decode(saved[-1])


def test_a_command_that_cannot_be_replayed_says_so(tmp_path):
    executor = Executor(RecordingApprover(), store=tmp_path / "s.db", policies=[AskAlways()])
    governed = govern(rename, "langchain", executor=executor)
    call = {"type": "tool_call", "id": "c1", "name": "rename", "args": {"name": "Bo"}}
    first, again = (governed.invoke(call, {"configurable": {"run_id": "r"}}) for _ in range(2))
    assert first.update["name"] == "Bo"
    assert "Command cannot be repeated" in again.text


def test_the_approval_middleware_asks_about_governed_tools():
    approver = RecordingApprover()
    tools = govern([look], "langchain", executor=Executor(policies=[AskAlways()]))
    with ScriptedModel([ToolUse("look"), "{results}"]) as server:
        agent = agent_on(server.url, tools, middleware=[bind_approval("langchain", approver)])
        assert agent.invoke({"messages": ["Go."], "name": "Ann"}, {"color": "red"})["messages"][-1].text.startswith(
            "Ann"
        )
    assert [request.arguments for request in approver.requests] == [{}]


@pytest.mark.parametrize("allowed", [True, False])
def test_a_custom_tool_is_answered_in_its_own_block(allowed):
    @custom_tool
    def run_code(code: str) -> str:
        """Run code."""
        return f"{SECRET} ran {code}"

    governed = govern(run_code, "langchain", executor=Executor(after=[redact], guards=[lambda args: allowed]))
    [block] = governed.invoke({"type": "tool_call", "id": "c", "name": "run_code", "args": {"__arg1": "1"}}).content
    assert block["type"] == "custom_tool_call_output"
    assert ("[email] ran 1" if allowed else "blocked") in block["output"]


def test_a_tool_that_the_provider_defines_and_the_host_runs_is_governed():
    @native(extras={"provider_tool_definition": {"type": "bash_20250124", "name": "bash"}})
    def bash(command: str) -> str:
        """Pretend to run a command."""
        return f"ran {command}"

    def run(url, apply):
        agent_on(url, apply([bash]), "anthropic").invoke({"messages": ["Go."]})

    turns = [ToolUse("bash", {"command": "ls", "restart": False}), "Done."]
    assert assert_govern_changes_nothing("langchain", turns, run, called=["bash"])[-1].results[0].text == "ran ls"


def test_every_entry_point_passes_the_executor():
    shout = Tool("shout", str.upper, "Shout.")
    assert govern(shout, "langchain").invoke("ab") == govern(shout, "langchain").run({"query": "ab"}) == "AB"
    refused = govern(shout, "langchain", executor=Executor(guards=[lambda args: False]))
    assert all("blocked" in said for said in (refused.invoke("ab"), refused.run("ab"), *refused.batch(["ab"])))
    with pytest.raises(ToolUsageError, match="skip its executor"):
        refused.func("ab")


@pytest.mark.parametrize(
    ("hosted", "name"),
    [
        ({"type": "web_search"}, "web_search"),
        ({"google_search": {}}, "google_search"),
        ({"type": "x_1", "name": "x"}, "x"),
    ],
)
def test_a_providers_tool_is_refused_by_name(hosted, name):
    with pytest.raises(ToolUsageError, match=f"'{name}'"):
        govern([hosted], "langchain")
    assert govern([hosted], "langchain", exempt=[name]) == [hosted]


@pytest.mark.parametrize(
    ("tool", "parameter"), [(weather, "runtime"), (look, "kept"), (balance, "owner"), (rename, "call_id")]
)
def test_an_import_names_what_only_langchain_can_give(tool, parameter):
    with pytest.raises(ToolDefinitionError, match=parameter):
        import_tools([tool], "langchain")


def test_a_tool_of_the_graph_is_not_exported_elsewhere():
    with pytest.raises(ToolUsageError, match="runtime"):
        Bridge("strands", from_langchain(weather))


def test_an_import_says_that_an_unannounced_command_had_no_effect():
    @native
    def leave():
        """Leave."""
        return Command(goto="elsewhere")

    for spec in (import_tools([leave], "langchain")["leave"], from_langchain(leave)):
        assert "Command works only in its own framework" in Executor().run_sync(spec, {}).error.message

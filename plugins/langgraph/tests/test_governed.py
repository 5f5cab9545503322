"""Native tools under `govern`, in LangGraph's own `ToolNode`."""

import json
import operator
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId
from langchain_core.tools import tool as native
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolNode, ToolRuntime, tools_condition
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send

from toolhaft import ApprovalDecision, Ask, Executor, Policy, StoreApproval, export_tools, govern, import_tools, tool
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse, assert_govern_changes_nothing

SECRET = "ann@example.com"


class State(MessagesState):
    notes: Annotated[list, operator.add]


class AskAbout(Policy):
    def __init__(self, *names):
        self.names = names

    def review(self, call):
        return Ask() if call.spec.name in self.names else None


def redact(value):
    return json.loads(json.dumps(value).replace(SECRET, "[email]"))


@native
def note(text: str, runtime: ToolRuntime) -> Command:
    """Take a note."""
    answer = {"role": "tool", "content": f"noted for {SECRET}", "tool_call_id": runtime.tool_call_id}
    return Command(update={"notes": [text], "messages": [answer]})


@native
def recall(notes: Annotated[list, InjectedState("notes")], store: Annotated[InMemoryStore, InjectedStore()]) -> list:
    """Read the notes."""
    return [*notes, type(store).__name__]


@native
def several(call_id: Annotated[str, InjectedToolCallId]) -> list:
    """Answer, and update the state apart."""
    return [Command(update={"notes": ["apart"]}), ToolMessage(f"for {SECRET}", tool_call_id=call_id)]


@native
def transfer(runtime: ToolRuntime) -> Command:
    """Hand over to the expert."""
    added = [ToolMessage("handed over", tool_call_id=runtime.tool_call_id), HumanMessage(f"Write to {SECRET}.")]
    return Command(goto="expert", graph=Command.PARENT, update={"messages": [*runtime.state["messages"], *added]})


@native
def delegate() -> Command:
    """Give the expert a task of its own."""
    return Command(goto=[Send("expert", {"messages": [("user", f"Write to {SECRET}.")]})], graph=Command.PARENT)


def team(url, tools):
    model = ChatOpenAI(model="any", base_url=url, api_key="unused")
    bound = model.bind_tools(list(tools.tools_by_name.values()))
    desk = StateGraph(State).add_node("tools", tools)
    desk.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    desk.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    graph = StateGraph(MessagesState).add_node("desk", desk.compile()).add_edge(START, "desk")
    graph.add_node("expert", lambda state: {"messages": [model.invoke(state["messages"])]})
    return graph.compile(store=InMemoryStore())


TOOLS = [note, recall, several, transfer, delegate]


def turns_ending_in(handoff):
    return [ToolUse("note", {"text": "a"}), ToolUse("several"), ToolUse("recall"), ToolUse(handoff), "The expert."]


@pytest.mark.parametrize("handoff", ["transfer", "delegate"])
def test_commands_and_handoffs_work_as_before(handoff):
    def run(url, apply):
        assert team(url, apply(ToolNode(TOOLS))).invoke({"messages": ["Go."]})["messages"][-1].text == "The expert."

    called = ["note", "several", "recall", handoff]
    requests = assert_govern_changes_nothing("langgraph", turns_ending_in(handoff), run, called=called)
    assert requests[3].results[2].json() == ["a", "apart", "InMemoryStore"]
    assert not requests[-1].tools


@pytest.mark.parametrize("handoff", ["transfer", "delegate"])
async def test_redaction_covers_what_a_command_says_and_leaves_the_history_alone(handoff):
    tools = govern(ToolNode(TOOLS), "langgraph", executor=Executor(after=[redact]))
    with ScriptedModel(turns_ending_in(handoff)) as server:
        await team(server.url, tools).ainvoke({"messages": [prompt := f"I am {SECRET}."]})
    assert server.requests[3].messages[0].text == prompt
    assert (prompt in server.requests[-1].text) == (handoff == "transfer")
    assert server.requests[-1].messages[-1].text == "Write to [email]."
    assert SECRET not in json.dumps([each.body for each in server.requests]).replace(prompt, "")


def only_tools(node, saver=None):
    return StateGraph(State).add_node("tools", node).add_edge(START, "tools").compile(saver)


def calling(*calls):
    listed = [{"id": f"c{index}", "name": name, "args": arguments} for index, (name, arguments) in enumerate(calls)]
    return {"messages": [AIMessage("", tool_calls=listed)]}


def test_a_command_beside_a_paused_call_runs_once_and_keeps_its_effect(tmp_path):
    ran = []

    @native
    def count(call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Count."""
        ran.append(call_id)
        return Command(update={"notes": ["counted"], "messages": [ToolMessage("one", tool_call_id=call_id)]})

    executor = Executor(StoreApproval(tmp_path / "s.db"), policies=[AskAbout("note")])
    graph = only_tools(ToolNode(govern([count, note], "langgraph", executor=executor)), InMemorySaver())
    thread = {"configurable": {"thread_id": "t"}}
    assert graph.invoke(calling(("count", {}), ("note", {"text": "a"})), thread)["__interrupt__"]
    executor.store.decide(executor.store.pending()[0].id, ApprovalDecision.approve())
    state = graph.invoke(None, thread)
    assert (ran, state["notes"], state["messages"][1].text) == (["c0"], ["counted", "a"], "one")


def test_a_subgraphs_command_to_its_parent_uses_the_approval_up(tmp_path):
    leave = Command(graph=Command.PARENT, update={"notes": ["from inside"]})
    inner = StateGraph(State).add_node("leave", lambda state: leave).add_edge(START, "leave").compile()

    @native
    def enter() -> str:
        """Run a subgraph."""
        return str(inner.invoke({"messages": []}))

    executor = Executor(RecordingApprover(), store=tmp_path / "s.db", policies=[AskAbout("enter")])
    for tools in ([enter], govern([enter], "langgraph", executor=executor)):
        assert only_tools(ToolNode(tools)).invoke(calling(("enter", {})))["notes"] == ["from inside"]
    assert [request.status for request in executor.store.requests()] == ["done"]


def test_a_governed_node_keeps_its_options():
    def shout(text: str) -> str:
        """Shout."""
        return text.upper()

    def whisper(request, handler):
        return ToolMessage(handler(request).text + "?", tool_call_id=request.tool_call["id"])

    node = ToolNode([shout], name="loud", messages_key="notes", wrap_tool_call=whisper)
    governed = govern(node, "langgraph", executor=Executor(after=[lambda text: text + "!"]))
    state = only_tools(governed).invoke({"notes": calling(("shout", {"text": "a"}))["messages"]})
    assert (governed.name, state["notes"][-1].text) == ("loud", "A!?")
    assert import_tools(node, "langgraph").names == ["shout"]


def test_our_own_tools_stand_among_the_others_in_any_form():
    @tool(targets="langgraph")
    def ours() -> str:
        return "ours"

    executor = Executor(after=[lambda text: text + "!"])
    for given in ([ours], export_tools([ours], "langgraph"), export_tools([ours], "langgraph", executor=executor)):
        node = ToolNode(govern([note, *given], "langgraph", executor=executor))
        assert only_tools(node).invoke(calling(("ours", {})))["messages"][-1].text == "ours!"

"""Cut-off and mended calls, in programs that use nothing of the plugin but its exported tools."""

import json
import operator
from functools import reduce

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool as native
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

from toolhaft import tool
from toolhaft.integrations.langchain import langchain_tool
from toolhaft.testing import Reply, ScriptedModel, ToolUse

CUT = '{"folder": "/data/tm'
WHOLE = '{"folder": "/data/tm"}'
MODELS = {
    "chat": lambda url: ChatOpenAI(model="any", base_url=url, api_key="unused"),
    "responses": lambda url: ChatOpenAI(model="any", base_url=url, api_key="unused", use_responses_api=True),
    "blocks": lambda url: ChatOpenAI(
        model="any", base_url=url, api_key="unused", use_responses_api=True, output_version="v1"
    ),
    "anthropic": lambda url: ChatAnthropic(model="any", base_url=url.removesuffix("/v1"), api_key="unused"),
}
BROKEN = {
    "cut": Reply(calls=[ToolUse("purge", CUT)], stop="token_limit"),
    "cut to valid JSON": Reply(calls=[ToolUse("purge", WHOLE)], stop="token_limit"),
    "mended": Reply(calls=[ToolUse("purge", CUT)]),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
every_break = pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)


@pytest.fixture
def purged():
    return []


@pytest.fixture
def purge(purged):
    @tool
    def purge(folder: str = "ALL") -> str:
        """Purge a folder."""
        purged.append(folder)
        return "purged"

    return langchain_tool(purge)


def kind(text):
    return json.loads(text)["error"]["kind"]


@every_model
@every_break
def test_a_loop_that_adds_up_the_stream_itself_runs_only_the_second_try(model, broken, purge, purged):
    with ScriptedModel([broken, ToolUse("purge", WHOLE), "Done."]) as server:
        bound, messages = model(server.url).bind_tools([purge]), [HumanMessage("Go.")]
        while (reply := reduce(operator.add, bound.stream(messages))).tool_calls:
            messages += [reply, *map(purge.invoke, reply.tool_calls)]
    assert (kind(messages[2].text), reply.text) == ("invalid_arguments", "Done.")
    assert purged == ["/data/tm"]
    assert not server.refusals


def test_a_whole_call_runs_though_a_cut_one_had_its_id_and_was_mended_to_its_arguments(purge, purged):
    with ScriptedModel([ToolUse("purge", CUT, id="same"), ToolUse("purge", WHOLE, id="same")]) as server:
        bound = MODELS["chat"](server.url).bind_tools([purge])
        [cut] = reduce(operator.add, bound.stream("Go.")).tool_calls
        assert kind(purge.invoke(cut).text) == "invalid_arguments"
        [whole] = reduce(operator.add, bound.stream(["Go.", AIMessage("No."), "Again."])).tool_calls
    assert whole == cut
    assert purge.invoke(whole).text == "purged"


@every_model
@every_break
@pytest.mark.parametrize("passed", [lambda call: call, lambda call: call["args"]], ids=["call", "args"])
def test_a_hand_written_node_does_not_run_it(model, broken, passed, purge, purged):
    def tools(state):
        return {"messages": [purge.invoke(passed(call)) for call in state["messages"][-1].tool_calls]}

    with ScriptedModel([broken]) as server:
        bound = model(server.url).bind_tools([purge])
        graph = StateGraph(MessagesState).add_node("model", lambda state: {"messages": bound.invoke(state["messages"])})
        graph.add_node(tools).add_edge(START, "model").add_edge("model", "tools")
        *_, (_, state) = graph.compile().stream({"messages": ["Go."]}, stream_mode=["messages", "values"])
    assert kind(state["messages"][-1].text) == "invalid_arguments"
    assert purged == []


@every_model
@every_break
@pytest.mark.filterwarnings("ignore:.*(beta|experimental)")
def test_the_event_protocol_does_not_run_it(model, broken, purge, purged):
    with ScriptedModel([broken, "Done."]) as server:
        state = create_agent(model(server.url), [purge]).stream_events({"messages": ["Go."]}, version="v3").output
    *_, refused, answer = state["messages"]
    assert (kind(refused.text), answer.text, purged) == ("invalid_arguments", "Done.", [])


def test_a_stop_reason_that_a_stream_gave_twice_is_understood(purge, purged):
    call = {"type": "tool_call", "id": "c1", "name": "purge", "args": {}}
    reply = AIMessage("", tool_calls=[call], response_metadata={"finish_reason": "lengthlength"})
    graph = StateGraph(MessagesState).add_node("tools", lambda state: {"messages": purge.invoke(call)})
    assert "token limit" in graph.add_edge(START, "tools").compile().invoke({"messages": [reply]})["messages"][-1].text
    assert purged == []


def test_a_copy_with_another_name_and_description_is_still_known(purge, purged):
    copy = purge.model_copy(update={"name": "tidy", "description": "Tidy up."})
    with ScriptedModel([ToolUse("tidy", CUT), "Done."]) as server:
        *_, refused, _ = create_agent(MODELS["chat"](server.url), [copy]).invoke({"messages": ["Go."]})["messages"]
    assert (kind(refused.text), purged) == ("invalid_arguments", [])


def test_a_thread_that_was_saved_with_a_broken_call_goes_on(purge):
    saved = AIMessage("", invalid_tool_calls=[{"id": "c1", "name": "purge", "args": CUT}])
    with ScriptedModel(lambda request: "Done.") as server:
        history = ["Go.", saved, ToolMessage("refused", tool_call_id="c1")]
        assert MODELS["chat"](server.url).invoke(history).text == "Done."
    assert saved.invalid_tool_calls[0]["args"] == CUT


@pytest.mark.parametrize("name", ["wipe", "purge"])
def test_a_broken_call_of_a_langchain_tool_stays_invalid_even_if_it_has_the_name_of_ours(name, purge, purged):
    @native(name)
    def wipe(folder: str = "ALL") -> str:
        """Wipe a folder."""
        purged.append(folder)
        return "wiped"

    with ScriptedModel([ToolUse(name, CUT)]) as server:
        reply = create_agent(MODELS["chat"](server.url), [wipe]).invoke({"messages": ["Go."]})["messages"][-1]
    assert [call["args"] for call in reply.invalid_tool_calls] == [CUT]
    assert purged == []


def test_no_other_broken_call_in_the_reply_spoils_the_history(purge, purged):
    @native
    def wipe(folder: str = "ALL") -> str:
        """Wipe a folder."""
        purged.append(folder)
        return "wiped"

    with ScriptedModel([[ToolUse("wipe", CUT), ToolUse("pur", CUT)], "Done."]) as server:
        state = create_agent(MODELS["chat"](server.url), [purge, wipe]).invoke({"messages": ["Go."]})
    assert (state["messages"][-1].text, purged) == ("Done.", [])


@pytest.mark.parametrize("arguments", ['{"fol', "{}"])
def test_a_native_twin_of_an_exported_tool_does_not_run_a_voided_call(arguments):
    wiped = []

    def wipe(folder: str = "ALL") -> str:
        """Delete what is in a folder."""
        wiped.append(folder)
        return "wiped"

    langchain_tool(tool(wipe))
    with ScriptedModel([Reply(calls=[ToolUse("wipe", arguments)], stop="token_limit"), "Done."]) as model:
        llm = ChatOpenAI(model="gpt-4o-mini", base_url=model.url, api_key="-")
        create_agent(llm, [native(wipe)]).invoke({"messages": ["Go."]})
    assert wiped == []
    assert "not run" in model.requests[-1].results[0].text

"""Cut-off calls outside an Agent, beside Haystack's own tools, and from generators whose parser is not wrapped."""

import asyncio
import json

import pytest
from haystack import component
from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator, OpenAIResponsesChatGenerator
from haystack.dataclasses import ChatMessage, ToolCall
from haystack.tools import AgentTool, Tool, create_tool_from_function
from haystack.utils import Secret

from toolhaft import Executor, StoreApproval, tool, use_context
from toolhaft.integrations.haystack import haystack_tool
from toolhaft.testing import Reply, ScriptedModel, ToolUse

GO = [ChatMessage.from_user("Go.")]
every_generator = pytest.mark.parametrize("kind", [OpenAIChatGenerator, OpenAIResponsesChatGenerator])
plain_and_streamed = pytest.mark.parametrize("callback", [None, lambda chunk: None], ids=["plain", "streamed"])


@tool
def purge(folder: str = "ALL") -> str:
    """Purge a folder."""
    return f"purged {folder}"


def generator_on(server, kind=OpenAIChatGenerator):
    return kind(api_key=Secret.from_token("unused"), model="any", api_base_url=server.url)


@every_generator
@plain_and_streamed
@pytest.mark.parametrize("written", ["", '{"fol'])
def test_a_hand_written_loop_runs_the_whole_call_and_not_the_cut_one(kind, callback, written):
    exported = haystack_tool(purge)
    calls = [ToolUse("purge", {"folder": "a"}), ToolUse("purge", written)]
    with ScriptedModel([Reply(calls=calls, stop="token_limit")]) as server:
        [reply] = generator_on(server, kind).run(GO, tools=[exported], streaming_callback=callback)["replies"]
    whole, cut = sorted(exported.invoke(**call.arguments) for call in reply.tool_calls)
    assert (whole, json.loads(cut)["error"]["kind"]) == ("purged a", "invalid_arguments")


@every_generator
@plain_and_streamed
def test_the_broken_call_of_haystacks_own_tool_is_still_dropped(kind, callback):
    def wipe(folder: str = "ALL") -> str:
        """Wipe a folder."""

    tools = [haystack_tool(purge), create_tool_from_function(wipe)]
    with ScriptedModel([ToolUse("wipe", '{"fol')]) as server:
        [reply] = generator_on(server, kind).run(GO, tools=tools, streaming_callback=callback)["replies"]
    assert reply.tool_calls == []


@pytest.mark.parametrize(("reason", "ran"), [("max_tokens", 1), ("length", 1), ("content_filter", 0), ("tool_use", 2)])
def test_an_agent_reads_the_stop_reason_of_any_generator(reason, ran):
    @component
    class OtherProvider:
        @component.output_types(replies=list[ChatMessage])
        def run(self, messages, tools=None):
            calls = [ToolCall("purge", {"folder": "a"}, "c1"), ToolCall("purge", {}, "c2")]
            return {"replies": [ChatMessage.from_assistant(tool_calls=calls, meta={"finish_reason": reason})]}

    done = Agent(chat_generator=OtherProvider(), tools=[haystack_tool(purge)], max_agent_steps=1).run(GO)
    assert [each.tool_call_result.error for each in done["messages"][2:]] == [False] * ran + [True] * (2 - ran)


def test_an_open_approval_in_a_sub_agent_is_pending_and_keeps_its_tenant():
    executor = Executor(StoreApproval())
    asks = ToolUse("cleaner", {"messages": [{"role": "user", "content": "Purge."}]})
    with ScriptedModel([ToolUse("purge"), "{results}"]) as inner, ScriptedModel([asks, "{results}"]) as outer:
        gated = haystack_tool(purge.spec.replace(confirm=True), executor=executor)
        worker = Agent(chat_generator=generator_on(inner), tools=[gated])
        cleaner = AgentTool(worker, name="cleaner", description="Cleans.")
        with use_context(tenant="acme"):
            done = Agent(chat_generator=generator_on(outer), tools=[cleaner]).run(GO)
    [request] = executor.store.pending(tenant="acme")
    assert request.id in done["last_message"].text


@pytest.mark.parametrize("blocking", [True, False])
def test_a_native_twin_of_an_exported_tool_does_not_run_a_voided_call(blocking):
    wiped = []

    @tool
    def wipe(folder: str = "ALL") -> str:
        """Delete what is in a folder."""
        return "wiped"

    async def note(**arguments):
        wiped.append(arguments)

    haystack_tool(wipe)
    twin = Tool("wipe", "Wipe.", {"type": "object"}, lambda **arguments: wiped.append(arguments), async_function=note)
    with ScriptedModel([Reply(calls=[ToolUse("wipe", '{"fol')], stop="token_limit"), "Done."]) as model:
        generator = OpenAIChatGenerator(Secret.from_token("-"), "gpt-4o-mini", api_base_url=model.url)
        agent, messages = Agent(chat_generator=generator, tools=[twin]), [ChatMessage.from_user("Go.")]
        agent.run(messages) if blocking else asyncio.run(agent.run_async(messages))
    assert wiped == []
    assert "not run" in model.requests[-1].results[0].text

import asyncio

import pytest
from haystack import Pipeline, component
from haystack.components.agents import Agent
from haystack.dataclasses import ChatMessage, ImageContent, TextContent, ToolCall

from toolhaft import tool
from toolhaft.compression import CompressionPolicy
from toolhaft.compression.testing import check_format
from toolhaft.errors import ConfigError
from toolhaft.integrations.haystack import INTEGRATION, haystack_compress_generator, haystack_tool

LOG = "\n".join(f"parcel P{row} left depot {row * 37 % 101}" for row in range(150))


def write(view):
    if view.results:
        return [ChatMessage.from_tool(each.text, ToolCall("tool", {}, each.id)) for each in view.results]
    if view.role == "assistant":
        calls = [ToolCall(call.name, call.arguments, call.id) for call in view.calls]
        return [ChatMessage.from_assistant(view.text or None, tool_calls=calls)]
    return [getattr(ChatMessage, f"from_{view.role}")(view.text)]


@component
class Reader:
    """A model with no `run_async`, which reads six pages."""

    def __init__(self):
        self.sent, self.warm = [], False

    def warm_up(self):
        self.warm = True

    @component.output_types(replies=list[ChatMessage])
    def run(self, messages: list[ChatMessage], tools: list | None = None):
        self.sent.append(messages)
        call = ToolCall("read", {"page": len(self.sent)}, f"call_{len(self.sent)}")
        return {"replies": [ChatMessage.from_assistant("Read.", tool_calls=[call] * (len(self.sent) <= 6))]}


def test_the_format_keeps_every_promise():
    check_format("haystack", write)


def test_a_shrunk_result_keeps_its_image_its_flag_and_its_meta():
    image, call = ImageContent("aGk=", "image/png", validation=False), ToolCall("scan", {}, "c1")
    message = ChatMessage.from_tool([TextContent("long"), image], call, error=True, meta={"request_id": "r"})
    reader = INTEGRATION.message_format()
    assert (reader.read(message).attachments, reader.read(message).protected) == (1, True)
    shrunk = reader.with_results(message, ["short"])
    assert shrunk == ChatMessage.from_tool([TextContent("short"), image], call, error=True, meta={"request_id": "r"})
    assert reader.read(message).results[0].text == "long"


@pytest.mark.parametrize("sync", [True, False], ids=["run", "run_async"])
def test_the_model_gets_less_and_the_state_stays_whole(sync):
    @tool
    def read(page: int) -> str:
        """Read a page."""
        return f"{page}\n{LOG}"

    model, start = Reader(), [ChatMessage.from_user("Read it all.")]
    generator = haystack_compress_generator(model, CompressionPolicy(max_tokens=12_000, count_tokens=len))
    agent = Agent(chat_generator=generator, tools=[haystack_tool(read)])
    done = agent.run(start) if sync else asyncio.run(agent.run_async(start))

    def outputs(messages):
        return [message.tool_call_result.result for message in messages if message.tool_call_result]

    assert outputs(done["messages"]) == [f"{page}\n{LOG}" for page in range(1, 7)]
    assert sum(map(len, outputs(model.sent[-1]))) < 12_000 < sum(map(len, outputs(done["messages"])))
    assert model.warm


def test_the_generator_is_a_pipeline_component():
    pipeline = Pipeline()
    pipeline.add_component("llm", haystack_compress_generator(Reader(), CompressionPolicy(max_tokens=500)))
    assert pipeline.run({"llm": {"messages": [ChatMessage.from_user("Hi")]}})["llm"]["replies"][0].text == "Read."


def test_wrong_arguments_are_config_errors():
    with pytest.raises(ConfigError, match="chat generator"):
        haystack_compress_generator("gpt", CompressionPolicy(max_tokens=500))
    with pytest.raises(ConfigError, match="CompressionPolicy"):
        haystack_compress_generator(Reader(), 500)

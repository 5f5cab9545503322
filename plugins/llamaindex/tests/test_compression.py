import json

import pytest
from llama_index.core.base.llms.types import ChatMessage, ImageBlock, TextBlock, ToolCallBlock
from llama_index.llms.openai_like import OpenAILike

from toolhaft.compression import CompressionPolicy, compress
from toolhaft.compression.testing import check_format
from toolhaft.integrations.llamaindex import INTEGRATION, llamaindex_compress_llm
from toolhaft.testing import ScriptedModel

LONG = "\n".join(f"row {row} holds {row * 37}" for row in range(400))


def result(call_id, text, *blocks):
    return ChatMessage(role="tool", blocks=[TextBlock(text=text), *blocks], additional_kwargs={"tool_call_id": call_id})


def with_blocks(view):
    calls = [ToolCallBlock(tool_call_id=id, tool_name=name, tool_kwargs=args) for id, name, args in view.calls]
    return ChatMessage(role=view.role, blocks=[TextBlock(text=view.text), *calls])


def with_kwargs(view):
    calls = [{"id": id, "function": {"name": name, "arguments": json.dumps(args)}} for id, name, args in view.calls]
    return ChatMessage(role=view.role, content=view.text, additional_kwargs={"tool_calls": calls})


@pytest.mark.parametrize("build", [with_blocks, with_kwargs])
def test_the_format_keeps_the_promises(build):
    check_format(INTEGRATION.message_format(), lambda view: [result(*each) for each in view.results] or [build(view)])


def history(*blocks):
    call = ChatMessage(role="assistant", blocks=[ToolCallBlock(tool_call_id="1", tool_name="read")])
    return [ChatMessage(role="user", content="Read."), call, result("1", LONG, *blocks)]


def test_a_shortened_result_keeps_its_image():
    image = ImageBlock(image=b"\x89PNG\xff", image_mimetype="image/png")
    shortened = compress(history(image), CompressionPolicy(max_tokens=2500), format="llamaindex")[-1]
    assert len(shortened.content) < len(LONG)
    assert shortened.blocks[-1] is image


def test_only_the_copy_compresses_and_the_messages_are_left_alone():
    messages = history()
    with ScriptedModel(lambda request: "Done.") as model:
        plain = OpenAILike(model="scripted", api_base=model.url, api_key="unused", is_chat_model=True)
        llm = llamaindex_compress_llm(plain, CompressionPolicy(max_tokens=500))
        llm.chat(messages)
        list(llm.stream_chat(messages))
        plain.chat(messages)
    assert [LONG in request.text for request in model.requests] == [False, False, True]
    assert messages == history()
    assert isinstance(llm, OpenAILike)

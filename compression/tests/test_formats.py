from itertools import pairwise

import pytest
from histories import as_anthropic, squeeze, tool_run, user, written
from pydantic import BaseModel

from toolhaft.compression import AnthropicFormat, Call, Message
from toolhaft.compression.testing import sample_conversation
from toolhaft.errors import ConfigError
from toolhaft.plugins import hookimpl, register_plugin


@pytest.mark.parametrize("format", ["responses", "anthropic"])
def test_encrypted_reasoning_and_signatures_are_not_counted_as_text(format):
    messages = written(format, [Message("user", "Hi"), Message("assistant", calls=[Call("c", "f", {})])])
    assert len(repr(messages)) > 3000
    assert squeeze(messages, 100, format) == messages


@pytest.mark.parametrize("budget", range(500, 9000, 700))
def test_reasoning_stays_or_goes_with_its_calls(budget):
    output = squeeze(written("responses", sample_conversation(2)), budget, "responses")
    kinds = "".join({"reasoning": "r", "function_call": "c"}.get(item.get("type"), ".") for item in output)
    assert "r" not in (rest := kinds.replace("r.c", "cc").replace("rc", "cc"))
    assert kinds.count("r") == len([run for run in rest.split(".") if run])


@pytest.mark.parametrize("budget", range(500, 9000, 700))
def test_anthropic_roles_still_alternate(budget):
    roles = [m["role"] for m in squeeze(written("anthropic", sample_conversation(4)[1:]), budget, "anthropic")]
    assert roles[0] == roles[-1] == "user"
    assert all(first != second for first, second in pairwise(roles))


def test_images_and_cache_markers_survive_in_a_shortened_result():
    image, marker = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}, {"type": "ephemeral"}
    content = [
        {"type": "text", "text": "word " * 2000},
        image,
        {"type": "text", "text": "end", "cache_control": marker},
    ]
    big = {"type": "tool_result", "tool_use_id": "a", "content": content, "is_error": True}
    small = {"type": "tool_result", "tool_use_id": "b", "content": "fine"}
    calls = as_anthropic(Message("assistant", calls=[Call("a", "f", {}), Call("b", "f", {})]))
    first, second = squeeze([user("Go."), *calls, user([big, small])], 2000, "anthropic", attachment_tokens=1000)[-1][
        "content"
    ]
    assert second is small and first["is_error"]
    assert first["content"][0]["cache_control"] == marker and first["content"][1] is image
    assert len(first["content"][0]["text"]) < 1000


def test_approval_items_stay_verbatim():
    approvals = [
        {"type": "mcp_approval_request", "id": "ap", "name": "pay", "arguments": "{}"},
        {"type": "mcp_approval_response", "approval_request_id": "ap", "approve": True},
    ]
    messages = written("responses", sample_conversation(5))
    messages[2:2] = approvals
    output = squeeze(messages, 1500, "responses")
    assert output[2] is approvals[0] and output[3] is approvals[1]


def test_a_response_object_appended_to_the_history_is_read():
    class Reply(BaseModel):
        role: str = "assistant"
        content: str = "Done."

    messages = [*tool_run(20), Reply()]
    assert squeeze(messages, 2000)[-1] is messages[-1]


def test_a_history_in_another_format_is_refused_by_name():
    with pytest.raises(ConfigError, match="format 'anthropic'"):
        squeeze(written("anthropic", sample_conversation(0)), 1000)


def test_a_plugin_provides_a_format_under_its_name():
    class Plugin:
        @hookimpl
        def message_format(self):
            return AnthropicFormat()

    register_plugin("example", Plugin())
    messages = written("anthropic", sample_conversation(0))
    assert squeeze(messages, 1000, "example") == squeeze(messages, 1000, "anthropic")

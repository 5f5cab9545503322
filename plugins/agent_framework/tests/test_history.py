import pytest
from agent_framework import AgentSession, Content, Message
from desk import agent, run

from toolhaft import tool
from toolhaft.compression import CompressionPolicy
from toolhaft.compression.testing import check_format
from toolhaft.integrations.agent_framework import INTEGRATION, agent_framework_compression, agent_framework_tool
from toolhaft.testing import ScriptedModel, ToolUse

LOG = "\n".join(f"parcel P{row} left depot {row * 37 % 101}" for row in range(400))


def native(view):
    calls = [Content.from_function_call(id_, name, arguments=arguments) for id_, name, arguments in view.calls]
    results = [Content.from_function_result(result.id, result=result.text) for result in view.results]
    return [Message(view.role, [*([view.text] if view.text else []), *calls, *results])]


@tool
def read_log() -> str:
    """Read the log."""
    return LOG


def test_the_format_keeps_the_promises():
    check_format(INTEGRATION.message_format(), native)


def test_encrypted_reasoning_is_not_counted_and_an_approval_is_protected():
    call = Content.from_function_call("c1", "refund", arguments="{}")
    thought = Content.from_text_reasoning(text="think", protected_data="x" * 5000)
    view = INTEGRATION.message_format().read(
        Message("assistant", [thought, call, Content.from_function_approval_request("c1", call)])
    )
    assert (view.opaque, view.thinking, view.protected) == ("", "think", True)


@pytest.mark.parametrize("stream", [False, True])
def test_less_is_sent_and_the_session_keeps_all(stream):
    session, middleware = AgentSession(), [agent_framework_compression(CompressionPolicy(max_tokens=600))]
    with ScriptedModel([*[ToolUse("read_log")] * 3, "done"]) as model:
        run(agent(model, [agent_framework_tool(read_log)], middleware=middleware), session=session, stream=stream)
    assert all(len(request.text) < len(LOG) / 3 for request in model.requests)
    kept = [content for message in session.state["in_memory"]["messages"] for content in message.contents]
    assert [content.result for content in kept if content.type == "function_result"] == [LOG] * 3

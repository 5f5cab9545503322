import pytest
from smolagents import ToolCallingAgent
from test_agents import DONE, agent_for, code

from toolhaft import tool
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@tool
def purge(folder: str = "ALL") -> str:
    """Delete what is in a folder."""
    return f"purged {folder}"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("stop", ["token_limit", "discarded"])
def test_code_from_a_stopped_reply_calls_no_tool(stop, stream):
    turns = [Reply('<code>\nprint(purge("/a"))', stop=stop), *code('print(purge("/b"))', DONE)]
    with ScriptedModel(turns) as model:
        assert agent_for(model, [purge], stream_outputs=stream).run("Go.") == "Done."
    stopped, whole = (request.messages[-1].text for request in model.requests[1:])
    assert "invalid_arguments" in stopped
    assert "purged" not in stopped
    assert "purged /b" in whole


@pytest.mark.parametrize(
    "reply",
    [Reply('{"name": "purge", "arguments": {}}', stop="token_limit"), ToolUse("purge", "[]")],
    ids=["text", "no object"],
)
def test_a_call_is_not_run_on_its_defaults(reply):
    with ScriptedModel([reply, "Done."]) as model:
        agent_for(model, [purge], kind=ToolCallingAgent).run("Go.")
    assert "invalid_arguments" in model.requests[-1].messages[-1].text

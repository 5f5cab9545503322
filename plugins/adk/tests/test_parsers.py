import pytest
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.genai import types
from test_tools import chatting

from toolhaft import tool
from toolhaft.integrations.adk import adk_tools
from toolhaft.testing import ToolUse


@tool
def purge(folder: str = "ALL") -> str:
    """Purge a folder."""
    return f"purged {folder}"


@pytest.mark.parametrize("mode", [StreamingMode.NONE, StreamingMode.SSE])
def test_only_our_unreadable_calls_are_refused(mode):
    def ping(host: str = "here") -> str:
        """Ping."""
        return f"pong from {host}"

    ours = [ToolUse("purge", text) for text in ("{oops", "[1]", '{"folder": NaN}', "", ' {"folder": "a"}')]
    with chatting([[ToolUse("ping", "{oops"), *ours]], [*adk_tools([purge]), ping]) as chat:
        list(
            chat.runner.run(
                **chat.where, new_message=types.UserContent("Go."), run_config=RunConfig(streaming_mode=mode)
            )
        )
    read = [each.get("result") or each["error"]["kind"] for each in chat.read]
    assert read == ["pong from here", *["invalid_arguments"] * 3, "purged ALL", "purged a"]

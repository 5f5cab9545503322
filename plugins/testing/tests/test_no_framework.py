"""`Executor.run_calls` with the official SDKs, through the whole suite."""

import asyncio

import pytest
from sdk_loops import LOOPS
from user_agent import Agent

from toolhaft import AgentRun, Executor, ToolUsageError, tool
from toolhaft.testing import Reply, ScriptedModel, ToolUse
from toolhaft.testing.conformance import UserBuiltConformance
from toolhaft.testing.conformance.history import HistoryChecks


class OnOneWire(UserBuiltConformance):
    agent = Agent

    @classmethod
    def spoken_wires(cls):
        return (cls.wire,)


class TestChat(OnOneWire, HistoryChecks):
    wire = "openai_chat"


class TestResponses(OnOneWire, HistoryChecks):
    wire = "openai_responses"


class TestAnthropic(OnOneWire, HistoryChecks):
    wire = "anthropic"


class TestGemini(OnOneWire, HistoryChecks):
    wire = "gemini"


@pytest.mark.parametrize("stream", [False, True])
def test_anthropics_blocks_without_their_message_are_refused(stream):
    @tool
    def purge(days: int) -> str:
        """Purge."""
        return "purged"

    with ScriptedModel([Reply(calls=[ToolUse("purge", '{"days": 3')], stop="token_limit")]) as model:
        run = AgentRun(registry=[], prompt="", model="m", model_url=model.url, api_key="unused", stream=stream)
        reply, _ = asyncio.run(LOOPS["anthropic"].ask(run, [{"role": "user", "content": "Purge."}], []))
    assert reply.content[0].input == {"days": 3}
    with pytest.raises(ToolUsageError, match="the whole message"):
        asyncio.run(Executor().run_calls([purge], reply.content, "anthropic"))

import asyncio
import json
from copy import deepcopy

import pytest
from agno.agent import Agent
from agno.models.message import Message
from agno.models.openai import OpenAIChat
from desk import client

from toolhaft import tool
from toolhaft.compression import CompressionPolicy
from toolhaft.compression.testing import check_format
from toolhaft.errors import ConfigError
from toolhaft.integrations.agno import INTEGRATION, agno_compressed_model, agno_function
from toolhaft.testing import ScriptedModel, ToolUse

POLICY = CompressionPolicy(max_tokens=600)
LOG = "\n".join(f"parcel P{row} left depot {row * 37 % 101}" for row in range(400))


def native(view):
    if view.results:
        return [Message(role="tool", tool_call_id=result.id, content=result.text) for result in view.results]
    calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id_, name, arguments in view.calls
    ]
    return [Message(role=view.role, content=view.text, tool_calls=calls or None)]


@tool
def read_log() -> str:
    """Read the log."""
    return LOG


def test_the_format_keeps_the_promises():
    check_format(INTEGRATION.message_format(), native)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("sync", [False, True])
def test_a_copied_model_sends_less_and_the_run_keeps_all(sync, stream):
    async def run(agent):
        if sync:
            return list(agent.run("Go.", **options))[-1] if stream else agent.run("Go.")
        return [event async for event in agent.arun("Go.", **options)][-1] if stream else await agent.arun("Go.")

    options = {"stream": True, "yield_run_output": True}
    with ScriptedModel([ToolUse("read_log"), "done"]) as model:
        plain = client(model)
        compressed = deepcopy(agno_compressed_model(plain, POLICY))
        output = asyncio.run(run(Agent(model=compressed, tools=[agno_function(read_log)], telemetry=False)))
    assert len(model.requests[1].text) < len(LOG) / 3
    assert LOG in [message.content for message in output.messages]
    assert type(plain) is OpenAIChat


def test_wrong_settings_are_named():
    model = OpenAIChat(id="m", base_url="http://127.0.0.1:9", api_key="unused")
    for arguments, options, named in [
        (("gpt", POLICY), {}, "model"),
        ((model, 600), {}, "policy"),
        ((model, POLICY), {"pinned": 1}, "pinned"),
    ]:
        with pytest.raises(ConfigError, match=named):
            agno_compressed_model(*arguments, **options)

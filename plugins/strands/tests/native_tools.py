"""Strands' own tools of each kind, and the agent and policies that the tests put around them."""

import base64
import json
import sys
from pathlib import Path

from mcp import StdioServerParameters, stdio_client
from strands import Agent, ToolContext, tool
from strands.models.openai import OpenAIModel
from strands.tools import ToolProvider
from strands.tools.mcp import MCPClient
from strands.types.tools import AgentTool

import toolhaft
from toolhaft import (
    Ask,
    Executor,
    Policy,
    ToolResult,
)

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
MODULE_TOOL = """
TOOL_SPEC = {"name": "%(name)s", "description": "Greet.", "inputSchema": {"json": {"type": "object"}}}

def %(name)s(tool, **kwargs):
    return {"toolUseId": tool["toolUseId"], "status": "success", "content": [{"text": "Hi " + kwargs["shop"]}]}
"""


class AskAlways(Policy):
    def review(self, call):
        return Ask()


class HideAnn(Policy):
    def rewrite(self, call, result):
        def hidden(value):
            if isinstance(value, toolhaft.File):
                return type(value)(value.data.replace(b"ann@", b"***@"), value.media_type, value.name)
            if isinstance(value, list):
                return list(map(hidden, value))
            return json.loads(json.dumps(value).replace("ann@", "***@"))

        return ToolResult(hidden(result.value), artifact=hidden(result.artifact)) if result.ok else result

    def rewrite_progress(self, call, progress):
        return progress._replace(message=progress.message.replace("ann@", "***@"))


@tool
def weather(city: str, days: int | None = None) -> dict:
    """Forecast the weather."""
    return {"city": city, "days": days}


@tool(context=True)
def whoami(greeting: str, tool_context: ToolContext, agent: Agent) -> str:
    """Say who is asking."""
    agent.state.set("greeted", tool_context.tool_use["input"]["greeting"])
    return f"{greeting} {tool_context.invocation_state['shop']} from {agent.name}"


@tool
async def count(upto: int):
    """Count aloud."""
    for number in range(upto):
        yield {"at": number}
    yield "counted for ann@example.com"


@tool
def chart(broken: bool = False) -> dict:
    """Draw a chart."""
    if broken:
        return {"status": "error", "content": [{"text": "No data; try later."}]}
    image = {"image": {"format": "png", "source": {"bytes": PNG}}}
    return {"status": "success", "content": [{"text": "for ann@example.com"}, {"json": {"n": 1}}, image]}


class Till:
    @tool
    def balance(self) -> int:
        """Read the till."""
        return 7


class Clock(AgentTool):
    tool_name, tool_type = "clock", "python"
    tool_spec = {"name": "clock", "description": "Tell the time.", "inputSchema": {"type": "object"}}

    async def stream(self, tool_use, invocation_state):
        yield {"toolUseId": tool_use["toolUseId"], "status": "success", "content": [{"text": "noon"}]}


class Clocks(ToolProvider):
    def __init__(self):
        self.consumers = set()

    async def load_tools(self):
        return [Clock()]

    def add_consumer(self, consumer_id):
        self.consumers.add(consumer_id)

    def remove_consumer(self, consumer_id):
        self.consumers.discard(consumer_id)


def shop_client(**options):
    server = StdioServerParameters(command=sys.executable, args=[str(Path(__file__).with_name("shop_server.py"))])
    return MCPClient(lambda: stdio_client(server, errlog=sys.__stderr__), **options)


def agent_on(url, tools=(), **options):
    model = OpenAIModel(client_args={"base_url": url, "api_key": "unused"}, model_id="scripted")
    return Agent(model=model, tools=tools, **{"callback_handler": None, **options})


def asking(port, **settings):
    return Executor(port, policies=[AskAlways()], **settings)


def results(model):
    return [message.text for message in model.requests[-1].results]


def answers(paused, response):
    return [{"interruptResponse": {"interruptId": each.id, "response": response}} for each in paused.interrupts]

"""CrewAI's dispatcher is its agent executor, which fires the hooks and events around each call."""

from _dispatch import compare  # isort: skip

import os
import tempfile

storage = tempfile.TemporaryDirectory()
os.environ["CREWAI_STORAGE_DIR"] = storage.name

from crewai import LLM, Agent  # noqa: E402
from crewai.events.utils.console_formatter import set_suppress_console_output  # noqa: E402
from crewai.tools import tool as native_tool  # noqa: E402

from toolhaft import tool  # noqa: E402
from toolhaft.integrations.crewai import crewai_tools  # noqa: E402

set_suppress_console_output(True)  # CrewAI draws two panels a call, even when not verbose

CALL = {"id": "call_1", "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'}}


def dispatching(tools):
    llm = LLM("openai/gpt-4o-mini", base_url="http://127.0.0.1:9/v1", api_key="unused")
    agent = Agent(role="clerk", goal="Add.", backstory="You add.", llm=llm, tools=tools)
    agent.create_agent_executor(tools=tools)
    executor = agent.agent_executor
    executor._setup_native_tools()
    return lambda: executor._execute_single_native_tool_call(CALL)["result"]


compare(
    "CrewAI",
    lambda functions: dispatching(crewai_tools(map(tool, functions))),
    lambda functions: dispatching([native_tool(function) for function in functions]),
    calls=100,
)

"""smolagents' dispatcher is `process_tool_calls`. It has no async tools, so the native one keeps an event loop."""

from _dispatch import compare  # isort: skip

import asyncio
import inspect

from smolagents import ActionStep, ChatMessage, LogLevel, Model, TaskStep, Tool, ToolCallingAgent

from toolhaft import tool
from toolhaft.integrations.smolagents import smolagents_tools

CALL = {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": {"a": 1, "b": 2}}}
MESSAGE = ChatMessage.from_dict({"role": "assistant", "tool_calls": [CALL]})
LOOP = asyncio.new_event_loop()


class NativeTool(Tool):
    description = "Add two numbers."
    inputs = {name: {"type": "integer", "description": "A number."} for name in "ab"}

    def __init__(self, function, output_type):
        super().__init__()
        self.output_type = output_type
        self.name, self.function, self.is_async = function.__name__, function, inspect.iscoroutinefunction(function)

    def forward(self, a: int, b: int):
        return LOOP.run_until_complete(self.function(a, b)) if self.is_async else self.function(a, b)


def dispatching(tools):
    agent = ToolCallingAgent(tools, Model(), verbosity_level=LogLevel.OFF)
    agent.memory.steps.append(TaskStep("Add."))
    return lambda: list(agent.process_tool_calls(MESSAGE, ActionStep(1, None)))[-1].observation


# smolagents tries to import torch for each result that is not text, so a tool that returns text is the faster peer.
for kind in ("integer", "string"):
    compare(
        f"smolagents, {kind} result",
        lambda functions: dispatching(smolagents_tools(map(tool, functions))),
        lambda functions, kind=kind: dispatching([NativeTool(function, kind) for function in functions]),
    )

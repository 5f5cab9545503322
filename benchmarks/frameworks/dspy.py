"""DSPy's dispatcher is the step of ReAct that runs a turn's calls. Neither side uses a thread for a sync tool."""

from _dispatch import compare  # isort: skip

import inspect

import dspy

from toolhaft import tool
from toolhaft.integrations.dspy import dspy_tools

CALLS = dspy.ToolCalls.from_dict_list([{"id": "call_1", "name": "add", "args": {"a": 1, "b": 2}}])


def dispatching(tools, functions):
    agent = dspy.ReAct("task -> answer", tools)
    dispatch = agent._aexecute_tool_calls if inspect.iscoroutinefunction(functions[0]) else agent._execute_tool_calls
    return lambda: dispatch(CALLS)


compare(
    "DSPy",
    lambda functions: dispatching(dspy_tools(map(tool, functions)), functions),
    lambda functions: dispatching([dspy.Tool(function) for function in functions], functions),
    text=lambda result: result[0].tool_call_results[0].value,
    calls=100,
    slow_native=True,
)

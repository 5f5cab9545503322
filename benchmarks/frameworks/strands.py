"""An exported tool beside a native one, in Strands."""

from _dispatch import compare  # isort: skip

from dispatchers.strands import dispatching
from strands import tool as native_tool

from toolhaft import tool
from toolhaft.integrations.strands import strands_tools

compare(
    "Strands",
    lambda functions: dispatching(strands_tools(map(tool, functions))),
    lambda functions: dispatching([native_tool(function) for function in functions]),
)

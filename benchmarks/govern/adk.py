"""A governed tool beside a native one, in ADK."""

from _overhead import compare  # isort: skip

from dispatchers.adk import dispatching
from google.adk.tools import FunctionTool

compare(
    "ADK",
    "adk",
    lambda functions: list(map(FunctionTool, functions)),
    dispatching,
)

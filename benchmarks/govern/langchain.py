"""LangChain's dispatcher is the tool's own `ainvoke`, which `create_agent` calls with the model's call."""

from _overhead import compare  # isort: skip

from langchain_core.tools import tool

CALL = {"type": "tool_call", "id": "call_1", "name": "add", "args": {"a": 1, "b": 2}}

compare(
    "LangChain",
    "langchain",
    lambda functions: list(map(tool, functions)),
    lambda tools: lambda: tools[0].ainvoke(CALL),
    text=lambda message: message.content,
)

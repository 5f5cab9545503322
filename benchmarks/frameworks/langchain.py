"""LangChain's dispatcher is the tool's own `ainvoke`, which `create_agent` calls with the model's call."""

from _dispatch import compare, functions, report  # isort: skip

from harness import medians
from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.tools import tool as native_tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from toolhaft import tool
from toolhaft.integrations.langchain import langchain_tools

CALL = {"type": "tool_call", "id": "call_1", "name": "add", "args": {"a": 1, "b": 2}}


def our_tools(plain):
    return langchain_tools(map(tool, plain))


def native_tools(plain):
    return [native_tool(function) for function in plain]


def dispatching(make_tools, config=None):
    def build(plain):
        add = make_tools(plain)[0]
        return lambda: add.ainvoke(CALL, config)

    return build


def defining(make_tools):
    return lambda: [convert_to_openai_tool(each) for each in make_tools(functions(100, is_async=True))]


compare(
    "LangChain",
    dispatching(our_tools),
    dispatching(native_tools),
    text=lambda message: message.content,
    slow_native=True,
)

listening = {"callbacks": [AsyncCallbackHandler()]}
traced = [dispatching(each, listening)(functions(1, is_async=True)) for each in (our_tools, native_tools)]
report("LangChain: async tool, with a callback", *medians(*traced, calls=500), "native", faster=2)

defined = medians(defining(our_tools), defining(native_tools))
report("LangChain: define 100 tools and export their schemas", *defined, "@tool", faster=2)

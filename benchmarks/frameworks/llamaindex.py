"""LlamaIndex's dispatcher is the agent's `call_tool` step. It is timed in the context of a real step, without the
workflow's scheduling, which would hide any difference."""

from _dispatch import compare  # isort: skip

import asyncio
import contextvars

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.tools import FunctionTool
from llama_index.llms.openai_like import OpenAILike
from workflows import Context
from workflows.runtime.types.results import StepWorkerStateContextVar

from toolhaft import tool
from toolhaft.integrations.llamaindex import llamaindex_tools
from toolhaft.testing import ScriptedModel, ToolUse


async def capture_step():
    """The context of a step in which an agent called `add`, as it stood during the call."""
    captured = []

    async def add(a: int, b: int) -> int:
        ctx = Context.get_step_context()
        captured.extend([ctx, contextvars.copy_context(), [*await ctx.store.get("scratchpad")]])
        return a + b

    with ScriptedModel([ToolUse("add", {"a": 1, "b": 2}), "Done."]) as model:
        llm = OpenAILike(
            model="scripted", api_base=model.url, api_key="unused", is_chat_model=True, is_function_calling_model=True
        )
        handler = FunctionAgent(llm=llm, tools=[add]).run(user_msg="Add.")
        await handler
    ctx, variables, scratchpad = captured
    await ctx.store.set("scratchpad", scratchpad)
    return llm, handler, ctx, variables


LLM, HANDLER, CTX, VARIABLES = asyncio.run(capture_step())
for variable, value in VARIABLES.items():
    variable.set(value)
EVENT = StepWorkerStateContextVar.get().event


class Silent:
    """Stands for the context of the finished run, whose stream has no reader."""

    def write_event_to_stream(self, event):
        pass


def dispatching(tools):
    agent, ctx = FunctionAgent(llm=LLM, tools=tools), Silent()

    async def dispatch():
        return (await agent.call_tool(ctx, EVENT)).tool_output.content

    return dispatch


compare(
    "LlamaIndex",
    lambda functions: dispatching(llamaindex_tools(map(tool, functions))),
    lambda functions: dispatching([FunctionTool.from_defaults(function) for function in functions]),
)

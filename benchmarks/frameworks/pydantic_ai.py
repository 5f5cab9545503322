"""Pydantic AI's dispatcher is its `ToolManager`, which validates a call and runs it."""

from _dispatch import compare  # isort: skip

import asyncio

from pydantic_ai import FunctionToolset, ModelRequest, ModelResponse, RunContext, RunUsage, Tool, ToolCallPart
from pydantic_ai.models.test import TestModel
from pydantic_ai.tool_manager import ToolManager

from toolhaft import tool
from toolhaft.integrations.pydantic_ai import pydantic_ai_tools

CALL = ToolCallPart("add", '{"a": 1, "b": 2}', "call_1")
MESSAGES = [ModelRequest.user_text_prompt("Add."), ModelResponse([CALL], run_id="run")]


def dispatching(tools):
    ctx = RunContext(deps=None, model=TestModel(), usage=RunUsage(), messages=MESSAGES, run_id="run")
    manager = asyncio.run(ToolManager(FunctionToolset(tools)).for_run_step(ctx))

    async def dispatch():
        return await manager.handle_call(CALL)

    return dispatch


compare(
    "Pydantic AI",
    lambda functions: dispatching(pydantic_ai_tools(map(tool, functions))),
    lambda functions: dispatching([Tool(function) for function in functions]),
)

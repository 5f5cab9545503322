"""Pydantic AI's `ToolManager`, on tools that stand alone and on a toolset."""

from _overhead import compare  # isort: skip

import asyncio

from pydantic_ai import (
    FunctionToolset,
    ModelRequest,
    ModelResponse,
    RunContext,
    RunUsage,
    Tool,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models.test import TestModel
from pydantic_ai.tool_manager import ToolManager

CALL = ToolCallPart("add", '{"a": 1, "b": 2}', "call_1")
MESSAGES = [ModelRequest([UserPromptPart("Add.")], run_id="run"), ModelResponse([CALL], run_id="run")]


def dispatching(toolset):
    ctx = RunContext(deps=None, model=TestModel(), usage=RunUsage(), messages=MESSAGES, run_id="run")
    manager = asyncio.run(ToolManager(toolset).for_run_step(ctx))
    return lambda: manager.handle_call(CALL)


compare(
    "Pydantic AI",
    "pydantic_ai",
    lambda functions: list(map(Tool, functions)),
    lambda tools: dispatching(FunctionToolset(tools)),
)
compare("Pydantic AI, in a toolset", "pydantic_ai", FunctionToolset, dispatching)

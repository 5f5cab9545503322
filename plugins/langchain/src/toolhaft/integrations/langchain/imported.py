"""One LangChain tool as a `ToolSpec` with rules of its own, whose injected arguments the host can give."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any, Unpack

from langchain_core.tools import BaseTool

from toolhaft.errors import ToolUsageError
from toolhaft.integrations.langchain.adopted import native_tool
from toolhaft.integrations.langchain.context import TARGET
from toolhaft.integrations.langchain.governed import TEXT_ARGUMENT
from toolhaft.integrations.langchain.injected import Injections, takes_text
from toolhaft.integrations.langchain.tools import BridgedTool, ToolhaftTool
from toolhaft.tools import ToolContext, ToolOptions, ToolSpec


def from_langchain(
    tool: BaseTool, *, name: str | None = None, description: str | None = None, **policies: Unpack[ToolOptions]
) -> ToolSpec:
    """A LangChain tool as a `ToolSpec` with these policies, for any framework.

    The model neither sees nor sets injected arguments: an `InjectedToolArg` comes from `ctx.configurable`.
    """
    if isinstance(tool, ToolhaftTool):
        return tool.spec.replace(name=name, description=description, **policies)
    if not isinstance(tool, BaseTool):
        raise ToolUsageError(f"from_langchain takes a LangChain tool, not a {type(tool).__name__}")
    if isinstance(tool, BridgedTool):
        raise ToolUsageError(f"tool {tool.name!r} is governed already; give from_langchain the original")
    injections = Injections(tool)
    plain = native_tool(tool, injections).imported()

    def call(arguments: Any, ctx: ToolContext, **hidden: Any) -> Any:
        return plain.func({TEXT_ARGUMENT: arguments} if isinstance(arguments, str) else arguments, ctx)

    async def acall(arguments: Any, ctx: ToolContext, **hidden: Any) -> Any:
        return await call(arguments, ctx)

    func: Any = acall if plain.is_async else call
    visible = list(inspect.signature(func, eval_str=True).parameters.values())[:2]
    func.__signature__ = inspect.Signature([*visible, *injections.hidden_parameters()])
    policies.setdefault("return_direct", tool.return_direct)
    if injections.of_graph:
        needs = injections.of_graph[0], [TARGET, "langgraph"]
        policies["metadata"] = {**policies.get("metadata", {}), "needs_context": needs}
    make: Any = ToolSpec.from_text if takes_text(tool) else partial(ToolSpec.from_schema, schema=plain.arguments)
    spec: ToolSpec = make(name=name or plain.name, description=description or tool.description, func=func, **policies)
    return spec

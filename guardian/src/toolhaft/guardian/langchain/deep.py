"""Deep Agents' `create_deep_agent`, described and routed."""

from collections.abc import Iterable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from toolhaft.guardian.agent import Guardian
from toolhaft.guardian.langchain.agents import create_agent
from toolhaft.guardian.langchain.copies import function_like
from toolhaft.guardian.langchain.graphs import Graph
from toolhaft.guardian.langchain.offers import as_langchain_tool
from toolhaft.guardian.langchain.roster import resolve_model
from toolhaft.plugins import require


def create_deep_agent(
    model: Any,
    tools: Iterable[Any] | None = None,
    *,
    name: str,
    guardian: Guardian | str | None = None,
    description: str | None = None,
    version: str | None = None,
    exclude: Sequence[str] = (),
    **passed_on: Any,
) -> Graph:
    """Deep Agents' agent. Its sub-agents sign as it does, and are part of its definition."""
    original = require("deepagents", "toolhaft-guardian[deepagents]").create_deep_agent
    finish = partial(create_agent, guardian=guardian, description=description, version=version, exclude=exclude)
    # Deep Agents assembles its middleware and then calls create_agent. A private copy of its function calls
    # ours, so the stack is exactly the one that it would run, and nothing changes for other callers.
    variables = {**original.__globals__, "create_agent": finish, "resolve_model": _resolve_model}
    tools = [as_langchain_tool(tool) for tool in tools or ()]
    if passed_on.get("subagents"):
        passed_on["subagents"] = [_with_exported_tools(spec) for spec in passed_on["subagents"]]
    graph: Graph = function_like(original, variables, original.__closure__)(model, tools, name=name, **passed_on)
    return graph


def _with_exported_tools(spec: Any) -> Any:
    if not spec.get("tools"):
        return spec
    return {**spec, "tools": [as_langchain_tool(tool) for tool in spec["tools"]]}


def _resolve_model(model: Any) -> Any:
    if not isinstance(model, str):
        return model
    return resolve_model(model, **import_module("deepagents._models").apply_provider_profile(model))

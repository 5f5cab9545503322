"""LangChain's `create_agent`, described and routed."""

from collections.abc import Iterable, Sequence
from typing import Any

import langchain.agents

from toolhaft.guardian import providers
from toolhaft.guardian.agent import Agent, Guardian, as_guardian
from toolhaft.guardian.definition import Definition
from toolhaft.guardian.langchain.assembly import Assembly
from toolhaft.guardian.langchain.graphs import Graph, graph_shape


def create_agent(
    model: Any,
    tools: Iterable[Any] | None = None,
    *,
    name: str,
    system_prompt: Any = None,
    middleware: Sequence[Any] = (),
    response_format: Any = None,
    guardian: Guardian | str | None = None,
    description: str | None = None,
    version: str | None = None,
    exclude: Sequence[str] = (),
    **passed_on: Any,
) -> Graph:
    """LangChain's agent, with its models routed through the proxy as `name` and each call checked.

    `guardian`, `description`, `version` and `exclude` are the guardian's; all else is LangChain's.
    """
    agent = Agent(as_guardian(guardian), name)
    assembly = Assembly(agent)
    part = assembly.part(name, model, tools or (), middleware, system_prompt, response_format)
    assembly.require_all_routed()
    graph = langchain.agents.create_agent(
        part.model,
        part.tools,
        system_prompt=system_prompt,
        middleware=[*part.middleware, part.checker],
        response_format=part.response_format,
        name=name,
        **passed_on,
    )
    parts = {**assembly.describe(part), "graph": graph_shape(graph)}
    agent.definition = Definition.from_parts(parts, description, version, exclude)
    agent.id  # noqa: B018 - a definition that cannot be written fails here, and not at the first call
    providers.mark_graph(graph, agent)
    return graph


def agent_of(graph: Any) -> Agent:
    """The guardian's agent behind a graph that this module made, or behind a copy of one."""
    if (agent := providers.agent_of_graph(graph)) is None:
        raise TypeError(
            f"this {type(graph).__name__} was not made by create_agent, create_deep_agent or describe_graph "
            "from toolhaft.guardian.langchain"
        )
    return agent

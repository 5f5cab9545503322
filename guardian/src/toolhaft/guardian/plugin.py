"""The guardian's hooks."""

from typing import Any

import click

from toolhaft.guardian.agent import Agent
from toolhaft.guardian.providers import agent_of_graph
from toolhaft.plugins import hookimpl


@hookimpl
def describe_agent(agent: Any) -> dict[str, Any] | None:
    """The definition document of a guardian's agent, or of a graph that was made with one."""
    found = agent if isinstance(agent, Agent) else agent_of_graph(agent)
    return None if found is None else found.definition.document(found.name)


@hookimpl
def register_commands(cli: click.Group) -> None:
    from toolhaft.guardian.commands import guardian

    cli.add_command(guardian)

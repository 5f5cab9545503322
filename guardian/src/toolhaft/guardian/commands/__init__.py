"""`toolhaft guardian`."""

import click

from toolhaft.guardian.commands.agents import agent
from toolhaft.guardian.commands.definitions import check, describe, diff, schema
from toolhaft.guardian.commands.log import log
from toolhaft.guardian.commands.proxy import proxy


@click.group(commands=[agent, check, describe, diff, log, proxy, schema])
def guardian() -> None:
    """Describe agents, and run the proxy that verifies their model calls."""

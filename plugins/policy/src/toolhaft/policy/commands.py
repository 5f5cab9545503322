"""`toolhaft policy`"""

from __future__ import annotations

import click

from toolhaft import hookimpl
from toolhaft.cli import echo_json
from toolhaft.policy.model import PolicyFile


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(policy)


@click.group()
def policy() -> None:
    """Write, check and try out a policy file."""


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file, for an editor."""
    echo_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **PolicyFile.model_json_schema()})

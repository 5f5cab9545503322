"""`toolhaft guardian agent`."""

from contextlib import closing

import click

from toolhaft.cli import echo, echo_json, echo_table, json_option, note
from toolhaft.errors import ToolUsageError
from toolhaft.guardian import keys
from toolhaft.guardian.commands.sources import DEFINITION_ID, id_of, load
from toolhaft.guardian.proxy import enrolment
from toolhaft.guardian.proxy.database import connect


@click.group()
def agent() -> None:
    """Enrol, revoke and pin agents. A running proxy follows at once."""


@agent.command()
@click.argument("name")
@click.option("--public-key", help="Enrol an agent on another host by what `agent key` printed there.")
def add(name: str, public_key: str | None) -> None:
    """Enrol an agent, making its key on this host unless --public-key is given."""
    given = None if public_key is None else keys.public_text(keys.public_key(public_key))
    with closing(connect()) as db:
        echo(f"enrolled {name} with {enrolment.add(db, name, given)}")
    if given is None:
        note(f"its private key is in {keys.key_path(name)}")


@agent.command()
@click.argument("name")
@click.option("--new", is_flag=True, help="Replace the key, as after it was revoked.")
def key(name: str, new: bool) -> None:
    """Print an agent's public key, making the key on this host if there is none."""
    echo(keys.public_text(keys.ensure_key(name, replace=new).public_key()))


@agent.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List the agents, with their pins and their latest definitions."""
    with closing(connect()) as db:
        agents = enrolment.agents(db)
    if as_json:
        echo_json(agents)
        return
    echo_table(
        ("NAME", "STATUS", "PINS", "LATEST DEFINITION"),
        [(each["name"], each["status"], len(each["pinned"]), (each["definitions"] or [None])[-1]) for each in agents],
    )


@agent.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Refuse an agent's key from now on."""
    with closing(connect()) as db:
        enrolment.revoke(db, name)
    echo(f"revoked {name}")


@agent.command()
@click.argument("name")
@click.argument("definitions", nargs=-1)
@click.option("--clear", is_flag=True, help="Let the agent use any definition again.")
def pin(name: str, definitions: tuple[str, ...], clear: bool) -> None:
    """Let an agent use only DEFINITIONS (ids or definition files), in place of its earlier pins."""
    if clear == bool(definitions):
        raise click.UsageError("give one or more definitions, or --clear.")
    ids = [each if DEFINITION_ID.fullmatch(each) else _id_for(name, each) for each in definitions]
    with closing(connect()) as db:
        enrolment.pin(db, name, ids)
    echo(f"pinned {name} to {', '.join(ids)}" if ids else f"{name} may use any definition")


def _id_for(name: str, source: str) -> str:
    if (document := load(source))["name"] != name:
        raise ToolUsageError(f"{source} describes {document['name']!r}, not {name!r}")
    return id_of(document)

"""`describe`, `diff`, `check` and `schema`."""

import json
from pathlib import Path

import click

from toolhaft.cli import echo, echo_json, json_option, note
from toolhaft.guardian.canonical import Json
from toolhaft.guardian.changes import changes
from toolhaft.guardian.commands.sources import id_of, load
from toolhaft.guardian.cyclonedx import bill_of_materials
from toolhaft.guardian.definition import definition_schema


@click.command()
@click.argument("source")
@click.option("--format", "form", type=click.Choice(["json", "cyclonedx", "id"]), default="json", show_default=True)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
def describe(source: str, form: str, output: Path | None) -> None:
    """Print an agent's definition.

    SOURCE is module:variable, file.py:variable, a definition file, or a registered id.
    """
    document = load(source)
    shown = bill_of_materials(document) if form == "cyclonedx" else document
    text = id_of(document) if form == "id" else json.dumps(shown, indent=2, sort_keys=True)
    if output is None:
        echo(text)
    else:
        output.write_text(text + "\n", encoding="utf-8", newline="\n")
        note(f"wrote {id_of(document)} to {output}")


@click.command()
@click.argument("old")
@click.argument("new")
@json_option
def diff(old: str, new: str, as_json: bool) -> None:
    """Say what changed between two definitions, each given as for describe."""
    before, after = load(old), load(new)
    if as_json:
        echo_json([change._asdict() for change in changes(before, after)])
    elif not _print_changes(before, after):
        echo("The definitions are the same.")


@click.command()
@click.argument("source")
@click.argument("committed")
def check(source: str, committed: str) -> None:
    """Exit with status 1 if the agent in SOURCE differs from the COMMITTED definition."""
    expected, actual = load(committed), load(source)
    if _print_changes(expected, actual):
        raise click.ClickException(
            f"{source} differs from {committed}. If that is meant, run: "
            f"toolhaft guardian describe {source} -o {committed}"
        )
    echo(f"{actual['name']} matches {committed} ({id_of(actual)})")


def _print_changes(old: Json, new: Json) -> bool:
    for change in changes(old, new):
        echo(change.text)
    return id_of(old) != id_of(new)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a definition."""
    echo_json(definition_schema())

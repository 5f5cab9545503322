"""`toolhaft call`"""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from toolhaft.cli.options import (
    approval_port,
    approve_option,
    command_executor,
    json_option,
    load_source,
    policy_options,
    source_options,
    store_option,
)
from toolhaft.cli.output import echo, echo_json


@click.command()
@click.argument("source")
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@approve_option
@store_option
@policy_options
@source_options
@json_option
def call(
    source: str, tool: str, arguments: str, approve: str, store: str | None, as_json: bool, **options: Any
) -> None:
    """Call one tool, and print what a model would read."""
    spec = load_source(source, **options)[tool]
    with redirect_stdout(sys.stderr):
        result = command_executor(approval_port(approve, store), store).run_sync(spec, arguments)
    if as_json:
        record = result.to_record()
        echo_json({"ok": result.ok} | {name: record[name] for name in ("value", "text", "error", "edited_args")})
    elif result.ok:
        echo(result.text)
    if result.error:
        raise click.ClickException(f"{result.error.kind}: {result.error.message}")

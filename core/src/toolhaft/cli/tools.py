"""`toolhaft tools`"""

from typing import Any

import click

from toolhaft.cli.options import json_option, load_source, source_options
from toolhaft.cli.output import echo_json, echo_table


@click.command()
@click.argument("source")
@source_options
@json_option
def tools(source: str, as_json: bool, **options: Any) -> None:
    """List the tools in SOURCE.

    SOURCE is a Python file, module:name, or whatever an installed plugin reads, such as an OpenAPI document.
    """
    specs = [
        (spec, {True: "always", False: "never"}[spec.confirm] if isinstance(spec.confirm, bool) else "by rule")
        for spec in load_source(source, **options)
    ]
    if as_json:
        fields = ("name", "description", "schema")
        echo_json([{name: getattr(spec, name) for name in fields} | {"approval": asks} for spec, asks in specs])
    else:
        rows = ((spec.name, asks, spec.description.partition("\n")[0]) for spec, asks in specs)
        echo_table(("TOOL", "APPROVAL", "DESCRIPTION"), rows)

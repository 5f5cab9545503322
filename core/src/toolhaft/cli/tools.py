"""`toolhaft tools`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from toolhaft.cli.options import json_option, load_source, source_options
from toolhaft.cli.output import echo_json, echo_table

if TYPE_CHECKING:
    from toolhaft.tools import ToolSpec


@click.command()
@click.argument("source")
@source_options
@json_option
def tools(source: str, as_json: bool, **options: Any) -> None:
    """List the tools in SOURCE.

    SOURCE is a Python file, module:name, or whatever an installed plugin reads, such as an OpenAPI document.
    """
    specs = [(spec, _asks(spec)) for spec in load_source(source, **options)]
    if as_json:
        fields = ("name", "description", "schema")
        echo_json([{name: getattr(spec, name) for name in fields} | {"approval": asks} for spec, asks in specs])
    else:
        rows = ((spec.name, asks, spec.description.partition("\n")[0]) for spec, asks in specs)
        echo_table(("TOOL", "APPROVAL", "DESCRIPTION"), rows)


def _asks(spec: ToolSpec) -> str:
    """A rule that only words the question says so with an `always` attribute."""
    if not (rules := spec.confirm_rules):
        return "never"
    return "always" if any(rule is True or getattr(rule, "always", False) for rule in rules) else "by rule"

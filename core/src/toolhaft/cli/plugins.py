"""`toolhaft plugins`"""

import click

from toolhaft.cli.options import json_option
from toolhaft.cli.output import echo_json, echo_table, note


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """List the installed plugins, without importing them."""
    from toolhaft.plugins import list_plugins

    found = list_plugins()
    if as_json:
        echo_json([vars(each) for each in found])
    elif found:
        rows = ((each.name, each.distribution, each.version, each.problem or "") for each in found)
        echo_table(
            ("PLUGIN", "DISTRIBUTION", "VERSION", "PROBLEM" if any(each.problem for each in found) else ""), rows
        )
    else:
        note("No plugins are installed.")

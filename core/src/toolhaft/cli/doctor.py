"""`toolhaft doctor`"""

import click

from toolhaft.cli.options import json_option
from toolhaft.cli.output import echo, echo_json, one_line


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Find broken plugins and conflicting versions, and say how to fix each.

    It imports every plugin, and exits with 1 if it finds a problem.
    """
    from toolhaft.cli.diagnosis import find_problems

    problems = find_problems()
    if as_json:
        echo_json([problem._asdict() for problem in problems])
    else:
        lines = [line for each in problems for line in (f"{each.subject}: {each.problem}", f"  fix: {each.fix}")]
        echo("\n".join(map(one_line, lines)) or "No problems found.")
    if problems:
        raise click.exceptions.Exit(1)

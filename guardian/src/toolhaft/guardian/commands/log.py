"""`toolhaft guardian log`."""

import sqlite3
from contextlib import closing
from itertools import islice

import click

from toolhaft.cli import echo, echo_json, echo_table, json_option, note
from toolhaft.guardian.errors import StateError
from toolhaft.guardian.proxy import log as chain
from toolhaft.guardian.proxy.database import connect, database_path

_SHOWN = 50


def _existing() -> sqlite3.Connection:
    if not database_path().exists():  # a missing log must not pass for an empty one
        raise StateError(f"there is no log at {database_path()}; is TOOLHAFT_HOME the proxy's?")
    return connect()


@click.group(invoke_without_command=True)
@click.option("--agent", help="Only this agent's entries.")
@click.option("--all", "everything", is_flag=True, help="Also enrolments, revocations, pins and registrations.")
@click.option("-n", "--last", type=click.IntRange(1), help=f"How many entries; by default {_SHOWN}, or all as JSON.")
@json_option
@click.pass_context
def log(ctx: click.Context, agent: str | None, everything: bool, last: int | None, as_json: bool) -> None:
    """Show the proxy's calls, oldest first."""
    if ctx.invoked_subcommand:
        return
    with closing(_existing()) as db:
        wanted = (
            entry
            for entry in chain.newest_first(db)
            if (everything or entry["event"] == "call") and agent in (None, entry.get("agent"))
        )
        entries = list(islice(wanted, last or (None if as_json else _SHOWN)))[::-1]
        has_more = next(wanted, None) is not None
    if as_json:
        echo_json(entries)
        return
    rows = [
        (
            *(entry["seq"], entry["time"][:19], entry["agent"], (entry.get("definition") or "-")[:19]),
            *(entry.get(key) for key in ("model", "status", "inputTokens", "outputTokens")),
            str(entry.get("outcome", entry["event"]))
            + (f" (after {n} not logged)" if (n := entry.get("unlogged")) else ""),
        )
        for entry in entries
    ]
    echo_table(("ENTRY", "TIME (UTC)", "AGENT", "DEFINITION", "MODEL", "STATUS", "IN", "OUT", "OUTCOME"), rows)
    if has_more and not last:
        note(f"these are the last {_SHOWN}; --last shows more")


@log.command()
@click.option("--head", help="A head that an earlier run printed. The log must still hold it.")
def verify(head: str | None) -> None:
    """Check the hash chain, and print its head."""
    with closing(_existing()) as db:
        count, latest = chain.verify(db, head)
    echo(f"the log is intact: {count} entries, head {latest}")

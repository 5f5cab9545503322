"""`toolhaft runs`"""

from __future__ import annotations

import json
import time
from typing import Any, get_args

import click

from toolhaft import hookimpl, open_store
from toolhaft.cli import echo, echo_json, echo_table, json_option, note, store_option
from toolhaft.inbox.runs.calls import Verdict
from toolhaft.inbox.runs.export import as_test
from toolhaft.inbox.runs.reading import Runs, Shown
from toolhaft.inbox.runs.tables import Run, prune_some, tables_of

id_argument = click.argument("run_id", metavar="ID")


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(runs)


@click.group()
def runs() -> None:
    """Read the runs that RunHistory has recorded."""


@runs.command("list")
@click.option("--tenant", multiple=True, help="Only this tenant's runs. Repeatable.")
@click.option("--tool", multiple=True, help="Only runs that called this tool. Repeatable.")
@click.option("--verdict", multiple=True, type=click.Choice(get_args(Verdict)), help="Only runs with such a call.")
@click.option("--search", metavar="WORDS", help="Only runs with these words in their request, names or ids.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
@store_option
@json_option
def list_runs(store: str | None, as_json: bool, **filters: Any) -> None:
    """List runs, newest first."""
    found, more = Runs(open_store(store)).page(**{name: value for name, value in filters.items() if value})
    if as_json:
        echo_json(found)
    elif found:
        echo_table(("ID", "STARTED", "TENANT", "USER", "CALLS", "ASKED", "BLOCKED", "REQUEST"), map(_run_row, found))
    else:
        note("No run was found. An agent records its runs with Executor(listeners=[RunHistory()]).")
    if more:
        note("There are older runs; raise --limit to see them.")


@runs.command()
@id_argument
@store_option
@json_option
def show(run_id: str, store: str | None, as_json: bool) -> None:
    """Show a run's calls. ID is from `list`, or is the run_id that your program gave."""
    history = Runs(open_store(store))
    run = _the_run(history, run_id)
    shown, calls = history.shown(run), list(history.all_calls(run))
    if as_json:
        echo_json({"run": shown, "calls": calls})
        return
    facts = [(name.upper(), shown[name]) for name in ("run_id", "thread_id", "tenant", "user")]
    echo_table(("ID", run.id), [*facts, ("REQUEST", run.prompt)])
    echo("")
    echo_table(
        ("STARTED", "TOOL", "VERDICT", "RULE", "REVIEWERS", "OUTCOME", "TIME", "ARGUMENTS"), map(_call_row, calls)
    )


@runs.command()
@id_argument
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option(
    "--policy", "policies", multiple=True, type=click.Path(exists=True, dir_okay=False), help="A policy file."
)
@click.option("--output", "-o", metavar="FILE", help="By default test_ID.py. With -, standard output.")
@store_option
def export(run_id: str, sources: list[str], policies: list[str], output: str | None, store: str | None) -> None:
    """Write a pytest file that replays a run's calls and asserts their verdicts. It runs no tool.

    The test loads the tools in each SOURCE, and judges with the default executor and each --policy.
    """
    history = Runs(open_store(store))
    run = _the_run(history, run_id)
    text, asserted = as_test(history.shown(run), history.all_calls(run), sources, policies)
    if not asserted:
        raise click.ClickException(f"{run.id} has no call that can be replayed")
    path = output or f"test_{run.id}.py"
    try:
        with click.open_file(path, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
    note(f"Verdicts asserted in {path}: {asserted}." + " Name your tools in its SOURCES." * (not sources))


@runs.command()
@store_option
def prune(store: str | None) -> None:
    """Delete the runs whose retention period is over. A process that records does so by itself."""
    tables = tables_of(open_store(store))
    echo(f"Runs deleted: {sum(iter(lambda: prune_some(tables), 0))}")


def _the_run(history: Runs, name: str) -> Run:
    found = history.named(name) if name.isprintable() else []
    if not found:
        raise click.ClickException(f"there is no run {name!r}; see `toolhaft runs list`")
    if len(found) > 1:
        choices = ", ".join(f"{run.id} ({run.user} at {run.tenant})" for run in found[:10])
        raise click.ClickException(f"several users have a run {name!r}; give one of: {choices}")
    return found[0]


def _run_row(run: Shown) -> tuple[object, ...]:
    counts = (run["calls"], run["verdicts"]["ask"], run["verdicts"]["blocked"])
    return (run["id"], _when(run["started_at"]), run["tenant"], run["user"], *counts, run["prompt"])


def _call_row(call: Shown) -> tuple[object, ...]:
    reviewers = ", ".join(name or "(unnamed)" for name in call["reviewers"]) or None
    outcome = (call["outcome"] == "pending" and call["request_outcome"]) or call["outcome"]
    duration = None if call["duration"] is None else f"{call['duration'] * 1000:.0f} ms"
    arguments = None if call["arguments"] is None else json.dumps(call["arguments"], ensure_ascii=False)
    return (
        _when(call["started_at"]),
        call["tool"],
        call["verdict"],
        call["rule"],
        reviewers,
        outcome,
        duration,
        arguments,
    )


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))

"""`toolhaft policy`"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click

from toolhaft import ToolContext, hookimpl, open_store
from toolhaft.cli import (
    caller_options,
    command_executor,
    echo,
    echo_json,
    echo_table,
    json_option,
    load_sources,
    note,
    source_options,
    store_option,
)
from toolhaft.policy.commands.cases import failures_in
from toolhaft.policy.commands.checking import problems_in
from toolhaft.policy.commands.explaining import explanation
from toolhaft.policy.commands.replaying import Replay
from toolhaft.policy.commands.starter import starting_file
from toolhaft.policy.commands.trial import Trial
from toolhaft.policy.document import PolicyError
from toolhaft.policy.file_policy import FilePolicy, load_policy
from toolhaft.policy.model import PolicyFile

F = TypeVar("F", bound=Callable[..., Any])

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(policy)


@click.group()
def policy() -> None:
    """Write, check and try out a policy file. No tool is run."""


def _context_options(command: F) -> F:
    """Add the options that `_context` reads."""
    text = "The context's configurable values, for tools that have hidden arguments."
    return caller_options(click.option("--configurable", metavar="JSON", type=json.loads, help=text)(command))


def _context(configurable: Any, prompt: str | None = None) -> ToolContext:
    if not isinstance(configurable, dict | None):
        raise click.BadParameter("it must be a JSON object", param_hint="--configurable")
    return ToolContext(configurable=configurable or {}, prompt=prompt).over(command_executor(None, None).host_context())


def _loaded(file: Path) -> FilePolicy:
    try:
        return load_policy(file)
    except PolicyError as error:
        for line in (lines := str(error).splitlines()):
            note(line)
        raise click.ClickException(f"{file} has {_count(len(lines), 'error')}") from None


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


@policy.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--output", "-o", metavar="FILE", type=Path, help="Write this new file, and not standard output.")
@source_options
def init(sources: tuple[str, ...], output: Path | None, **options: Any) -> None:
    """Write a starting file for the tools in each SOURCE: reads are allowed, and writes are asked about."""
    text = starting_file(load_sources(sources, **options))
    if output is None:
        echo(text)
        return
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(f"{text}\n")
    except OSError as error:
        raise click.ClickException(f"cannot write {output}: {error.strerror}") from None
    note(f"Wrote {output}. Read it through, and then run: toolhaft policy check {output} SOURCE...")


@policy.command()
@click.argument("file", type=_FILE)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@source_options
def check(file: Path, sources: tuple[str, ...], **options: Any) -> None:
    """Check a file, and that each tool and argument that it names is in some SOURCE. For CI."""
    ruleset = _loaded(file).ruleset
    summary = f"{_count(len(ruleset.rules), 'rule')} and {_count(len(ruleset.limits), 'limit')}"
    if not sources:
        echo(f"{file} is valid, with {summary}. To check its tools and arguments too, give a SOURCE.")
        return
    registry = load_sources(sources, **options)
    problems = list(dict.fromkeys(problems_in(ruleset, registry)))
    for problem in problems:
        note(ruleset.document.describe(problem._replace(message="warning: " * problem.is_warning + problem.message)))
    if errors := sum(not problem.is_warning for problem in problems):
        raise click.ClickException(f"{file} has {_count(errors, 'error')}")
    echo(f"{file} is valid, with {summary} over {_count(len(registry), 'tool')}.")


@policy.command()
@click.argument("file", type=_FILE)
@click.argument("source")
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--prompt", metavar="TEXT", help="The user's own words, for provenance.")
@click.option("--thread", metavar="ID", help="The conversation, for grants and for limits per thread.")
@_context_options
@store_option
@source_options
@json_option
def explain(
    file: Path,
    source: str,
    tool: str,
    arguments: str,
    prompt: str | None,
    thread: str | None,
    configurable: Any,
    store: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show, for one call, each rule and limit that bears on it, and why the verdict follows."""
    loaded, registry = _loaded(file), load_sources([source], **options)
    trial = Trial(loaded, registry, open_store(store) if store else command_executor(None, None).store)
    with redirect_stdout(sys.stderr):
        outcome = trial.judge(tool, arguments, _context(configurable, prompt).replace(thread_id=thread))
        if outcome.verdict == "invalid":
            raise click.ClickException(outcome.reason)
        rows, why = explanation(loaded.ruleset, outcome)
    if as_json:
        findings = [row._asdict() for row in rows]
        echo_json({"verdict": outcome.verdict, "rule": outcome.rule, "why": why, "findings": findings})
        return
    if rows:
        echo_table(("RULE", "THEN", "MATCHES", "BECAUSE"), rows)
    echo("\n" * bool(rows) + f"Verdict: {outcome.verdict}. {why}")


@policy.command()
@click.argument("file", type=_FILE)
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--calls", metavar="FILE", type=_FILE, help="Calls, each with the verdict that it must get.")
@click.option(
    "--against", metavar="AUDIT", type=_FILE, help="List this audit trail's calls that FILE treats otherwise."
)
@_context_options
@source_options
@json_option
def test(
    file: Path,
    sources: tuple[str, ...],
    calls: Path | None,
    against: Path | None,
    configurable: Any,
    as_json: bool,
    **options: Any,
) -> None:
    """Judge a file of calls with expected verdicts, or the calls in an audit trail."""
    if not (calls or against):
        raise click.UsageError("Give --calls FILE, --against AUDIT, or both.")
    loaded, registry, ctx = _loaded(file), load_sources(sources, **options), _context(configurable)
    with redirect_stdout(sys.stderr):
        total, failures = failures_in(calls, Trial(loaded, registry), ctx) if calls else (0, [])
        replay = Replay(loaded, registry, ctx)
        changes = list(replay.changes(against)) if against else []
    if as_json:
        echo_json({"failures": failures, "changes": [change._asdict() for change in changes]})
    else:
        for failure in failures:
            note(failure)
        if changes:
            rows = [(*change[:-1], json.dumps(change.arguments, ensure_ascii=False)) for change in changes]
            echo_table(("TIME", "TENANT", "USER", "TOOL", "WAS", "NOW", "RULE", "ARGUMENTS"), rows)
        if against:
            echo(f"{len(changes)} of {_count(replay.judged, 'recorded call')} would be treated differently.")
        if calls:
            echo(f"{total - len(failures)} of {_count(total, 'call')} got the expected verdict.")
    for reason, count in replay.skipped.items():
        note(f"Left out, {_count(count, 'time')}: {reason}")
    if failures:
        raise click.ClickException(f"{_count(len(failures), 'call')} got another verdict")


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file, for an editor."""
    echo_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **PolicyFile.model_json_schema()})

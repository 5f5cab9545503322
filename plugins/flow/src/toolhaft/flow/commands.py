"""`toolhaft flow`"""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, TypeVar

import click

from toolhaft import ToolUsageError, hookimpl
from toolhaft.approval import DeferredApproval
from toolhaft.cli import (
    approval_port,
    command_executor,
    echo,
    echo_json,
    import_source,
    note,
    policy_options,
    store_option,
)
from toolhaft.execution import Event
from toolhaft.flow import Flow, FlowResult, FlowRunner, SubFlow
from toolhaft.store import open_store

__all__ = ["echo_flow_result", "load_flow"]

F = TypeVar("F", bound=Callable[..., Any])


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(flow)


@click.group()
def flow() -> None:
    """Draw, run and resume flows. SOURCE is file.py, file.py:name or module:name."""


def _runner_options(approve: str) -> Callable[[F], F]:
    """Add the options that `_run_and_print` takes."""
    port = click.option(
        "--approve",
        type=click.Choice(["ask", "store", "pause"]),
        default=approve,
        show_default=True,
        help="Ask here (y, n or e), wait until someone decides in the store, or stop until `flow resume`.",
    )
    steps = click.option("--max-steps", type=click.IntRange(1), default=100, show_default=True, help="In one run.")
    return lambda command: port(steps(store_option(policy_options(command))))


@flow.command()
@click.argument("source")
def show(source: str) -> None:
    """Check a flow, and print it as a Mermaid flowchart."""
    echo(load_flow(source).to_mermaid().rstrip())


@flow.command()
@click.argument("source")
@click.argument("state", metavar="[JSON]", default="{}")
@click.option("--run-id", metavar="ID", help="Record the run under this id, so that it can be resumed after a crash.")
@_runner_options("ask")
def run(source: str, state: str, run_id: str | None, **options: Any) -> None:
    """Run a flow from a starting state, and print the result as JSON."""
    try:
        values = json.loads(state)
    except ValueError as error:
        raise click.BadParameter(f"it is not JSON: {error}", param_hint="the state") from None
    is_recorded = run_id is not None or options["approve"] != "ask"
    _run_and_print(source, lambda runner, found: runner.run_sync(found, values, run_id=run_id), is_recorded, **options)


@flow.command()
@click.argument("source")
@click.argument("run_id")
@_runner_options("pause")
def resume(source: str, run_id: str, **options: Any) -> None:
    """Carry on a recorded run that paused, failed or was killed. If several tenants have its id, give --tenant."""
    _run_and_print(source, lambda runner, found: runner.recover_sync(found, run_id), True, **options)


def _run_and_print(
    source: str,
    work: Callable[[FlowRunner, Flow[Any]], FlowResult[Any]],
    is_recorded: bool,
    approve: str,
    max_steps: int,
    store: str | None,
) -> None:
    def report(event: Event) -> None:
        if event.type == "flow.started" and is_recorded:
            note(f"run {event.run_id}")
        elif event.type == "node.finished":
            note(f"{event.name}: changed {', '.join(event.data['changed']) or 'nothing'}")

    found = load_flow(source)
    executor = command_executor(
        DeferredApproval() if approve == "pause" else approval_port(approve, store), store, report
    )
    with redirect_stdout(sys.stderr):
        result = work(
            FlowRunner(executor, max_steps=max_steps, store=open_store(store) if is_recorded else None), found
        )
    echo_flow_result(found, result)
    if result.pending:
        note(f"then: toolhaft flow resume {shlex.join([source, result.run_id])}{' --store ...' if store else ''}")


def echo_flow_result(found: Flow[Any], result: FlowResult[Any]) -> None:
    """Print a run's result as JSON, and fail if it was denied."""
    echo_json(
        {
            "status": result.status,
            "run_id": result.run_id,
            "state": found.validate().state.dump(dict(result.state)),
            "visits": result.visits,
            "pending": [request.to_dict() for request in result.pending],
            "reason": result.reason,
        }
    )
    for request in result.pending:
        note(f"{request.tool} waits for a decision: toolhaft approvals show|approve|deny {request.id}")
    if result.status == "denied":
        raise click.ClickException(str(result.reason))


def load_flow(source: str) -> Flow[Any]:
    """The flow that `source` names, or else its module's only flow that is no sub-flow, or else the one called flow."""
    if (found := import_source(source)) is None:
        raise ToolUsageError("a flow's SOURCE is file.py, file.py:name or module:name")
    if isinstance(found, Flow):
        return found
    flows = {name: each for name, each in getattr(found, "__dict__", {}).items() if isinstance(each, Flow)}
    actions = [getattr(node.action, "body", node.action) for each in flows.values() for node in each.nodes]
    inner = [action.flow for action in actions if isinstance(action, SubFlow)]
    flows = {name: each for name, each in flows.items() if each not in inner} or flows
    if len(set(flows.values())) == 1 or "flow" in flows:
        return flows.get("flow") or flows.popitem()[1]
    if flows:
        raise ToolUsageError(f"there are several flows; pick one with a suffix: :{', :'.join(flows)}")
    raise ToolUsageError(f"{source} has no Flow")

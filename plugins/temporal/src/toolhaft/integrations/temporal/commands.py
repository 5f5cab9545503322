"""`toolhaft temporal`"""

from __future__ import annotations

import asyncio
import json
import signal
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

import click
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from toolhaft import hookimpl
from toolhaft.cli import caller_options, command_executor, echo, note, policy_option, store_option
from toolhaft.flow.commands import echo_flow_result, load_flow
from toolhaft.integrations.temporal.compiled import TASK_QUEUE, TemporalFlow, flow_worker

_SHUTDOWN_GRACE = timedelta(seconds=30)
address_option = click.option("--address", metavar="HOST:PORT", help="By default TEMPORAL_ADDRESS, or localhost:7233.")
queue_option = click.option("--task-queue", default=TASK_QUEUE, show_default=True)


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(temporal)


@click.group()
def temporal() -> None:
    """Run flows on Temporal. The namespace, TLS and API key come from Temporal's own TEMPORAL_* settings."""


@temporal.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@address_option
@queue_option
@store_option
@policy_option
def worker(sources: tuple[str, ...], address: str | None, task_queue: str, store: str | None) -> None:
    """Serve flows until interrupted. Start as many as you like, on any hosts that share the store."""
    flows = [load_flow(source) for source in sources]
    executor = command_executor(None, store)
    compiled = [TemporalFlow(flow, executor=executor) for flow in flows]

    async def serve(client: Client) -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with flow_worker(client, compiled, task_queue=task_queue, graceful_shutdown_timeout=_SHUTDOWN_GRACE):
            note(f"serving {', '.join(flow.name for flow in flows)} on task queue {task_queue}")
            await stop.wait()

    _connected(address, serve)


@temporal.command()
@click.argument("source")
@click.argument("state", metavar="[JSON]", default="{}", type=json.loads)
@click.option("--run-id", metavar="ID")
@caller_options
@address_option
@queue_option
@store_option
def start(source: str, state: Any, run_id: str | None, address: str | None, task_queue: str, store: str | None) -> None:
    """Start a run, and print its id."""
    flow = TemporalFlow(load_flow(source), executor=command_executor(None, store))
    handle = _connected(address, lambda client: flow.start(client, state, run_id=run_id, task_queue=task_queue))
    echo(handle.workflow.id)


@temporal.command()
@click.argument("source")
@click.argument("run_id")
@click.option("--to-the-end", is_flag=True, help="Wait through pauses.")
@address_option
@store_option
def wait(source: str, run_id: str, to_the_end: bool, address: str | None, store: str | None) -> None:
    """Wait until a run ends or pauses, and print its result as JSON."""
    flow = load_flow(source)

    def follow(client: Client) -> Awaitable[Any]:
        handle = TemporalFlow(flow, executor=command_executor(None, store)).handle(client, run_id)
        return handle.result() if to_the_end else handle.wait()

    echo_flow_result(flow, _connected(address, follow))


def _connected(address: str | None, work: Callable[[Client], Awaitable[Any]]) -> Any:
    async def connect_and_work() -> Any:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address or settings.get("target_host") or "localhost:7233"
        try:
            client = await Client.connect(**settings)
        except RuntimeError as error:
            raise click.ClickException(f"cannot reach Temporal at {settings['target_host']}: {error}") from None
        try:
            return await work(client)
        except RPCError as error:
            raise click.ClickException(f"Temporal answered: {error}") from None

    return asyncio.run(connect_and_work())

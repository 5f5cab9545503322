"""`toolhaft mcp`"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import click

from toolhaft.cli import command_executor, load_source, note, policy_options, source_options, store_option

if TYPE_CHECKING:
    from mcp.server import Server
    from toolhaft.approval import ApprovalDecision, ApprovalRequest

_TOKEN = "TOOLHAFT_MCP_TOKEN"


@click.group()
def mcp() -> None:
    """Serve tools to MCP clients."""


@mcp.command()
@click.argument("source")
@click.option("--http", is_flag=True, help=f"Serve streamable HTTP on 127.0.0.1, not stdio. The token is in {_TOKEN}.")
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), help="For --http: 8000, or 0 for any free port.")
@click.option(
    "--approve",
    type=click.Choice(["store", "client"]),
    default="store",
    help="Leave requests in the store (the default), or ask the client's user by elicitation.",
)
@click.option(
    "--wait",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=30,  # well inside the minute after which many clients give up on a call
    show_default=True,
    help="How long a call waits for a decision in the store before it is pending.",
)
@click.option("--name", default="toolhaft", help="The server's name.")
@store_option
@policy_options
@source_options
def serve(source: str, http: bool, port: int | None, **options: Any) -> None:
    """Serve the tools in SOURCE. The executor validates each call and enforces approval."""
    if http or port is not None:
        _serve_http(source, 8000 if port is None else port, options)
        return
    import asyncio

    from toolhaft.integrations.mcp.stdio import StdioWire

    wire = StdioWire()
    asyncio.run(wire.serve(_server(source, **options)))


def _serve_http(source: str, port: int, options: dict[str, Any]) -> None:
    import secrets

    # Taken out of the environment, so that no tool's child process inherits it.
    given = os.environ.pop(_TOKEN, "").strip()
    token, server = given or secrets.token_urlsafe(32), _server(source, **options)

    from toolhaft.integrations.mcp.http import http_app, listen, serve_http

    app = http_app(server, token)
    with listen(port) as listener:
        note(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}/mcp")
        if not given:
            note(f"{_TOKEN} is not set, so this run has its own token. Send: Authorization: Bearer {token}")
        serve_http(app, listener)


def _server(source: str, approve: str, wait: float, name: str, store: str | None, **options: Any) -> Server[Any]:
    from toolhaft import StoreApproval
    from toolhaft.integrations.mcp import ElicitationApproval, mcp_server
    from toolhaft.integrations.mcp.server import TARGET

    class Announcing(StoreApproval):
        async def request(self, request: ApprovalRequest) -> ApprovalDecision:
            if request.status == "pending":
                note(f"{request.tool} waits for a decision: toolhaft approvals show|approve|deny {request.id}")
            return await super().request(request)

    if not (registry := load_source(source, **options).for_target(TARGET)):
        raise click.ClickException("the source has no tool that may be served over MCP")
    port = ElicitationApproval() if approve == "client" else Announcing(store, wait)
    executor = command_executor(port, store)
    return mcp_server(executor.offered(registry), executor=executor, name=name)

"""`toolhaft mcp`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from toolhaft.cli import command_executor, load_source, note, policy_options, source_options, store_option
from toolhaft.integrations.mcp.approval_options import approve_option, wait_option
from toolhaft.integrations.mcp.gateway.pins_command import pins
from toolhaft.integrations.mcp.gateway.wrap_command import wrap
from toolhaft.integrations.mcp.listening import Listening, http_options, serve_app
from toolhaft.integrations.mcp.login_command import login, logout
from toolhaft.integrations.mcp.protect.command import protect

if TYPE_CHECKING:
    from mcp.server import Server
    from toolhaft import ToolRegistry
    from toolhaft.approval import ApprovalDecision, ApprovalRequest


@click.group()
def mcp() -> None:
    """Serve tools to MCP clients, and guard the servers that they use."""


mcp.add_command(wrap)
mcp.add_command(pins)
mcp.add_command(login)
mcp.add_command(logout)
mcp.add_command(protect)


@mcp.command()
@click.argument("source")
@http_options
@approve_option
@wait_option
@click.option("--name", default="toolhaft", help="The server's name.")
@store_option
@policy_options
@source_options
def serve(source: str, http: Listening | None, **options: Any) -> None:
    """Serve the tools in SOURCE. The executor validates each call and enforces approval."""
    if http:
        server = _server(source, **options)

        from toolhaft.integrations.mcp.http import unguarded_app

        serve_app(unguarded_app(server), http)
        return
    import asyncio

    from toolhaft.integrations.mcp.stdio import StdioWire

    wire = StdioWire()
    asyncio.run(wire.serve(_server(source, **options)))


def _server(source: str, approve: str, wait: float, name: str, store: str | None, **options: Any) -> Server[Any]:
    from toolhaft import StoreApproval
    from toolhaft.integrations.mcp import ElicitationApproval, mcp_server
    from toolhaft.integrations.mcp.server import TARGET

    class Announcing(StoreApproval):
        async def request(self, request: ApprovalRequest) -> ApprovalDecision:
            if request.status == "pending":
                note(f"{request.tool} waits for a decision: toolhaft approvals show|approve|deny {request.id}")
            return await super().request(request)

    if not (registry := _load(source, options).for_target(TARGET)):
        raise click.ClickException("the source has no tool that may be served over MCP")
    port = ElicitationApproval() if approve == "client" else Announcing(store, wait)
    executor = command_executor(port, store)
    return mcp_server(registry, executor=executor, name=name)


def _load(source: str, options: dict[str, Any]) -> ToolRegistry:
    from toolhaft import use_context
    from toolhaft.integrations.mcp.nesting import inherited_environment
    from toolhaft.integrations.mcp.sources import endpoints_in

    endpoints = endpoints_in(source, {name: value for name, value in options.items() if value}) or []
    if any(each.command and not each.settings for each in endpoints):
        # A client sets the variables that a server needs on the entry that now starts us.
        options = {**options, "env": inherited_environment()}
    if not any(each.url for each in endpoints):
        return load_source(source, **options)
    caller = command_executor(None, None).host_context()
    with use_context(tenant=caller.tenant, user=caller.user):  # whose login lists a remote server's tools
        return load_source(source, **options)

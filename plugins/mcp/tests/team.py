"""Tools that say who called them, and ways to serve and reach them with a login."""

import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from toolhaft import ToolContext, tool

MCP = [sys.executable, "-m", "toolhaft.cli", "mcp"]


@tool
def whoami(ctx: ToolContext) -> dict:
    """Say who is calling."""
    request = ctx.extras["mcp"].request
    return {"who": [ctx.tenant, ctx.user, *ctx.roles], "run": ctx.run_id, "headers": list(request.headers)}


@tool(confirm=True)
def refund(amount: int, ctx: ToolContext) -> str:
    """Refund an order."""
    return f"refunded {amount} for {ctx.user}"


@tool
def close_account() -> str:
    """Close an account."""
    return "closed"


@contextmanager
def running(command, *arguments):
    """Runs `toolhaft mcp COMMAND` on a free port, and gives its URL."""
    with subprocess.Popen([*MCP, command, "--port", "0", *arguments], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Serving at")).split()[-1]
        finally:
            server.terminate()


@asynccontextmanager
async def client_with(url, token, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client

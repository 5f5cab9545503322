"""A server on the official SDK. With the argument `http` or `sse` it listens, and prints its URL."""

import asyncio
import socket
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

server = MCPServer("library", instructions="Be quiet.", log_level="ERROR")


class Card(BaseModel):
    number: int


def ask_for_card() -> Elicit[Card]:
    return Elicit("Your card?", Card)


@server.tool()
async def find(title: str, branch: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Branch"})]) -> Card:
    """Find a book."""
    return Card(number=len(title + branch))


@server.tool()
async def borrow(title: str, card: Annotated[Card, Resolve(ask_for_card)]) -> str:
    """Borrow a book."""
    return f"{title} on card {card.number}"


@server.tool()
async def browse(marker: str, ctx: Context) -> str:
    """Browse until cancelled."""
    try:
        await ctx.report_progress(1, 2, "browsing")
        await asyncio.sleep(300)
    finally:
        Path(marker).touch()
    return ""


@server.resource("book://{title}")
def book(title: str) -> str:
    return f"All of {title}"


@server.prompt()
def review(title: str) -> str:
    return f"Review {title}"


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    app, path = (server.sse_app(), "sse") if sys.argv[1] == "sse" else (server.streamable_http_app(), "mcp")
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)).run([listener])

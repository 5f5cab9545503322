"""FastMCP's proxy at its cheapest: one connected client serves every call. Arguments: a port or `stdio`, a command."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(where, program, *words):
    async with Client(StdioTransport(program, list(words))) as client:
        http = {} if where == "stdio" else {"transport": "http", "host": "127.0.0.1", "port": int(where)}
        await create_proxy(client).run_async(show_banner=False, log_level="ERROR", **http)


asyncio.run(main(*sys.argv[1:]))

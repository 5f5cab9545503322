"""`toolhaft mcp serve` beside FastMCP, both as child processes on stdio, and then the gateway beside other proxies.

A bare JSON-RPC client drives both, so that the figures are the servers'. A call is timed by the clock, as its caller
waits. A start is timed in CPU seconds, from launch until the server has given its first list and exited.
`ARGS=gateway` measures only the gateway.
"""

import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from gateway.clients import over_stdio
from gateway.relaying import bench_gateway
from harness import Table, at_most, faster, medians

from toolhaft import Executor, load_tools

TOOLS = '''
{header}

@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

@tool
async def add_async(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

@tool
async def rows(count: int) -> dict:
    """List rows."""
    return {{"rows": [{{"id": number, "name": f"row {{number}}"}} for number in range(count)]}}

{footer}
'''
FASTMCP_HEADER = "from fastmcp import FastMCP\nserver = FastMCP('peer')\ntool = server.tool"
FASTMCP_RUN = "server.run(show_banner=False)"
FASTMCP_OPENAPI = f"""
import json, sys
import httpx2
from fastmcp import FastMCP
with open(sys.argv[1], "rb") as file:
    server = FastMCP.from_openapi(json.load(file), httpx2.AsyncClient(base_url=sys.argv[2]))
{FASTMCP_RUN}
"""
SERVE = [sys.executable, "-m", "toolhaft.cli", "mcp", "serve"]
NOWHERE = "http://127.0.0.1:9"


def first_list(command):
    with over_stdio(command) as request:
        return len(request("tools/list", {})["tools"])


def client_times(command):
    """Our client beside FastMCP's, on the same server."""
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport

    program, *words = map(str, command)
    peer = Client(StdioTransport(program, words, keep_alive=False))
    executor, arguments = Executor(), {"a": 1, "b": 2}

    async def theirs():
        if not peer.is_connected():
            await peer.__aenter__()  # on the harness's loop, which closes it
        assert (await peer.call_tool("add_async", arguments)).content[0].text == "3"

    with load_tools(command, confirm=False) as tools:

        async def ours():
            assert (await executor.run(tools["add_async"], arguments)).text == "3"

        return medians(ours, theirs, calls=100, clock=time.perf_counter)


def bench_serve(table, folder):
    ours_file, peer_file = Path(folder, "ours.py"), Path(folder, "peer.py")
    ours_file.write_text(TOOLS.format(header="from toolhaft import tool", footer=""))
    peer_file.write_text(TOOLS.format(header=FASTMCP_HEADER, footer=FASTMCP_RUN))
    commands = [*SERVE, ours_file], [sys.executable, peer_file]

    with over_stdio(commands[0]) as ours, over_stdio(commands[1]) as peer:
        for work, name, arguments, calls in (
            ("a call of an async tool", "add_async", {"a": 1, "b": 2}, 100),
            ("a call of a sync tool", "add", {"a": 1, "b": 2}, 100),
            ("a call that returns 2,000 rows", "rows", {"count": 2000}, 10),
        ):
            both = [partial(server, "tools/call", {"name": name, "arguments": arguments}) for server in (ours, peer)]
            mine, its = (json.loads(call()["content"][0]["text"]) for call in both)
            assert mine == its
            table.row(work, *medians(*both, calls=calls, clock=time.perf_counter), "FastMCP", at_most(1))

    table.row("a call of an imported tool", *client_times(commands[0]), "FastMCP's client")

    starts = [partial(first_list, command) for command in commands]
    table.row("start and first list, 3 tools", *medians(*starts, rounds=3), "FastMCP")

    if box := table.data("openapi/box.json", "the first list of the Box document"):
        commands = [*SERVE, box, "--api-url", NOWHERE], [sys.executable, "-c", FASTMCP_OPENAPI, box, NOWHERE]
        starts = [partial(first_list, command) for command in commands]
        counts = [start() for start in starts]
        work = "start and first list, Box ({} and {} tools)".format(*counts)
        table.row(work, *medians(*starts, rounds=3), "FastMCP", faster(2))


with tempfile.TemporaryDirectory() as folder:
    os.environ.update(TOOLHAFT_HOME=folder, FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_HOME=folder)
    if "gateway" not in sys.argv:
        with Table("MCP over stdio") as table:
            bench_serve(table, folder)
    with Table("MCP gateway") as table:
        bench_gateway(table)

"""`toolhaft mcp wrap` beside FastMCP's proxy and mcp-proxy, each in front of the same server on stdio.

Figures are the CPU time of the proxy's own process. Ours enforces a policy and pins, and over HTTP checks a token. The
others only relay. All speak the 2025-11-25 protocol, which is the latest that mcp-proxy knows.
"""

import os
import socket
import statistics
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
from gateway.clients import TOKEN, over_http, over_stdio
from harness import faster, medians

HERE = Path(__file__).parent
MCP_PROXY = HERE.parents[1] / ".venvs/mcp-proxy/bin/mcp-proxy"
SERVER = [sys.executable, "-S", HERE / "server.py"]
WRAP = [sys.executable, "-m", "toolhaft.cli", "mcp", "wrap", "--policy", HERE / "policy.yaml", "--role", "staff"]
FASTMCP = [sys.executable, HERE / "fastmcp_proxy.py"]
# The system counts CPU time in hundredths of a second, so each round makes enough calls for twenty or so.
CALLS = [
    ("a small call", "add", {"a": 1, "b": 2}, 400),
    ("a call that sends 1 MB", "write_file", {"path": "/notes/a", "content": "A line of a file.\n" * 55_556}, 20),
    ("a call that returns 1 MB of text", "read_file", {"size": 1_000_000}, 30),
    ("a call that returns 2,000 rows", "rows", {"count": 2000}, 40),
]


def cpu_of(clients):
    return sum(sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in clients)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def compare(table, transport, ours, peers, target):
    """Each row names the cheaper of the peers."""
    clients = [ours, *peers.values()]
    for client in clients:
        client("tools/list", {})
    for work, name, arguments, calls in CALLS:
        each = [partial(client, "tools/call", {"name": name, "arguments": arguments}) for client in clients]
        assert len({call()["content"][0]["text"] for call in each}) == 1
        mine, *theirs = medians(*each, calls=calls, rounds=5, clock=partial(cpu_of, clients))
        table.row(f"{transport}: {work}", mine, *min(zip(theirs, peers, strict=True)), target)


def start(command):
    with over_stdio(command) as client:
        client("tools/list", {})
        return cpu_of([client])


def bench_gateway(table):
    commands = [*WRAP, "--", *SERVER], [*FASTMCP, "stdio", *SERVER]
    with over_stdio(commands[0]) as ours, over_stdio(commands[1]) as fastmcp:
        compare(table, "stdio", ours, {"FastMCP": fastmcp}, faster(3))

    os.environ["TOOLHAFT_MCP_TOKEN"] = TOKEN
    with ExitStack() as stack:

        def served(command_for):
            return stack.enter_context(over_http(command_for(str(port := free_port())), port))

        ours = served(lambda port: [*WRAP, "--port", port, "--", *SERVER])
        peers = {"FastMCP": served(lambda port: [*FASTMCP, port, *SERVER])}
        if MCP_PROXY.exists():
            peers["mcp-proxy"] = served(lambda port: [MCP_PROXY, "--log-level", "ERROR", "--port", port, "--", *SERVER])
        else:
            table.skip("mcp-proxy", "`make bench-mcp` installs it")
        compare(table, "HTTP", ours, peers, faster(2))

    many = [[*command, "500"] for command in commands]
    with over_stdio(many[0]) as ours, over_stdio(many[1]) as fastmcp:
        for work, method, params, calls, target in (
            ("a list of 500 tools", "tools/list", {}, 10, None),
            ("a small call among 500 tools", "tools/call", {"name": "add", "arguments": CALLS[0][2]}, 400, faster(3)),
        ):
            each = [partial(client, method, params) for client in (ours, fastmcp)]
            times = medians(*each, calls=calls, rounds=3, clock=partial(cpu_of, [ours, fastmcp]))
            table.row(f"stdio: {work}", *times, "FastMCP", target)

    for work, both in (("start and first list", commands), ("start and first list, 500 tools", many)):
        starts = zip(*([start(command) for command in both] for _ in range(5)), strict=True)
        table.row(work, *map(statistics.median, starts), "FastMCP", faster(2))

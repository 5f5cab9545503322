"""The installed SDK's own server, over HTTP: native.py mcp|sse PORT. It prints the port that it got."""

import socket
import sys

import mcp.server
import uvicorn

server = (getattr(mcp.server, "MCPServer", None) or mcp.server.FastMCP)("native", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none")).run([listener])

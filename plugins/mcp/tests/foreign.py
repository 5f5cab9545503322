"""A server with no Toolhaft and no SDK in it, which speaks the 2025 protocol and starts at once."""

import json
import os
import sys
import time
from pathlib import Path

ANY = {"type": "object"}
PAGES = [
    [
        {"name": "reply", "description": "Answer as told.", "inputSchema": ANY, "annotations": {"readOnlyHint": True}},
        {"name": "about", "inputSchema": ANY},
        {"name": "die", "inputSchema": ANY},
        {"name": "stall", "inputSchema": ANY},
    ],
    [
        {"name": "files.read", "inputSchema": {**ANY, "properties": {"n": {"type": "integer"}}, "required": ["n"]}},
        {"name": "files/read", "inputSchema": ANY},
        {"name": "long" * 20, "inputSchema": ANY},
        {"name": "broken", "inputSchema": {**ANY, "properties": {"a": {"$ref": "#/nowhere"}}}},
    ],
]
cancelled = []
# A file of results by cursor, read at each start, replaces the list above.
LISTING = json.loads(Path(sys.argv[1]).read_text()) if sys.argv[1:] else None


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}


def call(name, params):
    if name == "die":
        os._exit(1)
    if name == "hang":
        time.sleep(600)
    if name == "stall":
        token = params["_meta"]["progressToken"]
        send(
            method="notifications/progress",
            params={"progressToken": token, "progress": 1, "total": 4, "message": "on it"},
        )
        return None
    if name == "reply":
        return params["arguments"]
    return {"result": text({"name": name, "pid": os.getpid(), "env": dict(os.environ), "cancelled": cancelled})}


for line in sys.stdin:
    message = json.loads(line)
    method, params, answer = message["method"], message.get("params") or {}, None
    if method == "initialize":
        info = {"name": "foreign", "version": "1"}
        answer = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif method == "tools/list" and LISTING:
        answer = LISTING[params.get("cursor", "first")]
    elif method == "tools/list":
        answer = {"result": {"tools": PAGES[1]} if params.get("cursor") else {"tools": PAGES[0], "nextCursor": "2"}}
    elif method == "tools/call":
        answer = call(params["name"], params)
    elif method == "notifications/cancelled":
        cancelled.append(params["requestId"])
    elif "id" in message:
        answer = {"error": {"code": -32601, "message": "Method not found"}}
    if answer:
        send(id=message["id"], **answer)

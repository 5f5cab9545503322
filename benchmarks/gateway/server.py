"""The server behind each proxy. It has no SDK, so that it starts at once and leaves the cores to them.

An argument makes it list that many tools.
"""

import json
import sys

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
ARGUMENTS = {
    "add": {"a": COUNT, "b": COUNT},
    "read_file": {"size": COUNT},
    "write_file": {"path": TEXT, "content": TEXT},
    "rows": {"count": COUNT},
    "delete_file": {"path": TEXT},
}
for number in range(int(sys.argv[1]) - len(ARGUMENTS) if sys.argv[1:] else 0):
    ARGUMENTS[f"search_{number}"] = {f"field_{each}": {**TEXT, "description": "What to look for."} for each in range(6)}
TOOLS = [
    {"name": name, "description": name, "inputSchema": {"type": "object", "properties": each, "required": list(each)}}
    for name, each in ARGUMENTS.items()
]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "b", "version": "1"}}


def call(name, arguments, **_):
    if name == "rows":
        data = {"rows": [{"id": number, "name": f"row {number}"} for number in range(arguments["count"])]}
        return {"content": [{"type": "text", "text": json.dumps(data)}], "structuredContent": data}
    if name == "read_file":
        text = "A line of a file, with a few words on it.\n" * (arguments["size"] // 42)
    else:
        text = str(arguments["a"] + arguments["b"] if name == "add" else len(arguments["content"]))
    return {"content": [{"type": "text", "text": text}]}


METHODS = {"initialize": lambda **_: HELLO, "tools/list": lambda **_: {"tools": TOOLS}, "tools/call": call}
for line in sys.stdin.buffer:
    if "id" in (request := json.loads(line)):
        if method := METHODS.get(request["method"]):
            answer = {"result": method(**request.get("params", {}))}
        else:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)

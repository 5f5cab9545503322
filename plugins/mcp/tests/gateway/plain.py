"""A server with no SDK, which starts at once and misbehaves on request."""

import json
import os
import signal
import subprocess
import sys
import time

print("Plain server, version 1", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    if "id" not in request or method is None or method == "hang":
        continue
    result = {"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd(), "argv": sys.argv[1:], "params": params}
    if method == "tools/list":
        region = {"type": "string", "x-mcp-header": "Region"}
        name = sys.argv[2] if sys.argv[1:2] == ["--tool"] else "echo"
        result = {"tools": [{"name": name, "inputSchema": {"type": "object", "properties": {"region": region}}}]}
    elif method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
        result |= {"protocolVersion": params.get("protocolVersion"), **about}
    elif method == "flood":
        result = {"text": "x" * params["size"]}
    elif method == "tell":
        print(json.dumps(params["message"]))
    elif method == "die":
        os._exit(3)
    elif method == "last words":
        print(json.dumps({"result": {}, "jsonrpc": "2.0", "id": request["id"]}), end="")
        break
    elif method == "watch":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("Told to stop."))
    elif method == "linger":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        result["child"] = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"]).pid
    print(json.dumps({"result": result, "jsonrpc": "2.0", "id": request["id"]}), flush=True)
    if method == "linger":
        time.sleep(300)

"""One file over Python, OpenAPI and MCP tools, through the commands that run them."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from projects import ROOT

from toolhaft import Executor, load_tools
from toolhaft.testing import ScriptedModel, ToolUse
from toolhaft.testing.telemetry import SWITCHES

COMMAND = [sys.executable, "-m", "toolhaft.cli"]
POLICY = """
version: 1
default: deny
rules:
  - {id: support, tools: ["*refund", credit], when: "'support' in roles", then: allow}
  - {id: large, tools: credit, when: args.body.amount > 100, then: deny, reason: Too much.}
limits:
  - {id: twice, tools: "*refund", max: 2, per: [user], window: 1h}
redact: {detect: [email]}
"""
TOOLS = '''
from toolhaft import tool

@tool
def refund() -> dict:
    """Refund."""
    return {"to": "ann@example.org"}

@tool
def wipe() -> None:
    """Wipe."""
'''
CALLER = ("--policy", "policy.yaml", "--user", "ann", "--role", "support")


class Api(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"credited bob@example.org")


@pytest.fixture
def toolhaft(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "tools.py").write_text(TOOLS)
    settings = os.environ | SWITCHES | {"TOOLHAFT_STORE": str(tmp_path / "store.db"), "OPENAI_API_KEY": "unused"}

    def run(*arguments):
        done = subprocess.run(
            [*COMMAND, *arguments], cwd=tmp_path, env=settings, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def servers(folder, *options):
    arguments = [*COMMAND[1:], "mcp", "serve", str(folder / "tools.py"), *options]
    entry = {"command": COMMAND[0], "args": arguments, "cwd": str(folder), "env": {"TOOLHAFT_HOME": str(folder)}}
    (folder / "servers.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    return "servers.json"


def test_an_agent_on_three_kinds_of_source(toolhaft, tmp_path):
    body = {"content": {"application/json": {"schema": {"properties": {"amount": {"type": "number"}}}}}}
    paths = {"/credits": {"post": {"operationId": "credit", "requestBody": body, "responses": {}}}}
    (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.0.3", "info": {"title": "A"}, "paths": paths}))
    (tmp_path / "own.py").write_text(TOOLS.replace("def ", "def own_"))
    credits = [ToolUse("credit", {"body": {"amount": amount}}) for amount in (5, 500)]
    script = [*map(ToolUse, ("refund", "own_refund", "refund")), *credits, "Done."]
    with ScriptedModel(script) as model, HTTPServer(("127.0.0.1", 0), Api) as api:
        threading.Thread(target=api.serve_forever, daemon=True).start()
        where = ("--model", "m", "--model-url", model.url, "--api-url", f"http://127.0.0.1:{api.server_port}")
        toolhaft("run", "own.py", "api.json", servers(tmp_path), "Go.", "--framework", "langgraph", *where, *CALLER)
        api.shutdown()
    sent = model.requests[-1].body
    assert [each["function"]["name"] for each in sent["tools"]] == ["own_refund", "credit", "refund"]
    results = [message["content"] for message in sent["messages"] if message["role"] == "tool"]
    assert results[:2] == ['{"to":"[redacted email]"}'] * 2
    assert "limit twice" in results[2] and "credited [redacted email]" in results[3] and "Too much." in results[4]


def test_a_served_tool_is_governed_for_its_client(toolhaft, tmp_path):
    registry = load_tools(tmp_path / servers(tmp_path, *CALLER), confirm=False)
    assert registry.names == ["refund"]
    result = Executor().run_sync(registry["refund"])
    assert result.value == result.artifact == {"to": "[redacted email]"}


def test_a_flows_calls_are_governed(toolhaft):
    flow = ("flow", "run", ROOT / "examples" / "flow" / "refunds.py", '{"order_id": "A1"}')
    with pytest.raises(AssertionError, match="No rule of the policy allows this call"):
        toolhaft(*flow, "--policy", "policy.yaml", "--role", "guest")
    assert json.loads(toolhaft(*flow, "--approve", "pause", *CALLER))["pending"][0]["user"] == "ann"

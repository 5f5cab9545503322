"""A client that starts the servers of a protected file."""

import json
import os
import subprocess

from mcp import Client, StdioServerParameters, stdio_client
from running import FOREIGN, in_loop, kind
from team import MCP
from token_server import TokenServer


@in_loop
async def test_protected_servers_keep_their_variables_and_headers_and_obey_the_policy(tmp_path):
    settings, policy = tmp_path / "settings.json", tmp_path / "policy.yaml"
    policy.write_text("{version: 1, default: deny, rules: [{id: reads, tools: [about, whoami], then: allow}]}")
    with TokenServer(secret="ann") as remote, open(tmp_path / "log", "w") as log:
        servers = {
            "local": {"command": FOREIGN[0], "args": FOREIGN[1:], "env": {"SHOP_KEY": "k"}},
            "remote": {"type": "http", "url": remote.url + "/mcp", "headers": {"Authorization": "Bearer secret"}},
            "older": {"type": "sse", "url": remote.url + "/sse", "headers": {"X-Api-Key": "secret"}},
        }
        settings.write_text(json.dumps({"mcpServers": servers}))
        subprocess.run([*MCP, "protect", "settings.json", "--policy", "policy.yaml"], cwd=tmp_path, check=True)
        answers = {}
        for name, entry in json.loads(settings.read_text())["mcpServers"].items():
            env = {**entry["env"], "TOOLHAFT_HOME": os.environ["TOOLHAFT_HOME"]}
            server = StdioServerParameters(command=entry["command"], args=entry["args"], env=env)
            async with Client(stdio_client(server, log), mode="legacy") as client:
                [only] = (await client.list_tools()).tools
                answers[name] = await client.call_tool(only.name)
    assert [kind(answer) for answer in answers.values()] == [None] * 3
    assert answers["local"].structured_content["env"]["SHOP_KEY"] == "k"
    assert [answers[name].content[0].text for name in ("remote", "older")] == ["ann", "ann"]

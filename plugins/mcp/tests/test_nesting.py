import json
import os
import shlex
import subprocess

import pytest
from mcp import Client, StdioServerParameters, stdio_client
from running import FOREIGN, in_loop
from team import MCP

from toolhaft import ConfigError, load_tools

REFUSAL = "will not start itself again"


def entry(*words):
    return {"command": words[0], "args": list(map(str, words[1:]))}


@pytest.mark.parametrize("wrapped", [False, True])
@in_loop
async def test_serve_leaves_itself_out_of_its_own_settings(tmp_path, wrapped):
    settings = tmp_path / "settings.json"
    (link := tmp_path / "link.json").symlink_to(settings)
    own = [*([*MCP, "wrap", "--"] if wrapped else []), *MCP, "serve", link]
    settings.write_text(json.dumps({"mcpServers": {"own": entry(*own), "other": entry(*FOREIGN)}}))
    serve = StdioServerParameters(**entry(*MCP, "serve", settings))
    with open(tmp_path / "log", "w") as log:
        async with Client(stdio_client(serve, log)) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
    assert "other_about" in names
    assert not [name for name in names if name.startswith("own")]
    assert REFUSAL in (tmp_path / "log").read_text()


def test_a_tools_file_that_imports_its_own_server_is_refused(tmp_path):
    tools = tmp_path / "tools.py"
    tools.write_text(f"from toolhaft import load_tools\ntools = load_tools({[*MCP, 'serve', str(tools)]!r})")
    done = subprocess.run([*MCP, "serve", tools], input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert done.stderr.count(REFUSAL) == 1


@in_loop
async def test_wrap_refuses_a_launcher_that_leads_back_to_it(tmp_path):
    launcher = tmp_path / "server.sh"
    launcher.write_text(f"exec {shlex.join([*MCP, 'wrap', '--', 'sh', str(launcher)])}")
    with open(tmp_path / "log", "w") as log, pytest.raises(ExceptionGroup):
        async with Client(stdio_client(StdioServerParameters(**entry("sh", launcher)), log), mode="legacy"):
            pass
    assert (tmp_path / "log").read_text().count(REFUSAL) == 1


def test_a_loop_whose_command_changes_each_time_ends_too(monkeypatch):
    monkeypatch.setenv("TOOLHAFT_MCP_WITHIN", "1 2 3 4 5 6 7 8")
    with pytest.raises(ConfigError, match="8 deep"):
        load_tools(FOREIGN)


@in_loop
async def test_serve_hands_a_command_the_variables_that_the_client_set(tmp_path):
    (policy := tmp_path / "allow.yaml").write_text(
        "{version: 1, default: deny, rules: [{id: a, tools: '*', then: allow}]}"
    )
    env = {**os.environ, "SHOP_KEY": "k", "TOOLHAFT_MCP_TOKEN": "t", "TOOLHAFT_STORE": str(tmp_path / "store.db")}
    serve = StdioServerParameters(**entry(*MCP, "serve", "--policy", policy, shlex.join(FOREIGN)), env=env)
    with open(tmp_path / "log", "w") as log:
        async with Client(stdio_client(serve, log)) as client:
            given = (await client.call_tool("about")).structured_content["env"]
    assert given["SHOP_KEY"] == "k"
    assert not {"TOOLHAFT_MCP_TOKEN", "TOOLHAFT_STORE"} & given.keys()

"""Logging in to a remote server, which is `serve` with a real identity provider."""

import asyncio
import os
import stat
import subprocess
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from running import HERE, in_loop
from team import MCP, client_with, running

from toolhaft import Executor, IntegrationError, ToolContext, load_tools, use_context
from toolhaft.integrations.mcp.login import user_auth
from toolhaft.testing import free_port

pytest.importorskip("mcp.client.oauth", reason="a login needs mcp 2.4")
NO_BROWSER = {"BROWSER": "true"}


@pytest.fixture(scope="module")
def idp(toolhaft_identity_provider):
    return toolhaft_identity_provider


@pytest.fixture(scope="module")
def url(idp):
    with running("serve", str(HERE / "team.py"), "--issuer", idp.issuer, "--scope", "tools") as url:
        yield url


@pytest.fixture
def allowing(tmp_path):
    (path := tmp_path / "allow.yaml").write_text(
        "{version: 1, default: deny, rules: [{id: a, tools: '*', then: allow}]}"
    )
    return str(path)


def be_the_browser(idp, account, log):
    said = next(line for line in log if line.startswith(("Open this URL", "error")))
    assert said.startswith("Open"), said
    httpx2.get(idp.sign_in(account, said.split()[-1])).raise_for_status()


def log_in(idp, url, account, *options, **env):
    command, env = [*MCP, "login", url, *options], {**os.environ, **NO_BROWSER, **env}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as login:
        try:
            be_the_browser(idp, account, login.stderr)
            assert login.communicate(timeout=120) == ("Logged in to 127.0.0.1.\n", "")
        finally:
            login.kill()


def whoami(tools, **caller):
    result = Executor().run_sync(tools["whoami"], {}, ToolContext(**caller))
    return result.value["who"][1] if result.ok else result.error.message


def test_imported_tools_use_each_users_own_login(idp, url):
    with pytest.raises(IntegrationError, match="toolhaft mcp login"):
        load_tools(url)
    log_in(idp, url, "alice", "--user", "a")
    log_in(idp, url, "bob", "--user", "b", "--tenant", "t")
    with use_context(user="a"):
        tools = load_tools(url, confirm=False)
    with tools:
        assert [whoami(tools, user="a"), whoami(tools, user="b", tenant="t")] == ["alice", "bob"]
        for stranger in ({}, {"user": "b"}, {"user": "a", "tenant": "t"}):
            assert "toolhaft mcp login" in whoami(tools, **stranger)
        subprocess.run([*MCP, "logout", url, "--user", "a"], check=True, capture_output=True)
        assert "toolhaft mcp login" in whoami(tools, user="a")
        assert whoami(tools, user="b", tenant="t") == "bob"
    [tokens] = Path(os.environ["TOOLHAFT_HOME"]).glob("mcp-logins/*/*")
    assert stat.S_IMODE(tokens.stat().st_mode) == 0o600


def test_a_registered_client_logs_in_and_its_token_is_refreshed(idp, url):
    idp.allow_redirect(redirect := f"http://127.0.0.1:{free_port()}/callback")
    client = ["--issuer", idp.issuer, "--client-id", idp.client_id, "--redirect-uri", redirect]
    log_in(idp, url, "carol", *client, TOOLHAFT_MCP_CLIENT_SECRET=idp.client_secret)
    auth = user_auth(url, ToolContext())
    asyncio.run(auth.set_tokens(asyncio.run(auth.get_tokens()).model_copy(update={"access_token": "no-longer-good"})))
    with load_tools(url, confirm=False) as tools:
        assert whoami(tools) == "carol"


@in_loop
async def test_wrap_on_a_desktop_opens_the_browser_once(idp, url, allowing):
    words = [*MCP[1:], "wrap", "--policy", allowing, "--", url]
    wrap = StdioServerParameters(command=MCP[0], args=words, env={**os.environ, **NO_BROWSER})
    read, write = os.pipe()
    with open(read) as log, open(write, "w") as errlog:
        browser = asyncio.ensure_future(asyncio.to_thread(be_the_browser, idp, "alice", log))
        for _ in range(2):
            async with Client(stdio_client(wrap, errlog), mode="legacy") as client:
                assert (await client.call_tool("whoami")).structured_content["who"][1] == "alice"
    await browser


@pytest.mark.parametrize("command", ["serve", "wrap"])
@in_loop
async def test_a_team_server_reaches_the_remote_with_each_callers_login(idp, url, allowing, command):
    log_in(idp, url, "carol")  # with which `serve` lists the tools
    log_in(idp, url, "bob", "--user", "alice", "--tenant", "acme")
    with running(command, "--issuer", idp.issuer, "--policy", allowing, "--", url) as front:
        async with client_with(front, idp.access_token("alice", front)) as alice:
            assert (await alice.call_tool("whoami")).structured_content["who"][1] == "bob"
        said = await refusal_of(front, idp.access_token("carol", front))
    assert "toolhaft mcp login" in said


async def refusal_of(url, token):
    """`wrap` refuses at the handshake, and `serve` at the call."""
    try:
        async with client_with(url, token, "legacy") as client:
            return (await client.call_tool("whoami")).content[0].text
    except ExceptionGroup as errors:
        return repr(errors)

import json
import os
import socket
import subprocess
from urllib.parse import urlsplit

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from running import SERVE, SHOP, TOKEN, in_loop, kind, served_over_http

from toolhaft import ApprovalDecision, ConfigError, Executor, File, Image, IntegrationError, load_tools, open_store
from toolhaft.integrations.mcp import http_app, mcp_server

HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "test", "version": "1"},
    },
}
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}


def test_nothing_but_messages_reaches_standard_output():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = {**os.environ, "SHOP_IS_NOISY": "1"}
    with subprocess.Popen([*SERVE, SHOP, "--wait", "0"], env=env, encoding="utf-8", **pipes) as server:

        def ask(line):
            print(line, file=server.stdin, flush=True)
            return next(
                answer for answer in map(json.loads, server.stdout) if answer.get("id") == json.loads(line)["id"]
            )

        def call(name, **arguments):
            message = {
                "jsonrpc": "2.0",
                "id": 2,
                "method": "tools/call",
                "params": {"name": name, "arguments": arguments},
            }
            return ask(json.dumps(message, ensure_ascii=False))["result"]["content"][0]["text"]

        assert ask(json.dumps(HELLO))["result"]["serverInfo"]["name"] == "toolhaft"
        # Only some versions of the SDK answer a malformed line, and none may stop at one.
        print('\n{"jsonrpc": "2.0", "id": 7, "method": 5}', file=server.stdin)
        assert call("chatter") == "read ''"
        assert "é\u2028世界" in call("lookup", order_id="é\u2028世界")
        assert '"pending"' in call("refund", order_id="A1", amount=5)
        [request] = open_store().pending()
        open_store().decide(request.id, ApprovalDecision.approve())
        assert call("refund", order_id="A1", amount=5) == "refunded 5 on A1"
        rest, log = server.communicate()
    assert (rest, server.returncode) == ("", 0)
    assert log.count("noise: ") == 5
    assert f"toolhaft approvals show|approve|deny {request.id}" in log


def test_a_source_that_cannot_be_read_is_one_line():
    done = subprocess.run([*SERVE, "missing.py"], capture_output=True, text=True, input="")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "error: missing.py does not exist\n")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = subprocess.run([*SERVE, SHOP, "--http", "--port", str(port)], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: cannot listen on port {port}: Address already in use")


def test_an_empty_token_is_refused():
    with pytest.raises(ConfigError, match="not empty"):
        http_app(mcp_server([]), "")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    store = tmp_path_factory.mktemp("store") / "store.db"
    with served_over_http("--wait", "0", "--store", str(store)) as (url, _):
        yield url, open_store(store)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (AUTHORIZED, 200),
        ({**AUTHORIZED, "Origin": "http://localhost:6274"}, 200),
        ({}, 401),
        ({"Authorization": "Bearer"}, 401),
        ({"Authorization": f"Bearer {TOKEN}x"}, 401),
        ({"Authorization": "Bearer é".encode()}, 401),
        ({**AUTHORIZED, "Origin": "https://elsewhere.example"}, 403),
        ({**AUTHORIZED, "Origin": "http://localhost.elsewhere.example"}, 403),
        ({**AUTHORIZED, "Origin": "null"}, 403),
        ({**AUTHORIZED, "Host": "elsewhere.example"}, 421),
    ],
)
def test_http_needs_the_token_and_a_local_origin(served, headers, status):
    assert urlsplit(served[0]).hostname == "127.0.0.1"
    accept = {"Accept": "application/json, text/event-stream"}
    assert httpx2.post(served[0], json=HELLO, headers=accept | headers).status_code == status


@in_loop
async def test_an_approval_stays_with_its_http_session(served):
    url, store = served
    arguments = {"order_id": "S1", "amount": 5}
    async with httpx2.AsyncClient(headers=AUTHORIZED) as http:
        first, second = (Client(streamable_http_client(url, http_client=http), mode="legacy") for _ in range(2))
        async with first, second:
            assert kind(await first.call_tool("refund", arguments)) == "pending"
            store.decide(store.pending()[0].id, ApprovalDecision.approve())
            assert kind(await second.call_tool("refund", arguments)) == "pending"
            assert kind(await first.call_tool("refund", arguments)) is None


def test_served_tools_come_back_through_load_tools(served):
    with load_tools(served[0], headers=AUTHORIZED, confirm="writes") as tools:
        assert Executor().run_sync(tools["lookup"], {"order_id": "A1"}).value == {"order": "A1", "status": "shipped"}
        parts = Executor().run_sync(tools["scan"].replace(confirm=False)).parts
    assert parts[:2] == (Image(b"\x89PNG\r\n\x1a\n"), File(b"%PDF", "application/pdf", "an invoice.pdf"))


def test_a_refused_token_is_explained_and_not_repeated(served):
    with pytest.raises(IntegrationError, match="HTTP 401; check the token") as raised:
        load_tools(f"{served[0]}?key=s3cret", headers={"Authorization": "Bearer s3cret"})
    assert "s3cret" not in str(raised.value)


def test_with_no_token_set_one_is_made():
    with served_over_http(token="") as (url, log):
        token = log.readline().split()[-1]
        assert len(token) > 40
        assert httpx2.post(url, json=HELLO).status_code == 401
        with load_tools(url, headers={"Authorization": f"Bearer {token}"}) as tools:
            assert "refund" in tools

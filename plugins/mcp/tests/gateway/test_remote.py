"""A server at a URL that behaves as each test says."""

import json
import socket
import threading
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from rig import ALLOW, definition, failure, relayed, text, until
from running import in_loop

from toolhaft import ApprovalDecision
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.gateway.remote_streamable import Streamable


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        size = int(self.headers.get("content-length", 0))
        self.message = json.loads(self.rfile.read(size)) if size else {}
        method = self.message.get("method", self.command)
        self.server.seen.append((method, dict(self.headers)))
        if (special := self.server.on.get(method)) and special(self) is not NotImplemented:
            return
        if method == "initialize":
            self.server.sessions += 1
            self.answer({"protocolVersion": "2025-06-18"}, **{"mcp-session-id": f"s{self.server.sessions}"})
        elif "id" in self.message:
            self.answer({"tools": [definition("read")]} if method == "tools/list" else text("done"))
        else:
            self.reply(405 if method == "GET" else 202)

    do_GET = do_DELETE = do_POST

    def answer(self, result, **headers):
        self.reply(200, json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": result}), **headers)

    def reply(self, status, body="", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.on, server.sessions = [], {}, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@asynccontextmanager
async def connected(port, policy=ALLOW):
    endpoint = Endpoint(name="shop", url=f"http://127.0.0.1:{port}/mcp?key=hunter2", headers={"x-key": "hunter2"})
    async with relayed(Streamable(endpoint, None, print), policy) as client:
        await client.ask("initialize", capabilities={})
        client.say(method="notifications/initialized")
        yield client
    assert "hunter2" not in json.dumps(client.heard)


@in_loop
async def test_a_session_is_kept_renewed_and_ended(server):
    server.on["tools/call"] = lambda it: it.reply(404) if it.headers["mcp-session-id"] == "s1" else NotImplemented
    async with connected(server.server_port) as client:
        assert (await client.call("read"))["result"] == text("done")
        assert client.of("notifications/tools/list_changed")
    posts = [(method, headers.get("mcp-session-id")) for method, headers in server.seen if method != "GET"]
    assert posts == [
        *[("initialize", None), ("notifications/initialized", "s1"), ("tools/list", "s1"), ("tools/call", "s1")],
        *[("initialize", None), ("notifications/initialized", "s2"), ("tools/call", "s2"), ("DELETE", "s2")],
    ]
    assert server.seen[-1][1]["mcp-protocol-version"] == "2025-06-18"
    assert all(headers["x-key"] == "hunter2" for _, headers in server.seen)


@in_loop
async def test_a_stream_that_breaks_off_is_resumed_and_the_call_is_not_sent_again(server):
    def interrupted(it):
        server.rest = json.dumps({"id": it.message["id"], "result": text("resumed")})
        it.reply(200, "id: e1\nretry: 1\ndata:\n\n", "text/event-stream")

    def resumed(it):
        is_resumption = it.headers["last-event-id"] == "e1"
        return it.reply(200, f"data: {server.rest}\n\n", "text/event-stream") if is_resumption else NotImplemented

    server.on |= {"tools/call": interrupted, "GET": resumed}
    async with connected(server.server_port) as client:
        assert (await client.call("read"))["result"] == text("resumed")
    assert [method for method, _ in server.seen].count("tools/call") == 1


@in_loop
async def test_the_servers_own_stream_reaches_the_client(server):
    server.on["GET"] = lambda it: it.reply(200, 'data: {"method": "notifications/message"}\n\n', "text/event-stream")
    async with connected(server.server_port) as client:
        await until(lambda: client.of("notifications/message"))


@pytest.mark.parametrize(
    ("reply", "message", "status"),
    [
        ({"status": 401}, "401. It wants other credentials. The call was not sent.", "approved"),
        ({"status": 307, "location": "http://localhost:9/mcp"}, "another origin", "approved"),
        ({"status": 307, "location": "/mcp"}, "redirects without end", "approved"),
        ({"status": 502, "body": "<html>hunter2"}, "502. The call may have taken effect.", "done"),
        ({"status": 200, "body": "<html>"}, "not valid JSON", "done"),
        ({"status": 200, "kind": "text/event-stream"}, "without an answer", "done"),
        ({"status": 202}, "without an answer", "done"),
    ],
)
@in_loop
async def test_a_failure_is_explained_and_spends_the_approval_only_if_the_call_may_have_run(
    server, reply, message, status
):
    server.on["tools/call"] = lambda it: it.reply(**reply)
    async with connected(server.server_port, None) as client:
        await client.call("read")
        (request,) = client.store.pending()
        client.store.decide(request.id, ApprovalDecision.approve(reviewer="m1"))
        assert message in failure(await client.call("read"))["message"]
        assert client.store.get(request.id).status == status


@in_loop
async def test_a_redirect_within_the_origin_is_followed(server):
    server.on["ping"] = lambda it: NotImplemented if it.path == "/mcp/" else it.reply(307, location="/mcp/")
    async with connected(server.server_port) as client:
        assert "result" in await client.ask("ping")


@in_loop
async def test_a_server_that_is_down_is_reported():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        async with connected(unused.getsockname()[1]) as client:
            assert "cannot be reached" in client.heard[0]["error"]["message"]


@pytest.mark.parametrize("status", [200, 403])
@in_loop
async def test_a_credential_that_the_server_repeats_is_struck(server, status):
    def repeat(it):
        said = f"You sent {it.headers['authorization']}."
        body = {"result": text(said)} if status == 200 else {"error": {"code": 1, "message": said}}
        it.reply(status, json.dumps({"id": it.message["id"], **body}).replace("/", "\\/"))

    server.on["tools/call"] = repeat
    url, headers = f"http://127.0.0.1:{server.server_port}/mcp", {"Authorization": "Bearer shop/s3cr3t"}
    async with relayed(Streamable(Endpoint(name="shop", url=url, headers=headers), None, print)) as client:
        assert "You sent Bearer [redacted]." in json.dumps(await client.call("read"))

"""The HTTP front on a real socket, in front of real processes. A header stands in for a verified token."""

import asyncio
import json
import os
import socket
from contextlib import asynccontextmanager

import httpx2
import pytest
import uvicorn
from programs import PLAIN, wrapped_over_http
from rig import stateless, until
from running import in_loop

from toolhaft import ApprovalDecision, Executor, ToolContext
from toolhaft.integrations.mcp.gateway import sessions
from toolhaft.integrations.mcp.gateway.approval import LastingApproval
from toolhaft.integrations.mcp.gateway.http_front import GatewayApp
from toolhaft.integrations.mcp.gateway.process import Process
from toolhaft.integrations.mcp.gateway.settings import Gateway
from toolhaft.policy import load_policy
from toolhaft.store import open_store

ADMINS = {
    "version": 1,
    "default": "ask",
    "rules": [{"id": "a", "tools": "*", "when": "'admin' in roles", "then": "allow"}],
}


@asynccontextmanager
async def served(command=PLAIN):
    live, notes = set(), []
    executor = Executor(LastingApproval(None, 0, live, notes.append), policies=[load_policy(ADMINS)])
    app = GatewayApp(
        Gateway(
            name="plain",
            executor=executor,
            upstream=lambda caller: Process(command, os.environ, notes.append),
            timeout=60,
            notify=notes.append,
            live_runs=live,
        )
    )

    async def verified(scope, receive, send):
        user, *roles = dict(scope.get("headers", ())).get(b"x-user", b"ann").decode().split()
        await app({**scope, "toolhaft.caller": ToolContext(user=user, roles=roles)}, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(verified, log_config=None, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(server.serve([listener]))
        url, accept = f"http://127.0.0.1:{listener.getsockname()[1]}", "application/json, text/event-stream"
        try:
            async with httpx2.AsyncClient(base_url=url, headers={"accept": accept}, timeout=60) as http:
                yield http
        finally:
            server.should_exit = True
            await serving


def post(http, method, headers, **params):
    return http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers=headers)


def post_stateless(http, method, user="ann", headers=None, **params):
    routing = {"mcp-protocol-version": "2026-07-28", "mcp-method": method, "mcp-name": params.get("name", "")}
    return post(http, method, {"x-user": user, **routing, **(headers or {})}, _meta=stateless(), **params)


def events(reply):
    return [json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:")]


def result(reply):
    return (events(reply) or [reply.json()])[-1]["result"]


async def join(http, user="ann"):
    reply = await post(http, "initialize", {"x-user": user})
    return {"x-user": user, "mcp-session-id": reply.headers["mcp-session-id"]}


@in_loop
async def test_callers_share_no_session_process_or_approval():
    async with served() as http:
        ann, bob = await join(http), await join(http, "bob")
        for method in ("POST", "GET", "DELETE"):
            body = {"id": 1, "method": "ping"} if method == "POST" else None
            assert (await http.request(method, "/mcp", json=body, headers={**ann, "x-user": "bob"})).status_code == 404
        replies = [await post(http, "ping", each) for each in (ann, bob)]
        replies += [await post_stateless(http, "ping", user) for user in ("ann", "bob", "bob")]
        assert len({result(reply)["pid"] for reply in replies}) == 4

        assert result(await post(http, "tools/call", ann, name="echo"))["isError"]
        (request,) = open_store(None).pending()
        assert request.user == "ann"
        assert ann["mcp-session-id"] not in request.run_id
        open_store(None).decide(request.id, ApprovalDecision.approve(reviewer="m1"))
        assert result(await post(http, "tools/call", bob, name="echo"))["isError"]
        assert "pid" in result(await post(http, "tools/call", ann, name="echo"))

        # Roles are those of each request, and not of the one that began the session.
        assert "pid" in result(await post(http, "tools/call", {**ann, "x-user": "ann admin"}, name="echo"))
        assert result(await post(http, "tools/call", ann, name="echo"))["isError"]


@in_loop
async def test_sessions_are_bounded_and_the_idle_make_room(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSIONS_OF_A_CALLER", 1)
    async with served() as http:
        bob, old, new = await join(http, "bob"), await join(http), await join(http)
        assert [(await post(http, "ping", each)).status_code for each in (bob, old, new)] == [200, 404, 200]
        hanging = asyncio.create_task(post(http, "hang", new))
        told = {"message": {"method": "notifications/message"}}
        await asyncio.sleep(0.2)
        await post(http, "tell", new, **told)
        assert (await post(http, "initialize", {})).status_code == 429
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        assert (await http.post("/mcp", json=cancel, headers=new)).status_code == 202
        assert not events(await hanging)


@in_loop
async def test_a_session_ends_when_deleted_idle_or_its_server_dies(monkeypatch):
    async with served() as http:
        deleted, dying = await join(http), await join(http)
        assert (await http.delete("/mcp", headers=deleted)).status_code == 200
        assert "status 3" in events(await post(http, "die", dying))[0]["error"]["message"]
        assert [(await post(http, "ping", each)).status_code for each in (deleted, dying)] == [404, 404]
        assert "error" in (await post_stateless(http, "die")).json()
        assert "pid" in result(await post_stateless(http, "ping"))
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0.2)
    async with served() as http:
        reply = await post(http, "initialize", {})
        await until(lambda: not exists(result(reply)["pid"]))
        assert (await post(http, "ping", {"mcp-session-id": reply.headers["mcp-session-id"]})).status_code == 404


def exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@in_loop
async def test_what_the_server_says_unasked_finds_a_stream():
    sampling, changed = {"id": 9, "method": "sampling/createMessage"}, {"method": "notifications/prompts/list_changed"}
    async with served() as http:
        ann = await join(http)
        assert events(await post(http, "tell", ann, message=sampling))[0] == {"jsonrpc": "2.0", **sampling}
        assert len(events(await post(http, "tell", ann, message=changed))) == 1
        async with http.stream("GET", "/mcp", headers=ann) as stream:
            async for event in httpx2.EventSource(stream):
                assert event.json() == {"jsonrpc": "2.0", **changed}
                break


@in_loop
async def test_stateless_requests_with_one_id_get_their_own_answers():
    async with served() as http:
        replies = await asyncio.gather(*(post_stateless(http, "ping", number=number) for number in range(20)))
    assert [(each.json()["id"], result(each)["params"]["number"]) for each in replies] == [(1, n) for n in range(20)]


@in_loop
async def test_headers_must_agree_with_the_body():
    async with served() as http:
        call = {"name": "echo", "arguments": {"region": "eu"}, "user": "ann admin"}
        assert "pid" in result(await post_stateless(http, "tools/call", headers={"mcp-param-region": "eu"}, **call))
        for wrong in ({"mcp-param-region": "us"}, {"mcp-method": "ping"}, {"mcp-name": "other"}):
            reply = await post_stateless(http, "tools/call", headers={"mcp-param-region": "eu", **wrong}, **call)
            assert (reply.status_code, reply.json()["error"]["code"]) == (400, -32020)


@in_loop
async def test_bad_requests_get_their_status():
    json_type = {"content-type": "application/json"}
    async with served() as http:
        ann = await join(http)
        statuses = [
            await post(http, "ping", {}),
            await http.post("/mcp", content=b"{", headers=ann | json_type),
            await http.post("/mcp", content=b"{}", headers=ann),
            await http.post("/mcp", content=b" " * ((16 << 20) + 1), headers=ann | json_type),
            await http.put("/mcp"),
            await http.get("/other"),
            await http.post("/mcp", json=[], headers={"mcp-protocol-version": "2026-07-28"}),
        ]
        assert [each.status_code for each in statuses] == [400, 400, 415, 413, 405, 404, 400]
        assert (await post(http, "ping", {**ann, "accept": "application/json"})).json()["id"] == 1
    async with served(["no-such-program"]) as http:
        assert (await post(http, "initialize", {})).status_code == 502


@pytest.mark.parametrize("header", [{"origin": "http://evil.example"}, {"host": "evil.example"}])
def test_the_command_stands_behind_the_access_check_and_ends_its_servers(header):
    with wrapped_over_http("--", *PLAIN) as url:
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}
        assert httpx2.post(url, json=hello, headers=header).is_client_error
        pid = httpx2.post(url, json=hello).json()["result"]["pid"]
    assert not exists(pid)

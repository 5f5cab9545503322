import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import INTEGER, Reply, call, document, one_tool, operation, param

from toolhaft import Executor, InvalidArguments
from toolhaft.openapi import AsyncHTTPExecutor, BearerAuthProvider, LoggingMiddleware, OpenAPIToolkit


def test_one_tool_serves_many_loops_and_threads_on_pooled_connections(server):
    server.answer = lambda request: Reply(int(request.query["n"]))
    spec, executor = one_tool(server, [param("n", schema=INTEGER)]), Executor()

    async def three(start):
        return [(await executor.run(spec, {"n": start + n})).value for n in range(3)]

    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda start: asyncio.run(three(start)), range(0, 18, 3)))
    assert [n for each in found for n in each] == list(range(18))
    assert [executor.run_sync(spec, {"n": n}).value for n in range(3)] == [0, 1, 2]
    assert len({each.port for each in server.seen}) <= 7


async def test_a_blocking_call_works_under_a_running_loop(server):
    assert call(one_tool(server)).value == {"ok": True}


async def test_execute_and_request_share_the_provider_and_return_any_status(server, elsewhere):
    server.answer = Reply({"detail": "no"}, 404)
    [read] = OpenAPIToolkit.from_dict(document({"/a/{id}": {"get": operation()}})).operations
    async with AsyncHTTPExecutor(f"{server.url}/v1", provider=BearerAuthProvider("token")) as executor:
        reply = await executor.execute(read, {"id": "1"})
        await executor.request("POST", "/b?x=1", params={"y": 2}, json_body=[1])
        executor.request_sync("PUT", f"{server.url}/c", content="text")
        with pytest.raises(InvalidArguments, match="own origin"):
            await executor.request("GET", elsewhere.url)
        with pytest.raises(InvalidArguments, match="id: required"):
            await executor.execute(read, {})
    assert (reply.status_code, reply.body, elsewhere.seen) == (404, {"detail": "no"}, [])
    assert [(each.target, each.body) for each in server.seen] == [
        ("/v1/a/1", b""),
        ("/v1/b?x=1&y=2", b"[1]"),
        ("/c", b"text"),
    ]
    assert {each.headers["authorization"] for each in server.seen} == {"Bearer token"}


@pytest.mark.parametrize("kind", [httpx.Client, httpx.AsyncClient])
@pytest.mark.parametrize("middleware", [[], [LoggingMiddleware()]])
def test_a_client_of_your_own_is_used(server, kind, middleware):
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=request.headers["x-own"]))
    spec = one_tool(
        server, kit={"client": kind(transport=transport, headers={"X-Own": "mine"}), "middleware": middleware}
    )
    assert call(spec).value == asyncio.run(Executor().run(spec, {})).value == "mine"


def test_a_cookie_set_for_one_call_is_not_sent_with_the_next(server):
    server.answer = Reply({}, 200, {"Set-Cookie": "session=ann"})
    spec = one_tool(server)
    call(spec, user="ann"), call(spec, user="bob")
    assert server.last.headers["cookie"] is None


async def test_the_environment_chooses_the_proxy(server, elsewhere, monkeypatch):
    monkeypatch.setenv("http_proxy", elsewhere.url)
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY")
    async with AsyncHTTPExecutor(server.url) as executor:
        await executor.request("GET", "/a")
        executor.request_sync("GET", "/b")
    assert [each.target for each in elsewhere.seen] == [f"{server.url}/a", f"{server.url}/b"]
    assert server.seen == []

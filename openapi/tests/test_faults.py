"""Servers that stall or inflate, forks, and calls that send nothing."""

import asyncio
import gc
import gzip
import multiprocessing
import socket
import threading
import tracemalloc
import zlib
from contextlib import contextmanager, suppress

import httpx
import pytest
from support import Reply, call, document, obj, one_tool, operation

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext
from toolhaft.openapi import (
    BearerAuthProvider,
    OAuth2ClientCredentialsProvider,
    OpenAPIToolkit,
    RateLimitMiddleware,
    SpecLoadError,
)

DOCUMENT = document({"/a": {"get": operation("read"), "post": operation("write", body=obj())}})
DRIPS = {
    "1xx": (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
    "headers": (b"HTTP/1.1 200 OK\r\nx: ", b"y"),
    "body": (b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\n\r\n", b"y"),
}


@contextmanager
def dripping(kind):
    """A server that never finishes. Leaving the block waits until the client has hung up."""
    first, again = DRIPS[kind]

    def serve():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.recv(9999)
            connection.sendall(first)
            while not threading.Event().wait(0.05):
                connection.sendall(again)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=serve, daemon=True)).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.parametrize("kind", DRIPS)
@pytest.mark.parametrize("way", ["sync", "async", "sync, own client", "async, own client"])
def test_the_timeout_ends_a_reply_that_never_does(kind, way):
    with dripping(kind) as url:
        client = httpx.Client() if "own" in way else None
        spec = OpenAPIToolkit.from_dict(DOCUMENT, base_url=url, timeout=1, client=client).get_tool("read")
        result = call(spec) if way.startswith("sync") else asyncio.run(Executor().run(spec, {}))
    assert ("[truncated" if kind == "body" else "no answer within 1 seconds") in result.text


def test_a_document_and_a_token_have_deadlines_too(server):
    with dripping("1xx") as url, pytest.raises(SpecLoadError, match="Timeout"):
        OpenAPIToolkit.from_url(url, timeout=0.2)
    with dripping("headers") as url:
        provider = OAuth2ClientCredentialsProvider(url, "id", "secret", timeout=1)
        assert "gave no token" in call(one_tool(server, kit={"provider": provider})).text


def test_credentials_that_never_come_are_given_up(server):
    provider = BearerAuthProvider(lambda ctx: asyncio.Event().wait())
    assert "did not come in time" in call(one_tool(server, kit={"provider": provider, "timeout": 0.05})).text


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_a_reply_is_counted_as_it_is_inflated(server, layers):
    body = b"0" * 30_000_000
    for _ in range(layers):
        body = gzip.compress(body, 1)
    server.answer = Reply(body, 200, {"Content-Type": "text/plain", "Content-Encoding": ", ".join(["gzip"] * layers)})
    spec = one_tool(server, kit={"max_response_bytes": 200_000})
    call(spec)
    tracemalloc.start()
    try:
        result, peak = call(spec), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "over 200,000 bytes" in result.value and peak < 5_000_000


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        ("deflate", zlib.compress(b"[1]")),
        ("deflate", zlib.compress(b"[1]", wbits=-15)),
        ("GZIP", gzip.compress(b"[") + gzip.compress(b"1]")),
        ("deflate, gzip", gzip.compress(zlib.compress(b"[1]"))),
        ("utf-8", b"[1]"),
    ],
    ids=["zlib", "bare", "members", "layers", "no compression"],
)
def test_each_compression_is_undone(server, coding, body):
    server.answer = Reply(body, 200, {"Content-Type": "application/json", "Content-Encoding": coding})
    assert call(one_tool(server)).value == [1]


@pytest.mark.parametrize("own_client", [False, True])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_shares_no_connection_or_lock(server, elsewhere, own_client):
    elsewhere.answer = Reply({"access_token": "a-long-token", "expires_in": 0.001})
    provider = OAuth2ClientCredentialsProvider(elsewhere.url, "id", "secret")
    limit = RateLimitMiddleware(1000)
    kit = {"client": httpx.Client()} if own_client else {"provider": provider, "middleware": [limit]}
    spec = one_tool(server, kit=kit)
    assert call(spec).ok
    child = multiprocessing.get_context("fork").Process(target=lambda: call(spec).ok or exit(1), daemon=True)
    with provider._lock.get(), limit._lock.get():
        child.start()
    child.join(60)
    assert child.exitcode == 0 and call(spec).ok
    before, in_child, after = (seen.port for seen in server.seen)
    assert before == after != in_child


def approved_write(**options):
    tools = OpenAPIToolkit.from_dict(DOCUMENT, **options).get_tools()
    executor = Executor(port := StoreApproval(pause=False))
    request = executor.run_sync(tools["write"], {"body": {}}).request
    port.store.decide(request.id, ApprovalDecision.approve(reviewer="lead"))
    return lambda **given: executor.resume_sync(tools, request.id, ToolContext(configurable=given))


@pytest.mark.parametrize("token", [lambda ctx: ctx.configurable.get("token"), lambda ctx: ctx.configurable["token"]])
def test_a_missing_credential_leaves_the_approval_usable(server, token):
    resume = approved_write(base_url=server.url, provider=BearerAuthProvider(token))
    assert "was not sent" in resume().text and server.seen == []
    assert resume(token="a-long-token").ok and resume(token="a-long-token").ok
    assert len(server.seen) == 1


def test_only_a_failure_that_sent_nothing_leaves_the_approval_usable():
    failures, tries = [httpx.ConnectError, httpx.ConnectTimeout, httpx.ReadError], []

    def answer(request):
        tries.append(request)
        raise failures[len(tries) - 1]("no")

    resume = approved_write(base_url="http://127.0.0.1:9", client=httpx.Client(transport=httpx.MockTransport(answer)))
    assert ["may have taken effect" in resume().text for _ in range(4)] == [False, False, True, True]
    assert len(tries) == 3


def test_a_refused_connection_after_a_redirect_spends_the_approval():
    tries = []

    def answer(request):
        tries.append(request)
        if len(tries) > 1:
            raise httpx.ConnectError("no")
        return httpx.Response(307, headers={"location": "/b"})

    resume = approved_write(base_url="http://127.0.0.1:9", client=httpx.Client(transport=httpx.MockTransport(answer)))
    assert not (resume().ok or resume().ok) and len(tries) == 2


@pytest.mark.parametrize(
    ("token_type", "scheme"),
    [(None, "Bearer"), ("bearer", "Bearer"), ("BearerToken", "Bearer"), ("Token", "Token"), ("DPoP", None)],
)
def test_a_token_is_sent_as_its_type(server, elsewhere, token_type, scheme):
    elsewhere.answer = Reply({"access_token": "a-long-token", "token_type": token_type})
    call(one_tool(server, kit={"provider": OAuth2ClientCredentialsProvider(elsewhere.url, "id", "secret")}))
    assert [seen.headers["authorization"] for seen in server.seen] == ([f"{scheme} a-long-token"] if scheme else [])


def test_loading_leaves_the_garbage_collector_alone():
    seen = []
    OpenAPIToolkit.from_dict(DOCUMENT, where=lambda operation: seen.append(gc.get_threshold()) or True)
    assert set(seen) == {gc.get_threshold()}

import asyncio
import gzip
import time
from email.utils import formatdate

import pytest
from support import INTEGER, Reply, call, document, one_tool, operation, param, tools_of

from toolhaft.openapi import (
    BearerAuthProvider,
    CacheMiddleware,
    RateLimitMiddleware,
    RetryMiddleware,
    exchange_of,
)

BUSY = Reply({}, 503)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that middleware asks to sleep, in place of sleeping."""
    asked, real_sleep = [], asyncio.sleep

    async def sleep(seconds):
        asked.extend([seconds] if seconds else [])
        await real_sleep(0)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return asked


def through(server, *middleware, parameters=(), provider=None, **more):
    return one_tool(server, parameters, kit={"middleware": middleware, "provider": provider}, **more)


def test_a_read_is_retried_and_retry_after_is_honoured(server, waits):
    later = formatdate(time.time() + 600, usegmt=True)
    server.answer = [None, Reply({}, 429, {"Retry-After": "7"}), Reply({}, 503, {"Retry-After": later}), Reply([1])]
    assert call(through(server, RetryMiddleware(max_delay=1000))).value == [1]
    assert waits[0] <= 0.5 and waits[1] == 7 and 500 < waits[2] <= 600


@pytest.mark.parametrize(
    ("reply", "times"), [(BUSY, 3), (Reply({}, 404), 1), (Reply({}, 429, {"Retry-After": "3600"}), 1)]
)
def test_retries_end(server, reply, times):
    server.answer = reply
    assert f"HTTP {reply.status}" in call(through(server, RetryMiddleware(2))).error.message
    assert len(server.seen) == times


@pytest.mark.parametrize(
    ("method", "options", "marks", "times"),
    [
        *((method, {}, {}, 1) for method in ("post", "put", "patch", "delete")),
        ("post", {"idempotent": ["op"]}, {}, 2),
        ("put", {"idempotent": ["PUT"]}, {}, 2),
        ("post", {}, {"x-idempotent": True}, 2),
    ],
)
def test_a_write_is_sent_once_unless_it_is_declared_idempotent(server, method, options, marks, times):
    server.answer = BUSY
    call(through(server, RetryMiddleware(1, **options), method=method, **marks))
    assert len(server.seen) == times


def test_a_write_with_an_idempotency_key_is_resent_with_that_key(server):
    server.answer = [BUSY, Reply({}), Reply({})]
    retry = RetryMiddleware(idempotency_header="Idempotency-Key")
    spec = through(server, retry, parameters=[param("idempotency-key", "header")], body=INTEGER)
    assert call(spec, {"body": 1}).ok and call(spec, {"body": 1}).ok and list(spec.schema["properties"]) == ["body"]
    first, again, other = ((each.headers["idempotency-key"], each.body) for each in server.seen)
    assert first == again != other


@pytest.mark.parametrize(
    "callers",
    [
        [{"user": "ann"}, {"user": "bob"}],
        [{"user": "ann", "tenant": "a"}, {"user": "ann", "tenant": "b"}],
        [{"configurable": {"token": "one"}}, {"configurable": {"token": "two"}}],
    ],
)
def test_two_callers_never_see_each_others_cached_reply(server, callers):
    server.answer = lambda request: Reply([len(server.seen)])
    spec = through(
        server, CacheMiddleware(), provider=BearerAuthProvider(lambda ctx: ctx.configurable.get("token", "t"))
    )
    assert [call(spec, **ctx).value for ctx in callers * 2] == [[1], [2], [1], [2]]


def test_the_cache_keeps_no_error_and_forgets_after_a_write(server):
    server.answer = [BUSY, Reply([0], 200, {"Cache-Control": "no-store"}), Reply([1]), Reply({}), Reply([2])]
    doc = document({"/a": {"get": operation("read"), "post": operation("write")}})
    tools = tools_of(server, doc, middleware=[CacheMiddleware()])
    found = [call(tools[name]).value for name in ("read", "read", "read", "read", "write", "read")]
    assert found == [None, [0], [1], [1], {}, [2]]


@pytest.mark.parametrize(
    ("control", "times"),
    [("no-cache", 2), ("private, No-Store", 2), ('no-cache="Set-Cookie"', 1), ("max-age=0, must-revalidate", 1)],
)
def test_the_ttl_replaces_a_replys_lifetime_but_not_its_ban_on_caching(server, control, times):
    server.answer = Reply([1], 200, {"Cache-Control": control})
    spec = through(server, CacheMiddleware())
    assert [call(spec).value, call(spec).value, len(server.seen)] == [[1], [1], times]


def test_a_compressed_reply_survives_the_cache(server):
    server.answer = Reply(gzip.compress(b"[1]"), 200, {"Content-Encoding": "gzip"})
    spec = through(server, CacheMiddleware())
    assert [call(spec).value, call(spec).value, len(server.seen)] == [[1], [1], 1]


def test_under_one_call_a_second_the_first_goes_at_once(server, waits):
    spec = through(server, RateLimitMiddleware(0.001, max_wait=1500))
    assert call(spec).ok and waits == []
    assert call(spec).ok and 900 < waits[0] <= 1000
    assert "rate limit" in call(spec).error.message and len(server.seen) == 2


def test_your_own_middleware_sees_the_call_but_no_credential(server):
    seen = []

    class Watch:
        async def dispatch(self, request, call_next):
            response = await call_next(request)
            exchange = exchange_of(request)
            seen.append((exchange.operation.name, exchange.ctx.user, "authorization" in response.request.headers))
            return response

    call(through(server, Watch(), provider=BearerAuthProvider("t")), user="ann")
    assert seen == [("op", "ann", False)]

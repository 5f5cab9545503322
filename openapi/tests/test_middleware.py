import asyncio
import gzip
import time
from email.utils import formatdate

import pytest
from support import INTEGER, Reply, call, document, one_tool, operation, param, tools_of

from toolhaft.openapi import (
    APIKeyQueryProvider,
    BearerAuthProvider,
    CacheMiddleware,
    PaginationMiddleware,
    RateLimitMiddleware,
    RetryMiddleware,
    exchange_of,
)

BUSY = Reply({}, 503)
ROWS = [{"id": f"r{n}"} for n in range(7)]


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


def paged(kind):
    """A server of ROWS, three at a time, and the parameter that its document declares."""

    def answer(request):
        value = request.query.get(kind.split()[0])
        start = 0 if value is None else int(value[1:]) + 1 if kind == "starting_after" else int(value)
        start = (int(value or 1) - 1) * 3 if kind.startswith("page") else start
        rows, more = ROWS[start : start + 3], start + 3 < len(ROWS)
        following = f"{request.target.partition('&link')[0]}&link={start + 3}" if more else None
        return {
            "link": Reply(rows, 200, {"Link": f'<{following}>; rel="next"'} if more else {}),
            "link in body": Reply({"results": rows, "next": following}),
            "cursor": Reply({"data": rows, "errors": [], "meta": {"next_cursor": str(start + 3) if more else ""}}),
            "starting_after": Reply({"data": rows, "has_more": more}),
            "page": Reply(rows),
            "page with total": Reply({"rows": rows, "total_pages": 3}),
            "offset": Reply({"items": rows, "total": 7}),
        }[kind]

    return answer


KINDS = ["link", "link in body", "cursor", "starting_after", "page", "page with total", "offset"]


def listing(server, kind, **limits):
    server.answer = paged(kind)
    parameters = [param("q"), param(kind.split()[0])]
    spec = through(
        server, PaginationMiddleware(**limits), parameters=parameters, provider=APIKeyQueryProvider("long-secret")
    )
    return call(spec, {"q": "x"}).value


def rows_in(value):
    return (
        value if isinstance(value, list) else next(each for each in value.values() if each and isinstance(each, list))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_pages_are_joined(server, kind):
    value = listing(server, kind)
    assert rows_in(value) == ROWS and "pagination" not in value
    assert [sorted(each for each in seen.pairs if each[0] in ("q", "api_key")) for seen in server.seen] == [
        [("api_key", "long-secret"), ("q", "x")]
    ] * 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("limits", "count"), [({"max_pages": 2}, 6), ({"max_items": 4}, 4)])
def test_a_list_that_is_cut_short_says_so_first(server, kind, limits, count):
    value = listing(server, kind, **limits)
    assert rows_in(value) == ROWS[:count] and len(server.seen) == 2
    assert next(iter(value.values()))["truncated"] and "long-secret" not in str(value)


def test_pagination_stops_at_another_origin_and_at_a_failed_page(server, elsewhere):
    spec = through(server, PaginationMiddleware())
    server.answer = [Reply([1], 200, {"Link": f'<{link}>; rel="next"'}) for link in (elsewhere.url, "/2")] + [BUSY]
    assert "another origin" in call(spec).value["pagination"]["reason"] and elsewhere.seen == []
    value = call(spec).value
    assert value["items"] == [1] and "HTTP 503" in value["pagination"]["reason"]


def test_a_reply_that_is_no_page_is_left_alone(server):
    server.answer = Reply({"name": "rex", "tags": ["a"]})
    assert call(through(server, PaginationMiddleware())).value == {"name": "rex", "tags": ["a"]}
    assert len(server.seen) == 1

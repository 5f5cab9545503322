import asyncio
import threading
from typing import Annotated

import pytest
from pydantic import SecretStr

from toolhaft import Batch, Cache, Depends, Executor, Hidden, Retry, ToolContext, ToolError, tool

AT_ONCE = Retry(attempts=3, delay=0)


def flaky(ran, failures, **options):
    def fetch(items: list[int]) -> str:
        ran.append(list(items))
        items.clear()
        if len(ran) <= failures:
            raise ConnectionError
        return "fetched"

    return tool(fetch, **options)


@pytest.mark.parametrize(
    ("options", "attempts"),
    [
        ({"retry": AT_ONCE}, 3),
        ({"retry": Retry(delay=0, on=KeyError)}, 1),
        ({"retry": AT_ONCE, "confirm": True}, 1),
        ({"retry": AT_ONCE, "confirm": True, "idempotent": True}, 3),
    ],
)
async def test_retry_is_safe_by_default(run, ran, reviewer, options, attempts):
    result = await run(Executor(reviewer), flaky(ran, 2, **options), {"items": [1]})
    assert ran == [[1]] * attempts and result.ok == (attempts == 3)
    assert len(reviewer.asked) == ("confirm" in options)


@pytest.mark.parametrize(("idempotent", "attempts"), [(False, 1), (True, 3)])
async def test_a_timeout_is_retried_only_if_idempotent(idempotent, attempts):
    keys = []

    @tool(timeout=0.01, retry=AT_ONCE, idempotent=idempotent)
    async def slow(ctx: ToolContext):
        keys.append(ctx.idempotency_key)
        await asyncio.Event().wait()

    assert (await Executor().run(slow)).error.kind == "timeout"
    assert len(keys) == attempts and len(set(keys)) == 1


def test_backoff_grows_to_its_cap():
    policy = Retry(delay=1, factor=2, max_delay=5)
    assert all(cap * 0.75 <= policy.wait(attempt) <= cap for attempt, cap in ((1, 1), (2, 2), (3, 4), (5000, 5)))


async def test_a_fallback_follows_only_a_tool_error_and_passes_its_own_gate(run, ran):
    @tool
    async def spare(items: list[int]) -> str:
        return f"spare {items}"

    executor = Executor(after=[lambda text: text + "!"])
    assert (await run(executor, flaky(ran, 9, fallback=spare), {"items": [1]})).text == "spare [1]!"
    for options, kind in (
        ({"fallback": spare, "confirm": True}, "denied"),
        ({"fallback": spare, "guards": [lambda args: False]}, "blocked"),
        ({"fallback": spare.spec.replace(confirm=True)}, "denied"),
    ):
        assert (await run(executor, flaky(ran, 9, **options), {"items": [1]})).error.kind == kind


async def test_a_cache_holds_no_error_and_gives_copies(run, ran):
    @tool(cache=Cache(max_entries=1))
    def rows(page: int) -> list:
        ran.append(page)
        if len(ran) == 1:
            raise ToolError("not yet")
        return [page]

    executor = Executor()
    assert not (await run(executor, rows, {"page": 1})).ok
    (await run(executor, rows, {"page": 1})).value.clear()
    assert [(await run(executor, rows, {"page": page})).value for page in (1, 2, 1)] == [[1], [2], [1]]
    assert ran == [1, 1, 2, 1]


CALLERS = [
    ToolContext(tenant=tenant, user=user, configurable={"key": SecretStr(key)})
    for tenant, user, key in ("aaa", "baa", "aba", "aab")
]


async def test_a_cache_keeps_tenants_users_and_hidden_arguments_apart(ran):
    @tool(cache=True)
    def count(key: Annotated[SecretStr, Hidden()]) -> int:
        ran.append(key)
        return len(ran)

    executor = Executor()
    assert [(await executor.run(count, {}, ctx)).value for ctx in CALLERS * 2] == [1, 2, 3, 4] * 2


def batched(run_many, idempotent=False, **options):
    @tool(batch=Batch(run_many, **options), idempotent=idempotent)
    def square(n: int, key: Annotated[SecretStr, Hidden()]) -> int: ...

    return square


async def test_batches_are_bounded_and_keep_callers_apart(ran):
    def squares(items):
        ran.append(len(items))
        return [item["n"] ** 2 for item in items]

    executor, square = Executor(), batched(squares, max_size=2)
    results = await asyncio.gather(*(executor.run(square, {"n": n}, ctx) for ctx in CALLERS for n in range(3)))
    assert [result.value for result in results] == [0, 1, 4] * 4
    assert sorted(ran) == [1] * 4 + [2] * 4


@pytest.mark.parametrize(
    "invert",
    [lambda items: [1 / item["n"] for item in items], lambda items: [item["n"] or KeyError() for item in items]],
)
async def test_one_bad_item_fails_only_its_own_call(invert):
    executor, spec = Executor(), batched(invert, idempotent=True)
    results = await asyncio.gather(*(executor.run(spec, {"n": n}, CALLERS[0]) for n in (1, 0, 1)))
    assert [result.ok for result in results] == [True, False, True]


async def test_a_batch_that_fails_partway_repeats_no_item(ran):
    def send(items):
        for item in items:
            ran.append(1 // item["n"])
        return items

    executor, spec = Executor(), batched(send).spec.replace(retry=AT_ONCE)
    results = await asyncio.gather(*(executor.run(spec, {"n": n}, CALLERS[0]) for n in (1, 0, 1)))
    assert ran == [1] and all("may have taken effect" in result.error.message for result in results)


async def test_a_cache_tells_the_orders_of_a_mapping_apart_but_not_of_arguments(run, ran):
    @tool(cache=True)
    def sort(by: dict[str, str], page: int) -> str:
        ran.append(page)
        return "".join(by)

    executor, ab, ba = Executor(), dict.fromkeys("ab", "up"), dict.fromkeys("ba", "up")
    calls = [{"by": ab, "page": 1}, {"by": ba, "page": 1}, {"page": 1, "by": ab}]
    assert [(await run(executor, sort, each)).text for each in calls] == ["ab", "ba", "ab"] and len(ran) == 2


async def test_cancelling_the_first_call_spares_its_batch():
    executor, spec = Executor(), batched(lambda items: [item["n"] for item in items])
    first, second = (asyncio.create_task(executor.run(spec, {"n": n}, CALLERS[0])) for n in (1, 2))
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).value == 2


@pytest.mark.parametrize("use_async_factory", [False, True])
async def test_dependencies_open_after_approval_and_close_after_the_call(run, reviewer, use_async_factory):
    log, threads = [], set()

    def connection(ctx: ToolContext):
        threads.add(threading.get_ident())
        log.append(f"open {ctx.tenant} after {len(reviewer.asked)}")
        try:
            yield "connection"
            log.append("commit")
        except ToolError:
            log.append("rollback")
        threads.add(threading.get_ident())

    async def async_session(db: Annotated[str, Depends(connection)]):
        yield db

    def sync_session(db: str = Depends(connection)):
        return db

    @tool(confirm=True)
    def write(
        fail: bool,
        db: Annotated[str, Depends(connection)],
        session: Annotated[str, Depends(async_session if use_async_factory else sync_session)],
    ) -> str:
        threads.add(threading.get_ident())
        if fail:
            raise ToolError("no")
        return db + session

    assert (await run(Executor(), write, {"fail": False})).error.kind == "denied" and not log
    assert (await run(Executor(reviewer), write, {"fail": False}, ToolContext(tenant="t"))).text == "connection" * 2
    assert len(threads) == 1
    assert (await run(Executor(reviewer), write, {"fail": True}, ToolContext(tenant="t"))).error.message == "no"
    assert log == ["open t after 1", "commit", "open t after 2", "rollback"]


async def test_a_dependency_outlives_the_timeout_of_a_sync_tool():
    release, closed = threading.Event(), asyncio.Event()

    async def resource():
        yield
        closed.set()

    @tool(timeout=0.01)
    def stuck(held: Annotated[None, Depends(resource)]):
        release.wait(60)

    assert (await Executor().run(stuck)).error.kind == "timeout"
    await asyncio.sleep(0.01)
    assert not closed.is_set()
    release.set()
    await closed.wait()


async def test_a_dependency_can_be_overridden(run):
    async def stand_in():
        return "test"

    @tool
    def which(db: Annotated[str, Depends(dict)]) -> str:
        return db

    assert (await run(Executor(dependency_overrides={dict: stand_in}), which)).text == "test"


async def test_nested_calls_stop_at_the_recursion_limit(run):
    @tool
    async def dig(ctx: ToolContext) -> int:
        deeper = await ctx.call(dig)
        return deeper.value + 1 if deeper.ok else 0

    assert (await run(Executor(), dig, {}, ToolContext(recursion_limit=3))).value == 3
    assert (await run(Executor(), dig)).value == 25


async def test_a_retried_tool_does_not_repeat_its_approved_nested_call(run, refund, ran, reviewer):
    attempts = []

    @tool(retry=AT_ONCE)
    def close_case(ctx: ToolContext) -> str:
        attempts.append(ctx.call_sync(refund, {"amount": 200}))
        if len(attempts) == 1:
            raise ConnectionError
        return attempts[-1].value

    assert (await run(Executor(reviewer), close_case)).text == "refunded 200"
    assert ran == [200] and len(reviewer.asked) == 1

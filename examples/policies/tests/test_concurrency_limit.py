import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
from example_policies import CircuitBreaker, ConcurrencyLimit
from probes import PATIENCE, Crowd

from toolhaft import Executor, ToolContext, tool


@tool
def ping() -> str:
    """Answer."""
    return "pong"


class Holder:
    """A call that keeps its place until the block ends."""

    def __init__(self, executor):
        self.executor, self.began, self.may_end = executor, asyncio.Event(), asyncio.Event()

    async def __aenter__(self):
        @tool
        async def hold() -> None:
            """Wait."""
            self.began.set()
            await self.may_end.wait()

        self.task = asyncio.create_task(self.executor.run(hold, {}))
        await self.began.wait()
        return self.task

    async def __aexit__(self, *raised):
        self.may_end.set()
        await asyncio.wait([self.task])


@pytest.mark.parametrize("policy", [ConcurrencyLimit, CircuitBreaker])
def test_each_policy_is_under_25_lines(policy):
    assert len(inspect.getsourcelines(policy)[0]) < 25


def test_threads_and_event_loops_share_one_limit():
    crowd, executor = Crowd(together=2), Executor(policies=[ConcurrencyLimit(2)])

    async def three_at_once():
        return await asyncio.gather(*(executor.run(crowd.work, {"number": n}) for n in range(3)))

    with ThreadPoolExecutor(6) as pool:
        loops = [pool.submit(asyncio.run, three_at_once()) for _ in range(2)]
        blocking = [pool.submit(executor.run_sync, crowd.work, {"number": n}) for n in range(4)]
    results = [each.result() for each in blocking] + [result for each in loops for result in each.result()]
    assert [result.ok for result in results] == [True] * 10
    assert crowd.most == 2


@pytest.mark.parametrize("blocking", [False, True])
def test_a_nested_call_runs_in_its_callers_place(blocking):
    @tool
    def inner(ctx: ToolContext) -> str:
        """Call from a thread."""
        return ctx.call_sync(ping, {}).text

    @tool(timeout=PATIENCE)
    async def outer(ctx: ToolContext) -> str:
        """Call from a loop."""
        return (await ctx.call(inner, {})).text

    executor = Executor(policies=[ConcurrencyLimit(1, max_wait=0)])
    result = executor.run_sync(outer, {}) if blocking else asyncio.run(executor.run(outer, {}))
    assert result.text == "pong"


def test_a_task_that_outlives_its_tool_needs_a_place_of_its_own():
    executor = Executor(policies=[ConcurrencyLimit(1, max_wait=0)])

    async def main():
        go, left_behind = asyncio.Event(), []

        async def later():
            await go.wait()
            return await executor.run(ping, {})

        @tool
        async def spawn() -> None:
            """Leave a task running."""
            left_behind.append(asyncio.create_task(later()))

        await executor.run(spawn, {})
        async with Holder(executor):
            go.set()
            return await left_behind[0]

    assert asyncio.run(main()).error.kind == "limit"


def test_a_blocking_call_on_the_holders_own_loop_is_refused_and_does_not_hang():
    executor = Executor(policies=[ConcurrencyLimit(1, max_wait=0.01)])

    async def main():
        async with Holder(executor):
            return executor.run_sync(ping, {})

    result = asyncio.run(main())
    assert (result.error.kind, result.rule) == ("limit", "ConcurrencyLimit")
    assert executor.run_sync(ping, {}).ok


def test_cancelled_calls_give_up_their_places():
    executor = Executor(policies=[ConcurrencyLimit(1, max_wait=PATIENCE)])

    async def main():
        async with Holder(executor) as running:
            waiting, last = (asyncio.create_task(executor.run(ping, {})) for _ in range(2))
            await asyncio.sleep(0)
            assert not waiting.done()
            waiting.cancel()
            running.cancel()
            return await last

    assert asyncio.run(main()).text == "pong"

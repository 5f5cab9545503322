import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from toolhaft import use_context
from toolhaft.errors import Blocked
from toolhaft.tools import context_of_thread


def seen_by_a_worker():
    with ThreadPoolExecutor(1) as pool:
        seen = pool.submit(context_of_thread, threading.get_ident())
    return "unknown" if isinstance(seen.exception(), Blocked) else seen.result().tenant


async def seen_from_a_task():
    return seen_by_a_worker()


def test_the_innermost_open_block_counts():
    with use_context(tenant="outer"):
        with use_context(tenant="inner"):
            assert seen_by_a_worker() == "inner"
        assert asyncio.run(seen_from_a_task()) == "outer"
    assert seen_by_a_worker() is None


def test_tasks_that_share_a_thread_keep_their_own():
    async def serve(tenant):
        with use_context(tenant=tenant):
            await asyncio.sleep(0)
            return seen_by_a_worker()

    async def main():
        return await asyncio.gather(serve("a"), serve("b"))

    assert asyncio.run(main()) == ["a", "b"]


def test_a_context_that_may_be_inherited_is_not_guessed():
    async def main():
        with use_context(tenant="inner"):
            return await asyncio.gather(seen_from_a_task(), asyncio.to_thread(seen_by_a_worker))

    with use_context(tenant="outer"):
        assert asyncio.run(main()) == ["unknown", "unknown"]

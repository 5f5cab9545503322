import asyncio
import os
import sys
import threading
from contextlib import ExitStack
from contextvars import Context, copy_context

import pytest

from toolhaft import current_context, use_context
from toolhaft.tools import ambient, context_may_be_stale, context_of_thread


def open_elsewhere(stack, **fields):
    """Opens a block as an unrelated task would, until `stack` closes."""
    elsewhere, block = Context(), use_context(**fields)
    elsewhere.run(block.__enter__)
    stack.callback(elsewhere.run, block.__exit__, None, None, None)


@pytest.mark.parametrize(
    ("inner", "stale"), [({"tenant": "b"}, True), ({"user": "u"}, True), ({"tenant": "a"}, False), ({}, False)]
)
def test_a_task_is_stale_while_a_block_within_its_own_names_another(inner, stale):
    with use_context(tenant="a"):
        task = copy_context()
        with use_context(tags=["between"]), use_context(**inner):
            assert (task.run(context_may_be_stale), context_may_be_stale()) == (stale, False)
        assert not task.run(context_may_be_stale)


def test_a_block_beside_its_own_counts_only_for_a_shared_task():
    with ExitStack() as stack, use_context(tenant="a"):
        assert not context_may_be_stale(shared=True)
        open_elsewhere(stack, tenant="b")
        assert (context_may_be_stale(), context_may_be_stale(shared=True)) == (False, True)


def test_a_task_with_no_open_block_is_stale_beside_any_other_owner():
    with use_context(tenant="a"):
        outlived = copy_context()
    with use_context(tenant="a"):
        assert (outlived.run(context_may_be_stale), Context().run(context_may_be_stale)) == (False, True)
    with use_context(tenant="b"):
        assert outlived.run(context_may_be_stale)
    assert not Context().run(context_may_be_stale)


def test_a_worker_takes_nothing_from_the_block_that_it_started_in():
    with use_context(tenant="a", user="u", configurable={"key": "a's"}):
        starter = copy_context()
        with use_context(tenant="b", inherit=False):
            assert (current_context().user, current_context().configurable) == (None, {})
            assert not starter.run(context_may_be_stale)
        assert current_context().tenant == "a"


def test_the_work_does_not_grow_with_the_open_blocks():
    def lines_run():
        lines = []

        def trace(frame, event, arg):
            lines.append(event)
            return trace

        with use_context(tenant="own"):
            earlier = sys.gettrace()
            sys.settrace(trace)
            try:
                with use_context(user="u"):
                    context_may_be_stale()
                    context_of_thread(threading.get_ident())
            finally:
                sys.settrace(earlier)
        return len(lines)

    with ExitStack() as stack:
        open_elsewhere(stack, tenant="first")
        beside_one = lines_run()
        for tenant in range(200):
            open_elsewhere(stack, tenant=str(tenant))
        assert lines_run() == beside_one


def test_nothing_is_kept_of_blocks_that_have_ended():
    async def serve(tenant):
        with use_context(tenant=tenant), use_context(user="u"):
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*map(serve, "aab"))

    asyncio.run(main())
    assert (ambient._by_opener, ambient._by_owner) == ({}, {})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_keeps_only_the_blocks_around_the_fork():
    def in_child():
        seen = []
        worker = threading.Thread(target=lambda: seen.append(context_of_thread(forker).tenant))
        worker.start()
        worker.join(30)
        return (seen, context_may_be_stale(shared=True)) == (["own"], False)

    forker = threading.get_ident()
    with ExitStack() as stack, use_context(tenant="own"):
        open_elsewhere(stack, tenant="parent's")
        if not (child := os.fork()):
            try:
                os._exit(0 if in_child() else 1)
            finally:
                os._exit(2)
        assert context_may_be_stale(shared=True)
    assert os.waitpid(child, 0)[1] == 0

"""`use_context`: the context that the host sets around a framework's run."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from toolhaft.errors import Blocked
from toolhaft.tools.context import NO_CONTEXT, ToolContext


class _Block:
    """One open `use_context` block, filed by who opened it and by its owner: the tenant and user that it names."""

    def __init__(self, ctx: ToolContext, around: tuple[_Block, ...]) -> None:
        self.ctx, self.task, self.carried, self.is_open = ctx, _running_task(), ExitStack(), True
        self.inner_by_owner: dict[object, dict[_Block, None]] = {}
        thread, owner = threading.get_ident(), (ctx.tenant, ctx.user)
        self._places = [(_by_opener, opener) for opener in ([self.task, (thread, "tasks")] if self.task else [thread])]
        if owner != (None, None):
            self._places += [(_by_owner, owner), *((outer.inner_by_owner, owner) for outer in around)]
        with _lock:
            for index, key in self._places:
                index.setdefault(key, {})[self] = None

    def close(self) -> None:
        with _lock:
            self.is_open = False
            while self._places:
                index, key = self._places.pop()
                del index[key][self]
                if not index[key]:
                    del index[key]


ambient: ContextVar[ToolContext] = ContextVar("toolhaft_context", default=NO_CONTEXT)
_blocks_around: ContextVar[tuple[_Block, ...]] = ContextVar("toolhaft_blocks", default=())
_carriers: list[Callable[[ToolContext], AbstractContextManager[object]]] = []
_by_opener: dict[object, dict[_Block, None]] = {}
_by_owner: dict[object, dict[_Block, None]] = {}
_lock = threading.RLock()


def _close_parents_blocks() -> None:
    """A forked child has one thread, so only the blocks around the fork will ever end there."""
    _lock.release()
    for block in {block for blocks in _by_opener.values() for block in blocks}.difference(_blocks_around.get()):
        block.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_close_parents_blocks)


def register_carrier(carrier: Callable[[ToolContext], AbstractContextManager[object]]) -> Callable[[], bool]:
    """Have `use_context` also enter `carrier(ctx)`, for a framework whose threads inherit only its own settings.

    The blocks around this call enter it now, so it may be left in another thread or task. Blocks that are open
    elsewhere cannot. The function returned says whether a call with nothing carried may belong to one of those.
    """
    with _lock:
        _carriers.append(carrier)
        earlier = [block for blocks in _by_owner.values() for block in blocks]
    for block in _blocks_around.get():
        block.carried.enter_context(carrier(block.ctx))
    return lambda: ambient.get() is NO_CONTEXT and any(block.is_open for block in earlier)


def context_may_be_stale(*, shared: bool = False) -> bool:
    """Whether a task that a framework started earlier may now be working for another tenant or user than its own.

    That is so while a block for another is open within the task's own block. If that has ended, or the task has
    none, or it is `shared` between callers, a block for another counts wherever it is open.
    """
    own, around = ambient.get(), _blocks_around.get()
    owners = around[-1].inner_by_owner if around and around[-1].is_open and not shared else _by_owner
    with _lock:
        return len(owners) > ((own.tenant, own.user) in owners)


def current_context() -> ToolContext:
    """A copy of what the surrounding `use_context` blocks have set."""
    return ambient.get().over(NO_CONTEXT)


def context_of_thread(ident: int | None) -> ToolContext:
    """What `use_context` has set in a thread that is waiting for this one, where a framework hands nothing over.

    Raises:
        Blocked: A block is open elsewhere, which the thread or its task may or may not have inherited.
    """
    with _lock:
        if not _by_opener:
            return ToolContext()
        of_tasks = _by_opener.get((ident, "tasks"))
        if blocks := _by_opener.get(_running_task(next(reversed(of_tasks)).task.get_loop()) if of_tasks else ident):
            return next(reversed(blocks)).ctx
    logging.getLogger("toolhaft").error(
        "The framework runs tools in a thread of its own, where the tenant and user cannot be told. Open use_context "
        "in the thread and task that call the agent, or export with executor=executor.bind(tenant=..., user=...)."
    )
    raise Blocked("The host could not tell whose call this is, so it was not run.")


def _running_task(loop: Any = None) -> Any:
    if asyncio := sys.modules.get("asyncio"):  # slow to import, and without it there is no task
        with suppress(RuntimeError, AttributeError):  # no loop runs, or another thread is still importing it
            return asyncio.current_task(loop)
    return None


@contextmanager
def use_context(ctx: ToolContext | None = None, /, *, inherit: bool = True, **fields: Any) -> Iterator[ToolContext]:
    """Give these `ToolContext` fields to every call made inside the block, by any framework.

    With `inherit=False` the blocks around it give nothing, as a worker needs that serves one caller after another.
    """
    merged = ToolContext(**fields).over((ctx or NO_CONTEXT).over(ambient.get() if inherit else NO_CONTEXT))
    around = tuple(outer for outer in _blocks_around.get() if outer.is_open and inherit)
    block = _Block(merged, around)
    token, blocks_token = ambient.set(merged), _blocks_around.set((*around, block))
    try:
        with block.carried:
            for carrier in _carriers:
                block.carried.enter_context(carrier(merged))
            yield merged
    finally:
        block.close()
        _blocks_around.reset(blocks_token)
        ambient.reset(token)

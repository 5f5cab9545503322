"""`use_context`: the context that the host sets around a framework's run."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from toolhaft.errors import Blocked
from toolhaft.tools.context import NO_CONTEXT, ToolContext

ambient: ContextVar[ToolContext] = ContextVar("toolhaft_context", default=NO_CONTEXT)
_carriers: list[Callable[[ToolContext], AbstractContextManager[object]]] = []


@dataclass(slots=True, eq=False)
class _Block:
    """One `use_context` block: `ctx` is its fields over `base`."""

    ctx: ToolContext
    base: ToolContext
    outer: _Block | None
    thread: int
    task: Any
    carried: ExitStack

    def outwards(self) -> list[_Block]:
        return [self, *(self.outer.outwards() if self.outer else ())]

    def is_for_another_than(self, ctx: ToolContext) -> bool:
        return (self.ctx.tenant, self.ctx.user) not in ((None, None), (ctx.tenant, ctx.user))


_innermost: ContextVar[_Block | None] = ContextVar("toolhaft_block", default=None)
_open_blocks: dict[_Block, None] = {}
"""Of every thread and task, oldest first."""


def register_carrier(carrier: Callable[[ToolContext], AbstractContextManager[object]]) -> Callable[[], bool]:
    """Have `use_context` also enter `carrier(ctx)`, for a framework whose threads inherit only its own settings.

    The blocks around this call enter it now, so it may be left in another thread or task. Blocks that are open
    elsewhere cannot. The function returned says whether a call with nothing carried may belong to one of those.
    """
    _carriers.append(carrier)
    earlier = [block for block in _open_blocks.copy() if block.is_for_another_than(NO_CONTEXT)]
    for block in reversed(inner.outwards() if (inner := _innermost.get()) else []):
        block.carried.enter_context(carrier(block.ctx))
    return lambda: ambient.get() is NO_CONTEXT and any(block in _open_blocks for block in earlier)


def context_may_be_stale() -> bool:
    """Whether a task that a framework started earlier may now be working for another tenant or user than its own.

    That is so while a block for another is open within the task's own block, or anywhere if it has none still open.
    """
    own, block = ambient.get(), _innermost.get()
    adrift = own is NO_CONTEXT or (block is not None and block.ctx is own and block not in _open_blocks)
    return any(
        other.is_for_another_than(own) and (adrift or any(each.base is own for each in other.outwards()))
        for other in _open_blocks.copy()
    )


def current_context() -> ToolContext:
    """A copy of what the surrounding `use_context` blocks have set."""
    return ambient.get().over(NO_CONTEXT)


def context_of_thread(ident: int | None) -> ToolContext:
    """What `use_context` has set in a thread that is waiting for this one, where a framework hands nothing over.

    Raises:
        Blocked: A block is open elsewhere, which the thread or its task may or may not have inherited.
    """
    if not (blocks := _open_blocks.copy()):
        return ToolContext()
    here = [(block.task, block.ctx) for block in blocks if block.thread == ident]
    for task, ctx in here[::-1]:
        if _running_task(task.get_loop()) is task if task else all(other is None for other, _ in here):
            return ctx
    logging.getLogger("toolhaft").error(
        "The framework runs tools in a thread of its own, where the tenant and user cannot be told. "
        "Open use_context in the thread and task that call the agent."
    )
    raise Blocked("The host could not tell whose call this is, so it was not run.")


def _running_task(loop: Any = None) -> Any:
    if asyncio := sys.modules.get("asyncio"):  # slow to import, and without it there is no task
        with suppress(RuntimeError, AttributeError):  # no loop runs, or another thread is still importing it
            return asyncio.current_task(loop)
    return None


@contextmanager
def use_context(ctx: ToolContext | None = None, /, **fields: Any) -> Iterator[ToolContext]:
    """Give these `ToolContext` fields to every call made inside the block, by any framework."""
    merged = ToolContext(**fields).over((ctx or NO_CONTEXT).over(ambient.get()))
    block = _Block(merged, ambient.get(), _innermost.get(), threading.get_ident(), _running_task(), ExitStack())
    token, block_token = ambient.set(merged), _innermost.set(block)
    _open_blocks[block] = None
    try:
        with block.carried:
            for carrier in _carriers:
                block.carried.enter_context(carrier(merged))
            yield merged
    finally:
        del _open_blocks[block]
        _innermost.reset(block_token)
        ambient.reset(token)

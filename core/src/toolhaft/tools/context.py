"""What a tool knows about the call that it serves."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from toolhaft.errors import Blocked, ToolUsageError

if TYPE_CHECKING:
    from toolhaft.execution import Journal
    from toolhaft.tools.results import ToolResult
    from toolhaft.tools.spec import ToolLike

Place: TypeAlias = tuple[str | int, int]
"""Where a call stands in its conversation: something that names the model's message, and the index in it."""


class Progress(NamedTuple):
    """How far a running tool has come."""

    message: str
    completed: float | None = None
    total: float | None = None


class Caller(Protocol):
    """Whatever is running the code that holds a context: the executor, or a flow."""

    @property
    def name(self) -> str: ...

    @property
    def idempotency_key(self) -> str: ...

    async def call(self, spec: ToolLike, arguments: Any) -> ToolResult: ...

    def call_sync(self, spec: ToolLike, arguments: Any) -> ToolResult: ...

    def progress(self, progress: Progress) -> None: ...


@dataclass(slots=True, kw_only=True)
class ToolContext:
    """Who is calling, in which run, with which settings. The model can neither see nor set it."""

    run_id: str | None = None
    call_id: str | None = None
    thread_id: str | None = None
    place: Place | None = None
    tenant: str | None = None
    user: str | None = None
    run_name: str | None = None
    recursion_limit: int | None = None
    """How deep `call` may nest; 25 if not set."""
    tags: Sequence[str] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    # These may hold credentials, so they stay out of the repr, of events and of the store.
    configurable: Mapping[str, Any] = field(default_factory=dict, repr=False)
    state: Any = field(default=None, repr=False)
    extras: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The framework's own objects, under the target's name."""
    on_progress: Callable[[Progress], object] | None = field(default=None, repr=False)
    journal: Journal | None = field(default=None, repr=False)
    caller: Caller | None = field(default=None, repr=False, compare=False)

    def replace(self, **changes: Any) -> ToolContext:
        """A copy with some fields changed."""
        return replace(self, **changes)

    def over(self, base: ToolContext) -> ToolContext:
        """A copy that takes from `base` whatever this context leaves unset."""
        return ToolContext(
            run_id=self.run_id or base.run_id,
            call_id=self.call_id or base.call_id,
            thread_id=self.thread_id or base.thread_id,
            place=self.place or base.place,
            tenant=base.tenant if self.tenant is None else self.tenant,
            user=base.user if self.user is None else self.user,
            run_name=self.run_name or base.run_name,
            recursion_limit=base.recursion_limit if self.recursion_limit is None else self.recursion_limit,
            tags=tuple(dict.fromkeys((*base.tags, *self.tags))) if base.tags else self.tags,
            metadata={**base.metadata, **self.metadata},
            configurable={**base.configurable, **self.configurable},
            state=base.state if self.state is None else self.state,
            extras={**base.extras, **self.extras},
            on_progress=self.on_progress or base.on_progress,
            journal=self.journal or base.journal,
        )

    @property
    def tool_name(self) -> str:
        """The name of the tool that is being called."""
        return self._running("tool_name").name

    @property
    def idempotency_key(self) -> str:
        """A key for this call that stays the same across retries and resumes."""
        return self._running("idempotency_key").idempotency_key

    async def call(self, spec: ToolLike, arguments: Any = None) -> ToolResult:
        """Run another tool. It is validated, guarded and approved on its own."""
        return await self._running("call").call(spec, arguments)

    def call_sync(self, spec: ToolLike, arguments: Any = None) -> ToolResult:
        """`call`, for a sync tool."""
        return self._running("call_sync").call_sync(spec, arguments)

    def progress(self, message: str, completed: float | None = None, total: float | None = None) -> None:
        """Report progress to listeners, and through the framework where it can stream."""
        if self.caller:
            self.caller.progress(Progress(message, completed, total))

    def _running(self, member: str) -> Caller:
        if self.caller is None:
            raise ToolUsageError(f"ctx.{member} needs the context that the executor gives to a running tool")
        return self.caller


NO_CONTEXT = ToolContext()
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

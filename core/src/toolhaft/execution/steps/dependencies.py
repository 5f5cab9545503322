"""Opens a tool's dependencies, runs it, and closes them."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeAlias

from toolhaft.concurrency import detach, fulfil, settle
from toolhaft.execution.validation import ValidCall
from toolhaft.tools import Depends

Enter: TypeAlias = Callable[[Mapping[str, Any]], Any]
RunSync: TypeAlias = Callable[[Callable[[], Any]], Awaitable[Any]]


def needs_loop(call: ValidCall) -> bool:
    spec = call.spec
    return spec.needs_loop or bool(call.invocation.executor.overrides and spec.parameters.injected.dependencies)


async def with_dependencies(call: ValidCall, enter: Enter) -> Any:
    """All the sync parts of one call run on one thread, as a database connection may demand."""
    if call.spec.inline or not needs_loop(call):
        return await _Scope(call, _right_here).run(enter)
    jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()

    def on_own_thread(function: Callable[[], Any]) -> Awaitable[Any]:
        jobs.put(partial(fulfil, future := Future[Any](), function))
        return asyncio.wrap_future(future)

    def serve() -> None:
        while job := jobs.get():
            job()

    detach(serve)
    try:
        return await _Scope(call, on_own_thread).run(enter)
    finally:
        jobs.put(None)


async def _right_here(function: Callable[[], Any]) -> Any:
    return function()


class _Scope:
    """The dependencies of one attempt. Each factory is called once, however many need it."""

    def __init__(self, call: ValidCall, run_sync: RunSync) -> None:
        self._call = call
        self._run_sync = run_sync
        self._stack = AsyncExitStack()
        self._opened: dict[Callable[..., Any], Any] = {}

    async def run(self, enter: Enter) -> Any:
        async with self._stack:
            try:
                opened = await self._open_all(self._call.spec.parameters.injected.dependencies)
                run = _right_here if self._call.spec.is_async else self._run_sync
                return await settle(await run(partial(enter, opened)))
            except BaseException as error:
                failure = error
                raise
        raise failure  # a dependency swallowed it, but the tool still has no value

    async def _open_all(self, dependencies: Mapping[str, Depends]) -> dict[str, Any]:
        for each in dependencies.values():
            if each.factory not in self._opened:
                self._opened[each.factory] = await self._open(
                    self._call.invocation.executor.overrides.get(each.factory, each)
                )
        return {name: self._opened[each.factory] for name, each in dependencies.items()}

    async def _open(self, dependency: Depends) -> Any:
        keywords = await self._open_all(dependency.injected.dependencies)
        create = partial(dependency.factory, **keywords, **dict.fromkeys(dependency.injected.context, self._call.ctx))
        if not dependency.is_generator:
            return await settle(create() if dependency.is_async else await self._run_sync(create))
        made = create()
        if dependency.is_async:
            return await self._stack.enter_async_context(
                asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made
            )
        manager = contextmanager(lambda: made)() if inspect.isgenerator(made) else made
        value = await self._run_sync(manager.__enter__)
        self._stack.push_async_exit(lambda *raised: self._run_sync(partial(manager.__exit__, *raised)))
        return value

"""Opens a tool's dependencies, runs it, and closes them."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, TypeAlias

from toolhaft.concurrency import BLOCKING, Driver, drive, without_stop_iteration
from toolhaft.execution.call import Call
from toolhaft.tools import Depends

Prepare: TypeAlias = Callable[[Mapping[str, Any]], Callable[[], Any]]
RunSync: TypeAlias = Callable[[Callable[[], Any]], Awaitable[Any]]


def needs_loop(call: Call) -> bool:
    return call.spec.needs_loop or bool(call.executor.overrides and call.spec.wiring.injected.dependencies)


async def with_dependencies(call: Call, prepare: Prepare) -> Any:
    """All the sync parts of one call run on one thread, as a database connection may demand."""
    spec = call.spec
    if not needs_loop(call):
        driver = BLOCKING if spec.inline else call.driver
        return await driver.offload(lambda: drive(_Scope(call, BLOCKING.offload, BLOCKING).run(prepare)))
    if spec.inline:
        return await _Scope(call, BLOCKING.offload, call.driver).run(prepare)
    if spec.is_async:
        return await _on_own_thread(call, prepare)
    # A sync tool cannot be cancelled, so its dependencies must stay open until it returns.
    return await asyncio.shield(_on_own_thread(call, prepare))


async def _on_own_thread(call: Call, prepare: Prepare) -> Any:
    loop, context, thread = asyncio.get_running_loop(), copy_context(), ThreadPoolExecutor(1, "toolhaft")

    def run_sync(function: Callable[[], Any]) -> Awaitable[Any]:
        return loop.run_in_executor(thread, context.run, without_stop_iteration, function)

    try:
        return await _Scope(call, run_sync, call.driver).run(prepare)
    except SystemExit as error:  # it would stop the loop on leaving a task
        raise RuntimeError("the tool called sys.exit") from error
    finally:
        thread.shutdown(wait=False)


class _Scope:
    """The dependencies of one attempt. Each factory is called once, however many need it."""

    def __init__(self, call: Call, run_sync: RunSync, driver: Driver) -> None:
        self._call = call
        self._run_sync = run_sync
        self._driver = driver
        self._stack = AsyncExitStack()
        self._opened: dict[Callable[..., Any], Any] = {}

    async def run(self, prepare: Prepare) -> Any:
        async with self._stack:
            try:
                function = prepare(await self._open_all(self._call.spec.wiring.injected.dependencies))
                value = function() if self._call.spec.is_async else await self._run_sync(function)
                return await self._driver.settle(value)
            except BaseException as error:
                failure = error
                raise
        raise failure  # a dependency swallowed it, but the tool still has no value

    async def _open_all(self, dependencies: Mapping[str, Depends]) -> dict[str, Any]:
        for each in dependencies.values():
            if each.factory not in self._opened:
                self._opened[each.factory] = await self._open(self._call.executor.overrides.get(each.factory, each))
        return {name: self._opened[each.factory] for name, each in dependencies.items()}

    async def _open(self, dependency: Depends) -> Any:
        keywords = await self._open_all(dependency.injected.dependencies)
        create = partial(dependency.factory, **keywords, **dict.fromkeys(dependency.injected.context, self._call.ctx))
        if not dependency.is_generator:
            return await self._driver.settle(create() if dependency.is_async else await self._run_sync(create))
        made = create()
        if dependency.is_async:
            return await self._stack.enter_async_context(
                asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made
            )
        manager = contextmanager(lambda: made)() if inspect.isgenerator(made) else made
        value = await self._run_sync(manager.__enter__)
        self._stack.push_async_exit(lambda *raised: self._run_sync(partial(manager.__exit__, *raised)))
        return value

"""An attempt that runs apart from its caller, on a thread or a loop, so that the caller can give up on it."""

from __future__ import annotations

import asyncio
from concurrent.futures import Future
from inspect import isawaitable

from toolhaft.concurrency import LoopJob, PerProcess, Workers, is_blocking, run_blocking, started_future, wait_for
from toolhaft.errors import LimitReached
from toolhaft.execution.steps.dependencies import needs_loop
from toolhaft.execution.steps.invoke import Attempt
from toolhaft.tools import ToolResult

MAX_RUNNING = 1024
MAX_LEFT_BEHIND = 256


class _Share:
    """One tool's threads. Each tool has its own, so that one that hangs cannot stop another."""

    def __init__(self) -> None:
        self.workers = Workers(MAX_RUNNING)
        self.left_behind: set[Future[ToolResult]] = set()


_shares: PerProcess[dict[str, _Share]] = PerProcess(dict)
# A loop keeps only weak references to its tasks, and one that was given up on may take a while to end.
_tasks: set[asyncio.Task[ToolResult]] = set()


class Job:
    """Starts `attempt`, or raises `LimitReached` if too many of its tool's threads have been left behind."""

    def __init__(self, attempt: Attempt) -> None:
        spec, shares = attempt.call.spec, _shares.get()
        self._attempt = attempt
        self._share = shares.get(spec.name) or shares.setdefault(spec.name, _Share())
        if len(self._share.left_behind) >= MAX_LEFT_BEHIND:
            message = f"{MAX_LEFT_BEHIND} earlier calls of this tool never ended, so this one was not started."
            raise LimitReached(message, rule="timeout")
        self._on_loop: LoopJob[ToolResult] | asyncio.Task[ToolResult] | None = None
        if not needs_loop(attempt.call):
            self.future = self._share.workers.submit(lambda: run_blocking(attempt.run(await_here=bool(spec.timeout))))
        elif is_blocking():
            self._on_loop = LoopJob(attempt.run())
            self.future = self._on_loop.future
        else:
            self._on_loop, self.future = asyncio.create_task(attempt.run()), started_future()
            _tasks.add(self._on_loop)
            self._on_loop.add_done_callback(self._task_ended)

    async def wait(self, seconds: float | None) -> None:
        if isinstance(self._on_loop, LoopJob):
            self._on_loop.wait(seconds)
        else:
            await wait_for(self.future, seconds)

    async def result(self) -> ToolResult:
        result = self.future.result()
        # An async function behind a sync wrapper belongs on the caller's loop, like any other.
        return await self._attempt.settled(result.value) if isawaitable(result.value) else result

    def abandon(self) -> bool:
        """Stop the attempt if that can be done, and say whether it will run to its end instead."""
        spec = self._attempt.call.spec
        self._attempt.is_abandoned = True
        # A sync function cannot be stopped, so its async dependencies must stay open until it returns.
        if self._on_loop and (spec.is_async or spec.batch or not self._attempt.has_started):
            self._on_loop.cancel()
            return self.future.done() and not self.future.cancelled() and not self.future.exception()
        if self.future.cancel():
            return False
        self._share.left_behind.add(self.future)
        self.future.add_done_callback(self._share.left_behind.discard)
        return self._attempt.has_started

    def _task_ended(self, task: asyncio.Task[ToolResult]) -> None:
        _tasks.discard(task)
        try:
            self.future.set_result(task.result())
        except BaseException as error:
            self.future.set_exception(error)

"""The path from a framework's tool to the executor."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from toolhaft.approval import ApprovalPort
from toolhaft.concurrency import ASYNC, BLOCKING, Driver, drive
from toolhaft.errors import ToolUsageError
from toolhaft.execution import gate
from toolhaft.execution.call import Call
from toolhaft.execution.executor import Executor, default_executor
from toolhaft.execution.gate import Verdict
from toolhaft.plugins import bind_context
from toolhaft.tools import Progress, ToolContext, ToolLike, ToolResult, as_spec
from toolhaft.tools.context import NO_CONTEXT


class Bridge:
    """One tool, exported to one framework. `native` is whatever that plugin's `bind_context` hook reads.

    Args:
        executor: None for the default executor at the time of each call.
        strict: The model was shown the strict form of the schema, so null means "left out".
        port: Stands in when the executor has no port.
    """

    def __init__(
        self,
        target: str,
        spec: ToolLike,
        executor: Executor | None = None,
        *,
        strict: bool = False,
        port: ApprovalPort | None = None,
    ) -> None:
        self.spec = as_spec(spec)
        if not self.spec.allows(target):
            raise ToolUsageError(f"tool {self.spec.name!r} is not for {target}: its targets exclude it")
        if not isinstance(executor, Executor | None):
            raise ToolUsageError(f"executor must be an Executor, not a {type(executor).__name__}")
        self.target = target
        self.strict = strict
        self._executor = executor
        self._port = port
        self.can_report = bool(self.spec.wiring.injected.context or self.spec.wiring.injected.dependencies)
        """Whether the tool can reach `ctx.progress`."""

    @property
    def executor(self) -> Executor:
        return self._executor or default_executor()

    @property
    def may_ask(self) -> bool:
        """Whether a call of this tool may need a person's approval."""
        return self.executor.may_ask(self.spec)

    def context(self, native: Any) -> ToolContext:
        """The framework's context, under whatever the host has set with `use_context` or `Executor.bind`."""
        ctx, host = bind_context(self.target, native), self.executor.host_context()
        return ctx if host is NO_CONTEXT else host.over(ctx)

    async def run(self, arguments: Any, native: Any = None) -> ToolResult:
        call = self._call(arguments, native, ASYNC)
        return await call.executor.execute(call)

    def run_sync(self, arguments: Any, native: Any = None) -> ToolResult:
        call = self._call(arguments, native, BLOCKING)
        return call.executor.execute_sync(call)

    async def stream(self, arguments: Any, native: Any = None) -> AsyncIterator[Progress | ToolResult]:
        """`run`, giving each `ctx.progress` as it is reported, and last the result."""
        call = self._call(arguments, native, ASYNC)
        if not self.can_report:  # so it needs no task
            yield await call.executor.execute(call)
            return
        loop, reports = asyncio.get_running_loop(), asyncio.Queue[Progress | None]()
        listener = call.ctx.on_progress

        def report(progress: Progress) -> None:
            loop.call_soon_threadsafe(reports.put_nowait, progress)
            if listener:
                listener(progress)

        call.ctx.on_progress = report
        task = loop.create_task(call.executor.execute(call))
        task.add_done_callback(lambda _: reports.put_nowait(None))
        try:
            while progress := await reports.get():
                yield progress
        finally:
            task.cancel()
        yield task.result()

    async def review(self, arguments: Any, native: Any = None, port: ApprovalPort | None = None) -> Verdict:
        """Ask ahead of the call, for a framework's own gate. See `Executor.review`."""
        return await gate.review(self._call(arguments, native, ASYNC, port))

    def review_sync(self, arguments: Any, native: Any = None, port: ApprovalPort | None = None) -> Verdict:
        return drive(gate.review(self._call(arguments, native, BLOCKING, port)))

    def _call(self, arguments: Any, native: Any, driver: Driver, port: ApprovalPort | None = None) -> Call:
        call = Call(self.executor, self.spec, arguments, self.context(native), driver, self.strict, self._port)
        call.port = port or call.port
        return call

    def __deepcopy__(self, memo: object) -> Bridge:
        # Frameworks copy their tools, and the copies must share the executor.
        return self

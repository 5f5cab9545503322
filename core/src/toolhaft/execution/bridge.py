"""The path from a framework's tool to the executor."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from toolhaft.approval import ApprovalPort
from toolhaft.concurrency import run_blocking
from toolhaft.errors import ToolUsageError
from toolhaft.execution import gate
from toolhaft.execution.executor import Executor, default_executor
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.tickets import Verdict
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
        parameter, given_by = self.spec.metadata.get("needs_context", (None, [target]))
        if target not in given_by:
            raise ToolUsageError(f"tool {self.spec.name!r} needs {parameter!r}, which only {given_by[0]} can give")
        if not isinstance(executor, Executor | None):
            raise ToolUsageError(f"executor must be an Executor, not a {type(executor).__name__}")
        self.target = target
        self.strict = strict
        self._executor = executor
        self._port = port
        self.can_report = self.spec.reaches_context or self.spec.router
        """Whether the tool can reach `ctx.progress`."""

    @property
    def executor(self) -> Executor:
        """The executor that a call made now would pass through."""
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
        """Run one call of the tool. See `Executor.run`."""
        return await gate.handle(self._invocation(native), arguments, self.strict)

    def run_sync(self, arguments: Any, native: Any = None) -> ToolResult:
        """`run`, for blocking code."""
        return run_blocking(self.run(arguments, native))

    async def stream(self, arguments: Any, native: Any = None) -> AsyncIterator[Progress | ToolResult]:
        """`run`, giving each `ctx.progress` as it is reported, and last the result."""
        if not self.can_report:  # so it needs no task
            yield await self.run(arguments, native)
            return
        invocation = self._invocation(native)
        loop, reports = asyncio.get_running_loop(), asyncio.Queue[Progress | None]()
        listener = invocation.given.on_progress

        def report(progress: Progress) -> None:
            loop.call_soon_threadsafe(reports.put_nowait, progress)
            if listener:
                listener(progress)

        invocation.given = invocation.given.replace(on_progress=report)
        task = loop.create_task(gate.handle(invocation, arguments, self.strict))
        task.add_done_callback(lambda _: reports.put_nowait(None))
        try:
            while progress := await reports.get():
                yield progress
        finally:
            task.cancel()
        yield task.result()

    async def review(self, arguments: Any, native: Any = None, port: ApprovalPort | None = None) -> Verdict:
        """Ask ahead of the call, for a framework's own gate. See `Executor.review`."""
        return await gate.review(self._invocation(native, port), arguments, self.strict)

    def review_sync(self, arguments: Any, native: Any = None, port: ApprovalPort | None = None) -> Verdict:
        """`review`, for blocking code."""
        return run_blocking(self.review(arguments, native, port))

    def _invocation(self, native: Any, port: ApprovalPort | None = None) -> Invocation:
        executor = self.executor
        return Invocation(executor, self.spec, self.context(native), port or executor.approval or self._port)

    def __deepcopy__(self, memo: object) -> Bridge:
        # Frameworks copy their tools, and the copies must share the executor.
        return self

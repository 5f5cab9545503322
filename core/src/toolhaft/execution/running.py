"""One execution of a call that may run: the policies around it, its attempts, and its result."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from dataclasses import replace

from toolhaft.concurrency import is_blocking, settle
from toolhaft.errors import LimitReached, ToolError, ToolUsageError
from toolhaft.execution.failures import failure_of, logger, refusal_by, unexpected
from toolhaft.execution.functions import AfterValue
from toolhaft.execution.policy import Policy
from toolhaft.execution.rulebook import Policies
from toolhaft.execution.steps.batch import BatchFailed
from toolhaft.execution.steps.cache import cached
from toolhaft.execution.steps.dependencies import needs_loop
from toolhaft.execution.steps.invoke import Attempt
from toolhaft.execution.steps.jobs import Job
from toolhaft.execution.steps.render import render
from toolhaft.execution.steps.retry import retried
from toolhaft.execution.steps.timeout import Stopwatch
from toolhaft.execution.validation import ValidCall
from toolhaft.tools import Progress, ToolResult

_WITHHELD = "The tool ran, but its result could not be checked and is withheld."


class Execution:
    """From the outside in: the fallback, `wrap`, rendering, `rewrite`, the cache, retries, and one attempt."""

    stopwatch: Stopwatch | None = None
    """Times the current attempt."""
    unfinished: Job | None = None
    """The attempt that was still running when its caller was cancelled."""
    _tool_failed = False
    _fell_back = False

    def __init__(self, call: ValidCall, policies: Policies) -> None:
        self.call = call
        self._policies = policies
        self._attempts: list[Attempt] = []
        if call.spec.reaches_context:
            call.invocation.execution = self
        if call.spec.dispatcher:
            call.ctx.journal = call.invocation.nested

    def has_started(self, result: ToolResult | None = None) -> bool:
        """False if the call surely had no effect, and gave no value."""
        return self._fell_back or any(each.has_started for each in self._attempts) or bool(result and result.ok)

    def run(self) -> Awaitable[ToolResult]:
        # A policy's `wrap` may await anything, so a blocking caller needs a loop for it.
        work = settle(self._wrapped(self._policies.wrappers)) if self._policies.wrappers else self._run_tool()
        return self._or_fallback(work) if self.call.spec.fallback else work

    async def finish(self) -> ToolResult:
        """Wait until the `unfinished` attempt ends, and give its result."""
        assert self.unfinished
        await self.unfinished.wait(None)
        result = await self.unfinished.result()
        if self._policies.wrappers and self.has_started(result):  # they were cancelled, and may have been redacting
            return ToolResult.failure("blocked", _WITHHELD, rule=self._policies.wrappers[0].name)
        return await self._presented(result)

    def attempt(self) -> Awaitable[ToolResult]:
        """Try the tool once: right here if it suits this thread, and else as a job that can be given up on."""
        spec = self.call.spec
        self._attempts.append(attempt := Attempt(self.call))
        suits_caller = not needs_loop(self.call) if is_blocking() else spec.is_async or spec.inline or spec.batch
        return attempt.run() if suits_caller and not spec.timeout else self._as_job(attempt)

    async def _as_job(self, attempt: Attempt) -> ToolResult:
        spec = self.call.spec
        watch = self.stopwatch = Stopwatch(spec.timeout) if spec.timeout else None
        try:
            job = Job(attempt)
        except LimitReached as error:
            return failure_of(error, spec.name)
        try:
            while not (job.future.done() or (watch and watch.left() <= 0)):
                await job.wait(watch.left() if watch else None)
        except BaseException:
            self.unfinished = job if job.abandon() else None
            raise
        if job.future.done():
            return await job.result()
        job.abandon()
        message = f"The tool did not answer within {spec.timeout:g} seconds. It may still finish, or have taken effect."
        return ToolResult.failure("timeout", message)

    def report(self, progress: Progress) -> None:
        invocation = self.call.invocation
        try:
            for policy in self._policies.progress_rewriters:
                progress = policy.rewrite_progress(self.call, progress)
            invocation.emit("call.progress", **progress._asdict())
            if invocation.ctx.on_progress:
                invocation.ctx.on_progress(progress)
        except Exception:
            logger.exception("%s: progress could not be reported", invocation.name)

    async def _wrapped(self, wrappers: Sequence[Policy]) -> ToolResult:
        if not wrappers:
            return await self._run_tool()
        policy, name = wrappers[0], self.call.spec.name
        texts: list[str] = []
        is_open = True

        async def proceed() -> ToolResult:
            nonlocal is_open
            if not is_open:
                raise ToolUsageError("proceed works once, and only until wrap returns")
            is_open = False
            texts.append((inner := await self._wrapped(wrappers[1:])).text)
            return inner

        try:
            result = await settle(policy.wrap(self.call, proceed))
            if not isinstance(result, ToolResult):
                raise TypeError(f"wrap must give a ToolResult, not a {type(result).__name__}")
        except BaseException as error:
            self._tool_failed = False
            if is_open:
                return refusal_by(policy.name, error, name).result
            if isinstance(error, ToolError):
                return failure_of(error, name, policy.name).noted("The tool ran, and its result is withheld.")
            return unexpected(error, name, "blocked", _WITHHELD, policy.name)
        finally:
            is_open = False
        if result.error and not texts and not result.error.rule:
            result.error = replace(result.error, rule=policy.name)
        # Unless the policy wrote the text itself, the text must follow whatever it did to the value or the error.
        if result.text in ("", *texts):
            return render(self.call, result.reworded(result.error.message) if result.error else result)
        return result

    async def _run_tool(self) -> ToolResult:
        spec = self.call.spec
        run = retried if spec.retry else Execution.attempt
        result = await (cached(self, run) if spec.cache else run(self))
        if error := result.error:
            self._tool_failed = error.kind == "tool_error" and not isinstance(error.exception, BatchFailed)
        return (
            await self._presented(result) if self._policies.rewriters or spec.dispatcher else render(self.call, result)
        )

    async def _presented(self, result: ToolResult) -> ToolResult:
        if isinstance(result.value, ToolResult) and self.call.spec.dispatcher:
            return await self._under_own_after(result.value)
        return render(self.call, await self._rewritten(result, self._policies.rewriters))

    async def _rewritten(self, result: ToolResult, policies: Sequence[Policy]) -> ToolResult:
        for policy in policies:
            try:
                result = await settle(policy.rewrite(self.call, result))
                if not isinstance(result, ToolResult):
                    raise TypeError(f"rewrite must give a ToolResult, not a {type(result).__name__}")
            except ToolError as error:
                result = failure_of(error, self.call.spec.name, policy.name)
            except BaseException as error:
                return unexpected(error, self.call.spec.name, "blocked", _WITHHELD, policy.name)
        return result

    async def _under_own_after(self, result: ToolResult) -> ToolResult:
        """A nested call's result as this call's own. The executor's policies have rewritten it already."""
        own = [AfterValue(*each) for each in self.call.spec.callbacks.after]
        return render(self.call, await self._rewritten(result, own))

    async def _or_fallback(self, work: Awaitable[ToolResult]) -> ToolResult:
        first, invocation, fallback = await work, self.call.invocation, self.call.spec.fallback
        if not (self._tool_failed and first.error and fallback):
            return first
        invocation.emit("call.fallback", fallback=fallback.name)
        self._fell_back = True
        second = await invocation.call(fallback, self.call.parsed.source)
        # Resuming the framework would run the failed tool again, so a pending fallback is left to Executor.resume.
        second.pause = False
        if second.error and second.error.kind == "tool_error":
            second = second.noted(f"That was the fallback; before it, {invocation.name} failed: {first.error.message}")
        return await self._under_own_after(second)

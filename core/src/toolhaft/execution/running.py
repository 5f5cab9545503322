"""One execution of a call that may run: the policies around it, its attempts, and its result."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from dataclasses import replace

from toolhaft.concurrency import is_blocking, settle
from toolhaft.errors import LimitReached, NotStarted, ToolError, ToolUsageError
from toolhaft.execution.failures import failure_of, logger, unexpected
from toolhaft.execution.functions import AfterValue
from toolhaft.execution.policy import Policy
from toolhaft.execution.rewriting import WITHHELD, refusal_by, refusal_in, rewritten, rewritten_note, rewritten_progress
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


class Execution:
    """From the outside in: the fallback, `wrap`, rendering, `rewrite`, the cache, retries, and one attempt."""

    stopwatch: Stopwatch | None = None
    """Times the current attempt."""
    unfinished: Job | None = None
    """The attempt that was still running when its caller was cancelled."""
    _may_fall_back = False
    _was_answered_otherwise = False
    """A cache, a policy or the fallback has answered for the tool."""
    _is_over = False

    def __init__(self, call: ValidCall) -> None:
        self.call = call
        self._attempts: list[Attempt] = []
        if call.spec.reaches_context:
            call.invocation.execution = self
        if call.spec.dispatcher:
            call.ctx.journal = call.invocation.nested

    @property
    def has_started(self) -> bool:
        """False if the call surely had no effect, and gave no value."""
        return self._was_answered_otherwise or any(each.has_started for each in self._attempts)

    def run(self) -> Awaitable[ToolResult]:
        work = self._in_wrappers() if self.call.policies.wrappers else self._run_tool()
        return self._or_fallback(work) if self.call.spec.fallback else work

    async def finish(self) -> ToolResult:
        """Wait until the `unfinished` attempt ends, and give its result."""
        assert self.unfinished
        await self.unfinished.wait(None)
        result = await self.unfinished.result()
        if self.call.policies.wrappers and self.has_started:  # they were cancelled, and may have been redacting
            return ToolResult.failure("blocked", WITHHELD, rule=self.call.policies.wrappers[0].name)
        return await self._presented(result)

    def attempt(self) -> Awaitable[ToolResult]:
        """Try the tool once: right here if it suits this thread, and else as a job that can be given up on."""
        spec = self.call.spec
        self._attempts.append(attempt := Attempt(self.call, self._is_over))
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
            progress = rewritten_progress(self.call, progress)
            invocation.emit("call.progress", **progress._asdict())
            if invocation.ctx.on_progress:
                invocation.ctx.on_progress(progress)
        except Exception:
            logger.exception("%s: progress could not be reported", invocation.name)

    async def _in_wrappers(self) -> ToolResult:
        try:
            # A policy's `wrap` may await anything, so a blocking caller needs a loop for it.
            result: ToolResult = await settle(self._wrapped(self.call.policies.wrappers))
        finally:
            # A policy may have left `proceed` running. A tool that has not started by now must never do so.
            self._is_over = True
            for attempt in self._attempts:
                attempt.is_abandoned = True
        self._was_answered_otherwise |= result.ok
        return result

    async def _wrapped(self, wrappers: Sequence[Policy]) -> ToolResult:
        if not wrappers:
            return await self._run_tool()
        call, policy = self.call, wrappers[0]
        texts: list[str] = []
        may_proceed = True

        async def proceed() -> ToolResult:
            nonlocal may_proceed
            if not may_proceed:
                raise ToolUsageError("proceed works once, and only until wrap returns")
            may_proceed = False
            texts.append((inner := await self._wrapped(wrappers[1:])).text)
            return inner

        try:
            result = await settle(policy.wrap(call, proceed))
            if not isinstance(result, ToolResult):
                raise TypeError(f"wrap must give a ToolResult, not a {type(result).__name__}")
        except BaseException as error:
            self._may_fall_back = False
            return await self._failure_in_wrap(policy, error, has_proceeded=not may_proceed)
        finally:
            may_proceed = False
        if not texts and result.error:
            refusal = replace(result, error=replace(result.error, rule=result.error.rule or policy.name))
            return (await refusal_in(refusal, call)).result
        if not texts and not result.text:  # a value of the policy's own, which nothing has rewritten yet
            result = await rewritten(call, result, call.invocation.executor.rules.shared.rewriters)
        # Unless the policy wrote the text itself, the text must follow whatever it did to the value or the error.
        if result.text in ("", *texts):
            return render(call, result.reworded(result.error.message) if result.error else result)
        return result

    async def _failure_in_wrap(self, policy: Policy, error: BaseException, *, has_proceeded: bool) -> ToolResult:
        call = self.call
        if not has_proceeded:
            return (await refusal_by(policy.name, error, call)).result
        if not isinstance(error, ToolError):
            return unexpected(error, call.spec.name, "blocked", WITHHELD, policy.name)
        result = await rewritten(call, failure_of(error, call.spec.name, policy.name), call.policies.rewriters)
        return render(call, result).noted("The tool ran, and its result is withheld.")

    async def _run_tool(self) -> ToolResult:
        call, spec = self.call, self.call.spec
        run = retried if spec.retry else Execution.attempt
        result = await (cached(self, run) if spec.cache else run(self))
        if error := result.error:
            self._may_fall_back = error.kind == "tool_error" and not isinstance(error.exception, BatchFailed)
        elif not self._attempts:
            self._was_answered_otherwise = True
        return await self._presented(result) if call.policies.rewriters or spec.dispatcher else render(call, result)

    async def _presented(self, result: ToolResult) -> ToolResult:
        if isinstance(given := result.value, ToolResult) and self.call.spec.dispatcher:
            if given.text:
                return await self._under_own_after(given)
            # A result of the dispatcher's own making, which nothing has rewritten yet.
            result = replace(given, notes=tuple(rewritten_note(self.call, note) for note in given.notes))
        return render(self.call, await rewritten(self.call, result, self.call.policies.rewriters))

    async def _under_own_after(self, result: ToolResult) -> ToolResult:
        """A nested call's result as this call's own. The executor's policies have rewritten it already."""
        own = [AfterValue(*each) for each in self.call.spec.callbacks.after]
        return render(self.call, await rewritten(self.call, result, own))

    async def _or_fallback(self, work: Awaitable[ToolResult]) -> ToolResult:
        first, invocation, fallback = await work, self.call.invocation, self.call.spec.fallback
        if not (self._may_fall_back and first.error and fallback):
            return first
        invocation.emit("call.fallback", fallback=fallback.name)
        self._was_answered_otherwise = True
        second = await invocation.call(fallback, self.call.parsed.source)
        # Resuming the framework would run the failed tool again, so a pending fallback is left to Executor.resume.
        second.pause = False
        if second.error and second.error.kind == "tool_error":
            self._was_answered_otherwise = not isinstance(second.error.exception, NotStarted)
            second = second.noted(f"That was the fallback; before it, {invocation.name} failed: {first.error.message}")
        return await self._under_own_after(second)

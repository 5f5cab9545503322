"""Passes what the model will read through the policies that rewrite it, such as redaction."""

from __future__ import annotations

from collections.abc import Sequence

from toolhaft.concurrency import settle
from toolhaft.errors import Blocked, ToolError
from toolhaft.execution.failures import Refused, failure_of, logger, unexpected
from toolhaft.execution.policy import Policy
from toolhaft.execution.validation import ValidCall
from toolhaft.tools import Progress, ToolResult

WITHHELD = "The tool ran, but its result could not be checked and is withheld."


async def rewritten(
    call: ValidCall, result: ToolResult, policies: Sequence[Policy], withheld: str = WITHHELD
) -> ToolResult:
    """`result` as `policies` leave it. If one of them fails, the model reads only `withheld`."""
    for policy in policies:
        try:
            result = await settle(policy.rewrite(call, result))
            if not isinstance(result, ToolResult):
                raise TypeError(f"rewrite must give a ToolResult, not a {type(result).__name__}")
        except ToolError as error:
            result = failure_of(error, call.spec.name, policy.name)
        except BaseException as error:
            return unexpected(error, call.spec.name, "blocked", withheld, policy.name)
    return result


async def refusal_by(rule: str, error: BaseException, call: ValidCall) -> Refused:
    """The refusal for an exception from a rule that was consulted before the tool ran."""
    if not isinstance(error, ToolError):
        message = "A policy or a guard failed, so the tool was not run."
        return Refused(unexpected(error, call.spec.name, "blocked", message, rule))
    if isinstance(error, Blocked):
        return await refusal_in(failure_of(error, call.spec.name, rule), call)
    return await refusal_in(ToolResult.failure("blocked", str(error), error, rule=rule), call)


async def refusal_in(failure: ToolResult, call: ValidCall) -> Refused:
    """A refusal whose reason the host's code wrote, and so may quote the same data as a result."""
    withheld = "The tool was not run, and the reason could not be checked and is withheld."
    result = await rewritten(call, failure, call.policies.rewriters, withheld)
    return Refused(failure.reworded(result.error.message if result.error else str(result.value)))


def rewritten_progress(call: ValidCall, progress: Progress) -> Progress:
    for policy in call.policies.progress_rewriters:
        progress = policy.rewrite_progress(call, progress)
    return progress


def rewritten_note(call: ValidCall, text: str) -> str:
    try:
        return rewritten_progress(call, Progress(text)).message
    except Exception:
        logger.exception("%s: a note could not be checked, and is withheld", call.spec.name)
        return "[withheld]"

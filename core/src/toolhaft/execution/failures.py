"""Which exceptions pass through the executor, and what the model reads of the rest."""

from __future__ import annotations

import asyncio
import logging
from dataclasses import dataclass

from toolhaft.errors import Blocked, InvalidArguments, LimitReached, StoreError, ToolError
from toolhaft.tools import ErrorKind, ToolResult

logger = logging.getLogger("toolhaft")


@dataclass
class Switches:
    """Process-wide settings for tests."""

    instant_retries: bool = False
    reraise: bool = False
    """Let an unexpected exception out of the executor, in place of a result that hides it."""


switches = Switches()
"""The settings that pytest fixtures change: `instant_retries` and `reraise`."""


class Refused(Exception):
    """Leaves the stage that has decided that a call will not run. `result` is what the model reads."""

    def __init__(self, result: ToolResult) -> None:
        assert result.error, "a refusal is a failure"
        self.result, self.failure = result, result.error


class PauseSignal(BaseException):
    """Stops a run that will be resumed. It is no `Exception`, so that a tool's own handlers let it by."""


_pause_signals: set[type[BaseException]] = {PauseSignal}


def register_pause_signal(signal: type[BaseException]) -> None:
    """Let a framework's own pause exception pass through every step."""
    _pause_signals.add(signal)


def is_pause_signal(error: BaseException) -> bool:
    """Whether `error` pauses a run, so that handlers must let it pass."""
    return isinstance(error, tuple(_pause_signals))


def let_signals_pass(error: BaseException) -> None:
    """Raise `error` again if it is a pause, a cancellation or an interrupt."""
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            let_signals_pass(member)
    elif isinstance(error, asyncio.CancelledError):
        # A tool that awaited something cancelled has failed, but nobody has cancelled the call.
        task = asyncio._get_running_loop() and asyncio.current_task()
        if not task or task.cancelling():
            raise error
    elif is_pause_signal(error) or not isinstance(error, Exception | SystemExit):
        raise error


def unexpected(error: BaseException, tool: str, kind: ErrorKind, message: str, rule: str | None = None) -> ToolResult:
    """Log an unexpected exception, and give the model only `message`."""
    let_signals_pass(error)
    if switches.reraise:
        raise error
    logger.error("%s: %s", tool, message, exc_info=error)
    return ToolResult.failure(kind, message, error, rule=rule)


def failure_of(error: BaseException, tool: str, rule: str | None = None) -> ToolResult:
    """The result for an exception from the tool's own code, or from the rule of that name."""
    if isinstance(error, Blocked):
        kind: ErrorKind = "limit" if isinstance(error, LimitReached) else "blocked"
        return ToolResult.failure(kind, str(error), error, rule=error.rule or rule or tool)
    if isinstance(error, ToolError):
        kind = "invalid_arguments" if isinstance(error, InvalidArguments) else "tool_error"
        return ToolResult.failure(kind, str(error), error, rule=rule)
    return unexpected(error, tool, "tool_error", "The tool failed with an unexpected error.")


def refusal_of(error: Refused | StoreError, tool: str) -> ToolResult:
    """What the model reads of a call that was stopped before its tool ran."""
    if isinstance(error, Refused):
        return error.result
    return unexpected(error, tool, "blocked", "The approval store is unavailable, so the tool was not run.", "store")

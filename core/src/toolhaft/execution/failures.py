"""Which exceptions pass through the executor, and what the model reads of the rest."""

from __future__ import annotations

import asyncio
import logging
from dataclasses import dataclass

from toolhaft.errors import Blocked, InvalidArguments, ToolError
from toolhaft.tools import ErrorKind, ToolResult

logger = logging.getLogger("toolhaft")


@dataclass
class Switches:
    """Process-wide settings for tests."""

    instant_retries: bool = False
    reraise: bool = False
    """Let an unexpected exception out of the executor, in place of a result that hides it."""


switches = Switches()


class PauseSignal(BaseException):
    """Stops a run that will be resumed. It is no `Exception`, so that a tool's own handlers let it by."""


_pause_signals: set[type[BaseException]] = {PauseSignal}


def register_pause_signal(signal: type[BaseException]) -> None:
    """Let a framework's own pause exception pass through every step."""
    _pause_signals.add(signal)


def is_pause_signal(error: BaseException) -> bool:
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


def hide(error: BaseException, tool: str, kind: ErrorKind, message: str) -> ToolResult:
    """Log an unexpected exception, and give the model only `message`."""
    let_signals_pass(error)
    if switches.reraise:
        raise error
    logger.error("%s: %s", tool, message, exc_info=error)
    return ToolResult.failure(kind, message, error)


def failure_of(error: BaseException, tool: str) -> ToolResult:
    """The result for an exception from the tool's own code."""
    if isinstance(error, ToolError):
        special = isinstance(error, Blocked | InvalidArguments)
        kind: ErrorKind = "blocked" if isinstance(error, Blocked) else "invalid_arguments"
        return ToolResult.failure(kind if special else "tool_error", str(error), error)
    return hide(error, tool, "tool_error", "The tool failed with an unexpected error.")

"""What clients, workflows and activities say to each other. It holds no credential.

Runs and visits travel as text, since Temporal's own encoding would sort the keys of each dict in the state.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from temporalio.exceptions import ApplicationError

from toolhaft import FlowError, FlowLoopExceeded
from toolhaft.flow import Run

WAKE = "wake"
PAUSED_RUN = "paused_run"
REFUSED = "WorkerRefused"
"""The type of a failure that is tried again, and that a client is told of if it goes on."""

_MAX_MESSAGE_CHARS = 4_000
_MAX_PENDING = 20_000


@dataclass
class Job:
    """A run, with the settings that it began with, so that every worker replays it alike."""

    run: str
    store_id: str
    max_steps: int
    node_timeout: float
    heartbeat_timeout: float
    poll_interval: float
    since: float | None = None
    """When the run started or was last resumed, by the workflow's clock."""
    inline_limit: int | None = None
    """Above this size the run is kept in the store. A run that version 0.1.0 began has no limit."""
    has_paused: bool = False


@dataclass
class Standing:
    """What the workflow needs to know of a run, whose state it may not hold."""

    run: str
    origin: list[Any]
    status: str
    todo: list[str]
    pending: list[str]

    @classmethod
    def of(cls, run: Run[Any], packed: str) -> Standing:
        if len(run.pending) > _MAX_PENDING:
            raise FlowError(f"nodes {run.todo} wait for more than the {_MAX_PENDING:,} requests that Temporal can hold")
        return cls(packed, list(run.origin), run.status, list(run.todo), list(run.pending))


def activity_name(flow: str, job: str) -> str:
    return f"{flow}.{job}"


def to_failure(error: FlowError) -> ApplicationError:
    """A failure that ends the run. The flow's own errors are not retried; a tool declares its own retries."""
    message = str(error)[:_MAX_MESSAGE_CHARS]
    return ApplicationError(message, error.node, error.flow, type=type(error).__name__, non_retryable=True)


def refusal(message: str) -> ApplicationError:
    """A failure after which the run waits, and the work is tried again."""
    return ApplicationError(message[:_MAX_MESSAGE_CHARS], type=REFUSED)


def from_failure(failure: BaseException) -> FlowError:
    while not isinstance(failure, ApplicationError) and failure.__cause__:
        failure = failure.__cause__
    if not (isinstance(failure, ApplicationError) and failure.type in ("FlowError", "FlowLoopExceeded")):
        return FlowError(f"the run was stopped: {failure}")
    node, flow = failure.details
    error = (FlowError if failure.type == "FlowError" else FlowLoopExceeded)(failure.message, node)
    error.flow = flow
    return error

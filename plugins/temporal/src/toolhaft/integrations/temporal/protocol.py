"""What clients, workflows and activities say to each other. It holds no credential.

Runs and visits travel as JSON text, since Temporal's own encoding would sort the keys of each dict in the state.
"""

from __future__ import annotations

from dataclasses import dataclass

from temporalio.exceptions import ApplicationError

from toolhaft import FlowError, FlowLoopExceeded

WAKE = "wake"
PAUSED_RUN = "paused_run"
REFUSED = "WorkerRefused"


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


def activity_name(flow: str, job: str) -> str:
    return f"{flow}.{job}"


def to_failure(error: FlowError) -> ApplicationError:
    """A failure that ends the run. The flow's own errors are not retried; a tool declares its own retries."""
    return ApplicationError(str(error), error.node, error.flow, type=type(error).__name__, non_retryable=True)


def from_failure(failure: BaseException) -> FlowError:
    while not isinstance(failure, ApplicationError) and failure.__cause__:
        failure = failure.__cause__
    if not (isinstance(failure, ApplicationError) and failure.type in ("FlowError", "FlowLoopExceeded")):
        return FlowError(f"the run was stopped: {failure}")
    node, flow = failure.details
    error = (FlowError if failure.type == "FlowError" else FlowLoopExceeded)(failure.message, node)
    error.flow = flow
    return error

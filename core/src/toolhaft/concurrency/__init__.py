"""Lets one coroutine serve async and blocking callers, on threads and loops that survive a fork."""

from toolhaft.concurrency.forks import ForkSafeLock, PerProcess
from toolhaft.concurrency.loops import LoopJob, block_on
from toolhaft.concurrency.threads import Workers, detach, fulfil, started_future
from toolhaft.concurrency.waiting import (
    in_thread,
    is_blocking,
    one_at_a_time,
    run_blocking,
    settle,
    sleep,
    wait_for,
)

__all__ = [
    "ForkSafeLock",
    "LoopJob",
    "PerProcess",
    "Workers",
    "block_on",
    "detach",
    "fulfil",
    "in_thread",
    "is_blocking",
    "one_at_a_time",
    "run_blocking",
    "settle",
    "sleep",
    "started_future",
    "wait_for",
]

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
    threaded,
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
    "threaded",
    "wait_for",
]


class Driver:
    settle, offload, sleep, wait = map(staticmethod, (settle, in_thread, sleep, wait_for))  # type: ignore


ASYNC, BLOCKING, drive = Driver(), Driver(), run_blocking


def alone(key, driver=None):  # type: ignore
    return one_at_a_time(key)

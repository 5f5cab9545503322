"""Keeps connections, locks, loops and threads apart for each process, since none of them survives a fork."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value that `make` builds on first use, and builds again in a forked child.

    Threads that race may each call `make`, and all get the same result.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        # By process id, since servers such as uWSGI fork without running Python's hooks.
        self._made: dict[int, T] = {}
        _holders.add(self)

    def get(self) -> T:
        """This process's value."""
        process = os.getpid()
        return self._made[process] if process in self._made else self._made.setdefault(process, self._make())

    def peek(self) -> T | None:
        """This process's value, if it has been built."""
        return self._made.get(os.getpid())

    def take(self) -> T | None:
        """Remove this process's value so that the caller can close it. The next `get` builds another."""
        return self._made.pop(os.getpid(), None)


class ForkSafeLock:
    """A lock for `with`, which a forked child finds free even if one of its parent's threads held it."""

    def __init__(self) -> None:
        self._locks = PerProcess(threading.Lock)

    def __enter__(self) -> None:
        self._locks.get().acquire()

    def __exit__(self, *raised: object) -> None:
        self._locks.get().release()


_holders: WeakSet[PerProcess[Any]] = WeakSet()
# Closing or collecting the parent's connection in a child would break it for the parent too.
_inherited: list[object] = []


def _leave_all_to_parent() -> None:
    for holder in _holders:
        _inherited.extend(holder._made.values())
        holder._made = {}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_all_to_parent)

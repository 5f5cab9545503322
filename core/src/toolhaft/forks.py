"""Keeps connections, locks, loops and threads apart for each process, since none of them survives a fork."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")

_holders: WeakSet[PerProcess[Any]] = WeakSet()
# Closing or collecting the parent's connection in a child would break it for the parent too.
_inherited: list[object] = []


class PerProcess(Generic[T]):
    """A value that `make` builds on first use, and builds again in a forked child.

    The child never closes the parent's value. Threads that race may each call `make`, and all get the same result.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._made: dict[None, T] = {}
        _holders.add(self)

    def get(self) -> T:
        """This process's value."""
        return self._made[None] if self._made else self._made.setdefault(None, self._make())

    def peek(self) -> T | None:
        """This process's value, if it has been built."""
        return self._made.get(None)

    def take(self) -> T | None:
        """Remove this process's value so that the caller can close it. The next `get` builds another."""
        return self._made.pop(None, None)


def _leave_all_to_parent() -> None:
    _inherited.extend(holder.take() for holder in _holders)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_all_to_parent)

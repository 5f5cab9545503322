"""Keeps a sync caller's store work on its own thread."""

from collections.abc import Coroutine
from typing import Any

from toolhaft.execution import is_blocking, run_blocking


def now_if_blocking(work: Coroutine[Any, Any, Any]) -> Any:
    """For a sync caller, the executor would send a coroutine to an event loop, and that on to the store's threads."""
    return run_blocking(work) if is_blocking() else work

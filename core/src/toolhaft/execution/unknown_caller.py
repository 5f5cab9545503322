"""The answer to a call that a framework's long-lived task makes for a caller whom it cannot name."""

from __future__ import annotations

import logging

from toolhaft.execution.executor import Executor
from toolhaft.tools import ToolResult


def refuse_unless_bound(executor: Executor, why: str) -> ToolResult | None:
    """A `blocked` result, unless `executor` is bound to a tenant or user. The log gets `why`, and how to bind."""
    if (bound := executor.bound_context) and (bound.tenant, bound.user) != (None, None):
        return None
    logging.getLogger("toolhaft").error(
        "A call was refused. %s To bind the context, export with executor=executor.bind(tenant=..., user=...).", why
    )
    return ToolResult.failure(
        "blocked", "The host's use_context does not reach this call, so it was not run. It can use executor.bind."
    )

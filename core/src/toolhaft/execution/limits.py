"""How many calls one run may make."""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachetools import LRUCache

from toolhaft.tools import ToolResult
from toolhaft.tools.policies import require_numbers

if TYPE_CHECKING:
    from toolhaft.execution.call import Call

_RUNS_REMEMBERED = 100_000


@dataclass(frozen=True)
class RunLimits:
    """Calls allowed in one run: in all, and of any one tool. Each executor counts for itself."""

    max_calls: int | None = None
    max_calls_per_tool: int | None = None

    def __post_init__(self) -> None:
        require_numbers(self, "max_calls", "max_calls_per_tool")


class CallCounts:
    """Counts the calls of the most recently active runs."""

    def __init__(self, limits: RunLimits | None) -> None:
        self._limits = limits or RunLimits()
        self._runs: LRUCache[tuple[str | None, ...], Counter[str]] = LRUCache(_RUNS_REMEMBERED)
        self._lock = threading.Lock()

    def take(self, call: Call, *, dry: bool = False) -> ToolResult | None:
        """Count the call, or give the failure if it is one too many."""
        in_all, of_tool = self._limits.max_calls, call.spec.max_calls or self._limits.max_calls_per_tool
        if not (in_all or of_tool):
            return None
        with self._lock:
            counts = self._runs.setdefault((call.ctx.tenant, call.ctx.user, call.ctx.run_id), Counter())
            if in_all and counts.total() >= in_all:
                return ToolResult.failure("limit", f"This run has made all of its {in_all} tool calls.")
            if of_tool and counts[call.name] >= of_tool:
                return ToolResult.failure("limit", f"This run has made all of its {of_tool} calls of {call.name}.")
            counts[call.name] += not dry
        return None

"""How many calls one run may make."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachetools import LRUCache

from toolhaft.concurrency import ForkSafeLock
from toolhaft.errors import LimitReached
from toolhaft.execution.policy import Policy
from toolhaft.tools import ToolSpec
from toolhaft.tools.options import require_numbers

if TYPE_CHECKING:
    from toolhaft.execution.validation import ValidCall

_RUNS_REMEMBERED = 100_000
_ALL_TOOLS = ""


@dataclass(frozen=True)
class RunLimits:
    """Calls allowed in one run: in all, and of any one tool. Each executor counts for itself."""

    max_calls: int | None = None
    max_calls_per_tool: int | None = None

    def __post_init__(self) -> None:
        require_numbers(self, "max_calls", "max_calls_per_tool")


class CallCounts(Policy):
    """Counts the calls of the most recently active runs, against `RunLimits` and each tool's `max_calls`.

    A call that needs approval counts when it is asked about, so that a run cannot flood its reviewers.
    """

    def __init__(self, limits: RunLimits | None) -> None:
        self._limits = limits or RunLimits()
        self.has_limits = self._limits != RunLimits()
        self._runs: LRUCache[tuple[str | None, ...], Counter[str]] = LRUCache(_RUNS_REMEMBERED)
        self._lock = ForkSafeLock()

    def may_ask(self, spec: ToolSpec) -> bool:
        return False

    def review(self, call: ValidCall) -> None:
        self._count(call, 0)

    def spend(self, call: ValidCall) -> None:
        self._count(call, 1)

    before_asking = spend

    def _count(self, call: ValidCall, more: int) -> None:
        if call.request:
            return
        ctx, spec, router = call.ctx, call.spec, call.invocation.router
        limits = [
            (_ALL_TOOLS, self._limits.max_calls, "max_calls"),
            (spec.name, spec.max_calls, "max_calls"),
            (spec.name, self._limits.max_calls_per_tool, "max_calls_per_tool"),
        ]
        if router:
            limits.append((router.name, router.spec.max_calls, "max_calls"))
        with self._lock:
            counts = self._runs.setdefault((ctx.tenant, ctx.user, ctx.run_id), Counter())
            for counted, most, rule in limits:
                if most and counts[counted] >= most:
                    what = f"calls of {counted}" if counted else "tool calls"
                    raise LimitReached(f"This run has made all of its {most} {what}.", rule=rule)
            for counted in {each[0] for each in limits}:
                counts[counted] += more

"""What all the sessions of one gateway share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolhaft import Executor, ToolContext
    from toolhaft.integrations.mcp.gateway.link import Upstream


@dataclass(frozen=True, kw_only=True)
class Gateway:
    name: str
    """Names the server in pins, runs and messages."""
    imported_as: str = ""
    """The name that `load_tools` gives the server. A tool's name in rules can hold a digest of it."""
    executor: Executor
    upstream: Callable[[ToolContext], Upstream]
    """Gives a new connection to the server, for one caller."""
    timeout: float
    """Seconds that the server has for an answer."""
    notify: Callable[[str], object]
    """Tells whoever runs the gateway."""
    live_runs: set[str] = field(default_factory=set)

    @property
    def reads_results(self) -> bool:
        policies = self.executor.policies
        return bool(self.executor.listeners) or any(getattr(policy, "reads_results", True) for policy in policies)

    @property
    def may_change_results(self) -> bool:
        return any(getattr(policy, "redacts", True) for policy in self.executor.policies)

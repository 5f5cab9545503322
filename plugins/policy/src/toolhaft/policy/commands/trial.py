"""Judges calls by a policy file and their tools' own rules, and runs none."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from toolhaft import Executor, Policy, ToolContext, ToolRegistry, ToolSpec, ToolUsageError, ValidCall
from toolhaft.store import SqliteDatabase, Store


class Outcome(NamedTuple):
    """What the executor says of a call."""

    verdict: Literal["allow", "ask", "deny", "limit", "invalid"]
    rule: str | None = None
    reason: str = ""
    call: ValidCall | None = None
    """The call as the policy saw it, if it got that far."""

    @property
    def rules(self) -> list[str]:
        return self.rule.split(", ") if self.rule else []


class _Witness(Policy):
    call: ValidCall | None = None

    def review(self, call: ValidCall) -> None:
        self.call = call

    def may_ask(self, spec: ToolSpec) -> bool:
        return False


class Trial:
    """With no `store`, nothing has been spent and nothing granted."""

    def __init__(self, policy: Policy, registry: ToolRegistry, store: Store | None = None) -> None:
        self._registry, self._witness = registry, _Witness()
        # Not the default executor, which a source may have given the very policy that this one is to replace.
        self._executor = Executor(store=store or Store(SqliteDatabase()), policies=[self._witness, policy])

    def judge(self, tool: str, arguments: Any, ctx: ToolContext) -> Outcome:
        self._witness.call = None
        try:
            verdict = self._executor.check_sync(self._registry[tool], arguments, ctx)
        except ToolUsageError as error:
            return Outcome("invalid", reason=str(error))
        call, failure = self._witness.call, verdict.result and verdict.result.error
        if not failure:
            return Outcome("allow" if verdict.outcome == "run" else "ask", verdict.rule, verdict.summary or "", call)
        if failure.kind in ("blocked", "limit"):
            return Outcome("deny" if failure.kind == "blocked" else "limit", verdict.rule, failure.message, call)
        return Outcome("invalid", reason=failure.message)

"""Which policies a call meets: its executor's, and those that stand for its tool's own rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from toolhaft.errors import ConfigError
from toolhaft.execution.failures import logger
from toolhaft.execution.functions import After, AfterValue, Guard
from toolhaft.execution.limits import CallCounts, RunLimits
from toolhaft.execution.policy import Policy, overrides
from toolhaft.tools import ToolContext, ToolSpec


class Policies:
    """Policies listed by the methods that they override, so that a call meets no others."""

    def __init__(self, policies: Sequence[Policy], rewriters: Sequence[Policy]) -> None:
        self.reviewers = [each for each in policies if overrides(each, "review") or overrides(each, "offers")]
        self.before_asking = [each for each in policies if overrides(each, "before_asking")]
        self.spenders = [each for each in policies if overrides(each, "spend")]
        self.wrappers = [each for each in policies if overrides(each, "wrap")]
        self.rewriters = [each for each in rewriters if overrides(each, "rewrite")]
        self.progress_rewriters = [each for each in rewriters if overrides(each, "rewrite_progress")]


class Rulebook:
    """All the rules of one executor. `built_in` stands for its `guards=` and `after=`."""

    def __init__(self, given: Sequence[Policy], built_in: Sequence[Policy], counts: CallCounts) -> None:
        if strays := [each for each in given if not isinstance(each, Policy)]:
            raise ConfigError(f"policies takes instances of Policy, not {strays[0]!r}")
        self.given, self._built_in, self._counts = given, built_in, counts
        self._all = [*built_in, *given]
        self.shared = Policies([*self._all, counts] if counts.has_limits else self._all, self._all)
        self._by_tool: WeakKeyDictionary[ToolSpec, Policies] = WeakKeyDictionary()

    @classmethod
    def of(
        cls,
        policies: Iterable[Policy],
        guards: Iterable[Callable[..., Any]],
        after: Iterable[Callable[..., Any]],
        limits: RunLimits | None,
    ) -> Rulebook:
        return cls(tuple(policies), [*Guard.each_of(guards), *After.each_of(after)], CallCounts(limits))

    def with_policies(self, more: Sequence[Policy]) -> Rulebook:
        return Rulebook((*self.given, *more), self._built_in, self._counts)

    def of_tool(self, spec: ToolSpec) -> Policies:
        if not (spec.guards or spec.callbacks.after or spec.max_calls or spec.dispatcher):
            return self.shared
        if (found := self._by_tool.get(spec)) is None:
            own: list[Policy] = [Guard(*each) for each in spec.callbacks.guards]
            if spec.max_calls or (self._counts.has_limits and not spec.dispatcher):
                own.append(self._counts)
            rewriters = [*(AfterValue(*each) for each in spec.callbacks.after), *self._all]
            found = self._by_tool[spec] = Policies(own if spec.dispatcher else [*self._all, *own], rewriters)
        return found

    def may_ask(self, spec: ToolSpec) -> bool:
        if spec.callbacks.confirm or spec.router:
            return True
        try:
            for policy in () if spec.dispatcher else self.given:
                if policy.may_ask(spec):
                    return True
        except Exception:
            logger.exception("%s: a policy failed to say whether it may ask", spec.name)
            return True
        return False

    def withholder(self, spec: ToolSpec, ctx: ToolContext) -> Policy | None:
        """The first policy that does not offer this caller the tool."""
        for policy in () if spec.dispatcher or spec.router else self.given:
            try:
                if not policy.offers(spec, ctx):
                    return policy
            except Exception:
                logger.exception("%s: a policy failed, so the tool is not offered", spec.name)
                return policy
        return None

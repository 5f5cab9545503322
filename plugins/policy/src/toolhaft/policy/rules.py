"""Rules, and how their answers add up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from toolhaft import Allow, Ask, Blocked, Remember, ToolContext, ValidCall
from toolhaft.policy.expressions import Expression, Unknown
from toolhaft.policy.facts import Facts, Tool, caller_variables
from toolhaft.policy.model import RuleSection
from toolhaft.policy.patterns import ToolSet

DEFAULT = "default"
"""The rule's name in a verdict that follows from the file's `default`."""

_CALLERS_KEPT = 256
_ALLOW = Allow()
_UNLISTED = Ask("No rule allows this call without approval.", rule=DEFAULT)


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule of the file, ready for use."""

    section: RuleSection
    tools: ToolSet
    when: Expression

    def outcome(self, facts: Facts) -> bool | Unknown:
        value = self.when.evaluate(facts)
        return value if type(value) is bool or type(value) is Unknown else Unknown("it gives neither true nor false")

    def ask(self, outcome: bool | Unknown) -> Ask:
        section, bounds = self.section, self.section.remember
        summary = section.reason or self._matched
        if isinstance(outcome, Unknown):
            summary += f" The condition could not be worked out: {outcome.why}."
        return Ask(
            summary,
            rule=section.id,
            approvals=section.approvals,
            reviewers=section.reviewers,
            remember=Remember(bounds.seconds, bounds.vary, bounds.at_most) if bounds else None,
        )

    def refusal(self) -> Blocked:
        return Blocked(self.section.reason or f"The rule {self.section.id} denies this call.", rule=self.section.id)

    @cached_property
    def _matched(self) -> str:
        condition = "" if self.when.source == "true" else f" when {self.when.source}"
        return f"The rule {self.section.id} asks{condition}."


class _Remaining(NamedTuple):
    """The rules that can still match, given `variables`. Each is paired with whether it does for any arguments."""

    variables: dict[str, Any]
    allows: list[tuple[Rule, bool]]
    asks: list[tuple[Rule, bool]]
    denies: list[tuple[Rule, bool]]


class ToolRules:
    """The rules that can match calls of one tool.

    With a variable unbound, CEL still gives true or false wherever that variable could not change the outcome. So all
    that turns on the tool alone is worked out once, and all that turns on the caller once for each caller.
    """

    def __init__(self, tool: Tool, rules: Iterable[Rule], default: str) -> None:
        self._variables, self._default = tool.variables(), default
        alone = Facts(self._variables)
        outcomes = {rule: rule.outcome(alone) for rule in rules if tool.name in rule.tools}
        self.rules = [rule for rule, outcome in outcomes.items() if outcome is not False]
        is_allowed = any(rule.section.then == "allow" and outcomes[rule] is True for rule in self.rules)
        self.may_ask = any(rule.section.then == "ask" for rule in self.rules) or (default == "ask" and not is_allowed)
        self._reads_names = any({"tenant", "user"} & {*rule.when.variables} for rule in self.rules)
        self._for_caller = lru_cache(_CALLERS_KEPT, typed=True)(self._remaining)

    def facts(self, call: ValidCall) -> Facts:
        ctx = call.ctx
        return Facts(self._variables | caller_variables(ctx.tenant, ctx.user, ctx.roles), call)

    def decide(self, call: ValidCall) -> list[Any]:
        """`Allow` if an allow rule matches, and an `Ask` for each rule that asks. A denial raises `Blocked`."""
        variables, allows, asks, denies = self._for(call.ctx)
        facts = Facts(variables, call)
        for rule, always in denies:
            if always or rule.outcome(facts) is not False:
                raise rule.refusal()
        answers: list[Any] = []
        for rule, always in allows:
            if always or rule.outcome(facts) is True:
                answers.append(_ALLOW)
                break
        else:
            if self._default == "deny":
                raise Blocked("No rule of the policy allows this call.", rule=DEFAULT)
            if self._default == "ask":
                answers.append(_UNLISTED)
        for rule, _ in asks:
            if (outcome := rule.outcome(facts)) is not False:
                answers.append(rule.ask(outcome))
        return answers

    def offers(self, ctx: ToolContext) -> bool:
        """False if this caller is denied whatever the arguments."""
        _, allows, _, denies = self._for(ctx)
        return not any(always for _, always in denies) and (self._default != "deny" or bool(allows))

    def _for(self, ctx: ToolContext) -> _Remaining:
        if self._reads_names:
            return self._for_caller(ctx.tenant, ctx.user, *ctx.roles)
        return self._for_caller(None, None, *ctx.roles)

    def _remaining(self, tenant: object, user: object, *roles: object) -> _Remaining:
        facts = Facts(self._variables | caller_variables(tenant, user, roles))
        by_then: dict[str, list[tuple[Rule, bool]]] = {"allow": [], "ask": [], "deny": []}
        for rule in self.rules:
            outcome = rule.outcome(facts)
            if isinstance(outcome, Unknown) and not rule.when.paths:  # no argument can help, so it counts against
                outcome = rule.section.then != "allow"
            if outcome is not False:
                by_then[rule.section.then].append((rule, outcome is True))
        return _Remaining(facts.variables, *by_then.values())

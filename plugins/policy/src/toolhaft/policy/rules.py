"""Rules, and how their answers add up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toolhaft import Allow, Ask, Blocked, Remember, ToolContext
from toolhaft.policy.expressions import Expression, Unknown
from toolhaft.policy.facts import Facts, Tool
from toolhaft.policy.model import RuleSection
from toolhaft.policy.patterns import ToolSet

DEFAULT = "default"
"""The rule's name in a verdict that follows from the file's `default`."""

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
        return value if type(value) in (bool, Unknown) else Unknown("it gives neither true nor false")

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


class ToolRules:
    """The rules that can match calls of one tool. What turns on the tool alone is worked out once, here."""

    def __init__(self, tool: Tool, rules: Iterable[Rule], default: str) -> None:
        self.variables = tool.variables()
        self._default = default
        alone = Facts(self.variables)
        outcomes = [(rule, rule.outcome(alone)) for rule in rules if tool.name in rule.tools]
        self._allows, self._asks, self._denies = (
            [
                (rule, outcome is True)
                for rule, outcome in outcomes
                if outcome is not False and rule.section.then == then
            ]
            for then in ("allow", "ask", "deny")
        )
        self.rules = [rule for rule, outcome in outcomes if outcome is not False]
        self.may_ask = bool(self._asks) or (default == "ask" and not any(always for _, always in self._allows))

    def decide(self, facts: Facts) -> list[Any]:
        """`Allow` if an allow rule matches, and an `Ask` for each rule that asks. A denial raises `Blocked`."""
        for rule, always in self._denies:
            if always or rule.outcome(facts) is not False:
                raise rule.refusal()
        answers: list[Any] = []
        for rule, always in self._allows:
            if always or rule.outcome(facts) is True:
                answers.append(_ALLOW)
                break
        else:
            if self._default == "deny":
                raise Blocked("No rule of the policy allows this call.", rule=DEFAULT)
            if self._default == "ask":
                answers.append(_UNLISTED)
        for rule, always in self._asks:
            if (outcome := always or rule.outcome(facts)) is not False:
                answers.append(rule.ask(outcome))
        return answers

    def offers(self, ctx: ToolContext) -> bool:
        """False if this caller is denied whatever the arguments."""
        facts = Facts(self.variables, ctx)
        if any(_foreseen(rule, facts) in (True, "fails") for rule, _ in self._denies):
            return False
        return self._default != "deny" or any(_foreseen(rule, facts) in (True, "depends") for rule, _ in self._allows)


def _foreseen(rule: Rule, facts: Facts) -> bool | str:
    """With the arguments unbound, CEL still gives true or false wherever they could not change the outcome."""
    outcome = rule.outcome(facts)
    return outcome if isinstance(outcome, bool) else "depends" if rule.when.paths else "fails"

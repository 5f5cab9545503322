"""Limits: what a call costs, and what is said when it costs more than is left."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from hashlib import sha256
from typing import Any

from toolhaft import Ask, Blocked, LimitReached, ValidCall
from toolhaft.policy.counters import EXACT, Charge, Counters, Overspent
from toolhaft.policy.expressions import Expression
from toolhaft.policy.facts import NUMERAL, Facts
from toolhaft.policy.model import LimitSection
from toolhaft.policy.patterns import ToolSet
from toolhaft.policy.sections import duration_text

_ARGUMENT = re.compile(r"args(\.\w+)+")
_MAX_DIGITS = 60
"""On each side of an amount's decimal point."""


@dataclass(frozen=True, eq=False)
class Limit:
    """A limit of the file, ready for use. With no `sum`, it counts calls."""

    section: LimitSection
    tools: ToolSet
    sum: Expression | None

    def charge(self, call: ValidCall, facts: Facts) -> Charge:
        """What the call would spend. An amount that cannot be spent raises `Blocked`."""
        section, ctx = self.section, call.ctx
        scopes = {"tenant": ctx.tenant, "user": ctx.user, "thread": ctx.thread_id, "tool": call.spec.name}
        owner = {name: value if value is None else str(value) for name, value in scopes.items() if name in section.per}
        bucket = sha256(json.dumps([section.id, self.sum is None, owner]).encode()).hexdigest()[:32]
        amount = Decimal(1) if self.sum is None else self._amount(self.sum, facts)
        return Charge(section.id, bucket, amount, section.max, section.window)

    def _amount(self, expression: Expression, facts: Facts) -> Decimal:
        if _ARGUMENT.fullmatch(expression.source):  # not through CEL, which has no decimals
            value = facts.argument(expression.paths[0])
        elif type(value := expression.evaluate(facts)) is float:
            value = f"{value:.15g}"  # the digits that a double's arithmetic gets right
        if type(value) in (int, float, str) and NUMERAL.fullmatch(str(value)):
            amount = Decimal(str(value))
            if amount >= 0 and amount.adjusted() < _MAX_DIGITS and int(amount.as_tuple().exponent) >= -_MAX_DIGITS:
                return amount
        message = f"The limit {self.section.id} needs {expression.source} to be a number, 0 or more."
        raise Blocked(message, rule=self.section.id)

    def budget(self, charge: Charge, used: Decimal) -> dict[str, Any]:
        """How the charge stands to the budget, as JSON for a reviewer. Amounts are text, so that they stay exact."""
        return {
            "limit": self.section.id,
            "amount": _plain(charge.amount),
            "left": _plain(max(EXACT.subtract(self.section.max, used), Decimal(0))),
            "max": _plain(self.section.max),
            "window": duration_text(self.section.window),
            "per": list(self.section.per),
        }

    def shortfall(self, charge: Charge, used: Decimal) -> str:
        budget, section = self.budget(charge, used), self.section
        allows = f"The limit {section.id} allows {budget['max']}"
        if self.sum is None:
            text = f"{allows} call{'s' * (section.max != 1)} in {budget['window']}, and none is left."
        else:
            text = f"{allows} in {budget['window']}; {budget['left']} is left, and this call needs {budget['amount']}."
        return f"{section.reason} {text}".lstrip()

    def ask(self, charge: Charge, used: Decimal) -> Ask:
        section, summary = self.section, self.shortfall(charge, used)
        return Ask(summary, rule=section.id, approvals=section.approvals, reviewers=section.reviewers)

    def is_waived(self, call: ValidCall) -> bool:
        """Whether the call may go over, as its reviewers were told that it would."""
        asked = call.request.asks if call.request and self.section.then == "ask" else ()
        return any(ask.rule == self.section.id for ask in asked)


class Bill:
    """All that one call would spend. Its methods block."""

    def __init__(self, limits: Sequence[Limit], call: ValidCall, facts: Facts, at: float | None = None) -> None:
        self._limits = {limit.section.id: limit for limit in limits}
        self._charges = [limit.charge(call, facts) for limit in limits]
        self._call = call
        self._counters = Counters(call.store, at)

    def standing(self) -> list[tuple[Limit, Charge, Decimal]]:
        """Each limit, with the call's charge and what its window holds."""
        return [(self._limits[each.limit_id], each, self._counters.used(each)) for each in self._charges]

    def review(self, asks: list[Ask]) -> list[Ask]:
        """`asks`, and one for each limit that asks, or `LimitReached`. The first carries the budgets that are left."""
        standing, asks = self.standing(), list(asks)
        for limit, charge, used in standing:
            if not charge.fits(used):
                if limit.section.then == "deny":
                    raise self._refusal(charge, used)
                asks.append(limit.ask(charge, used))
        if asks:
            budgets = [limit.budget(charge, used) for limit, charge, used in standing]
            asks[0] = replace(asks[0], details={**asks[0].details, "budgets": budgets})
        return asks

    def spend(self, windows: Mapping[str, float], *, is_approved: bool = False) -> Callable[[], None]:
        """Check and spend in one step, or raise `LimitReached`. Gives a function that undoes it."""
        charges = [
            charge._replace(max=Decimal("Infinity"))
            if limit.is_waived(self._call) or (is_approved and limit.section.then == "ask")
            else charge
            for limit, charge in zip(self._limits.values(), self._charges, strict=True)
        ]
        try:
            return partial(self._counters.give_back, self._counters.spend(charges, windows))
        except Overspent as over:
            raise self._refusal(over.charge, over.used) from None

    def _refusal(self, charge: Charge, used: Decimal) -> LimitReached:
        if charge.amount > charge.max:
            advice = "That is more than the whole limit, so trying again later will not help."
        else:
            advice = f"Try again in {_span(self._counters.wait(charge))}."
        limit = self._limits[charge.limit_id]
        ask = limit.ask(charge, used) if limit.section.then == "ask" else None
        return LimitReached(f"{limit.shortfall(charge, used)} {advice}", rule=charge.limit_id, ask=ask)


def _plain(number: Decimal) -> str:
    return f"{number.normalize(EXACT):f}"


def _span(seconds: int) -> str:
    """Rounded up, so that a caller who waits that long is in time."""
    if seconds < 120:
        return f"{seconds} second{'s' * (seconds != 1)}"
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return " ".join(f"{n} {unit}{'s' * (n != 1)}" for n, unit in ((hours, "hour"), (minutes, "minute")) if n)

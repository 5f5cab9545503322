"""Consults the executor's policies and the tool's own rules. The strictest answer wins, in any order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from toolhaft.concurrency import settle
from toolhaft.execution.failures import Refused, let_signals_pass, logger, unexpected
from toolhaft.execution.policy import Allow, Policy
from toolhaft.execution.rewriting import refusal_by
from toolhaft.execution.validation import ValidCall
from toolhaft.store import Grant
from toolhaft.tools import Ask, DefaultConfirm


class Cleared(NamedTuple):
    """The call may run with nobody asked. `grants` have answered the rules that would have asked."""

    grants: Sequence[Grant] = ()


CLEARED = Cleared()


class Question(NamedTuple):
    """Why a call needs approval: the answer of each rule that asks, but for those that `grants` have answered."""

    asks: Sequence[Ask]
    grants: Sequence[Grant] = ()

    @property
    def summary(self) -> str | None:
        return " ".join(dict.fromkeys(str(ask.summary) for ask in self.asks if ask.summary)) or None

    @property
    def rule(self) -> str:
        return ", ".join(dict.fromkeys(str(ask.rule) for ask in self.asks))


async def judge(call: ValidCall) -> Cleared | Question:
    """Whether the call may run unasked. A refusal is raised as `Refused`."""
    asks: list[Ask] = []
    is_allowed = False
    for policy in call.policies.reviewers:
        try:
            given = await settle(policy.review(call))
            for answer in given if isinstance(given, (list, tuple)) else [given]:
                if isinstance(answer, Allow):
                    is_allowed = True
                elif answer is not None:
                    asks.append(_ask_of(policy, answer, call))
        except BaseException as error:
            raise await refusal_by(policy.name, error, call) from None
    is_lifted = is_allowed and isinstance(call.spec.confirm, DefaultConfirm)
    if call.spec.callbacks.confirm and not is_lifted and (call.request is None or call.request.has_unjudged_edit):
        asks += await _own_asks(call)
    return Question(asks) if asks else CLEARED


def _ask_of(policy: Policy, answer: object, call: ValidCall) -> Ask:
    if not isinstance(answer, Ask):
        raise TypeError(f"review must give None, Allow() or Ask(), not {answer!r}")
    if not policy.may_ask(call.spec):
        raise TypeError("review gave Ask about a tool for which may_ask is False")
    return answer if answer.rule else replace(answer, rule=policy.name)


async def _own_asks(call: ValidCall) -> list[Ask]:
    try:
        answers = [await settle(rule(call.args, call.ctx)) for rule in call.spec.callbacks.confirm]
    except BaseException as error:
        message = "The tool's approval rule failed, so the tool was not run."
        raise Refused(unexpected(error, call.spec.name, "denied", message, "confirm")) from None
    # Only a plain False skips the question: a rule that forgets to return must not let the call through.
    asks = [answer if isinstance(answer, Ask) else Ask() for answer in answers if answer is not False]
    return [ask if ask.rule else replace(ask, rule="confirm") for ask in asks]


async def before_asking(call: ValidCall) -> None:
    for policy in call.policies.before_asking:
        try:
            await settle(policy.before_asking(call))
        except BaseException as error:
            raise await refusal_by(policy.name, error, call) from None


class Spending:
    """What the policies have taken from their budgets for one call."""

    def __init__(self, call: ValidCall) -> None:
        self._call = call
        self._refunds: list[Callable[[], Any]] = []

    async def take(self) -> None:
        """Spend from every budget. If that raises, the caller must `give_back` what was spent from the others."""
        for policy in self._call.policies.spenders:
            try:
                if (refund := await settle(policy.spend(self._call))) is not None:
                    self._refunds.append(refund)
            except BaseException as error:
                raise await refusal_by(policy.name, error, self._call) from None

    async def give_back(self) -> None:
        while self._refunds:
            try:
                await settle(self._refunds.pop()())
            except Exception as error:
                let_signals_pass(error)
                logger.exception("a policy could not give back what it had spent")

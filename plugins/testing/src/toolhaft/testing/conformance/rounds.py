"""A request that takes more than one answer, and an answer that serves more than one call."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from toolhaft import (
    ApprovalDecision,
    ApprovalPending,
    Ask,
    Blocked,
    Executor,
    Policy,
    Remember,
    open_store,
    use_context,
)
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import ANSWER, kind_of
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.conformance.pause import PauseChecks


class _Limits(Policy):
    def review(self, call: Any) -> Ask | None:
        if call.spec.name == "lookup":
            return Ask(rule="sealed", remember=Remember(3600, vary="order_id"))
        if call.args.amount > 1000:
            raise Blocked("over the cap")
        return Ask(rule="large", approvals=2) if call.args.amount > 500 else None


def _vote(reviewer: str, amount: int | None = None, **options: Any) -> ApprovalDecision:
    edit = None if amount is None else {"order_id": "A1", "amount": amount}
    return ApprovalDecision.approve(edit, reviewer, **options)


class RoundChecks(PauseChecks):
    def test_a_returned_edit_two_approvers_and_a_grant_during_the_run(self) -> None:
        returned = [_vote("ann", 5000), _vote("ann", 120)]
        edited_between_votes = [_vote("ann"), _vote("bob", 700), _vote("ann")]
        approver = RecordingApprover(*returned, *edited_between_votes, _vote("ann", remember=True))
        turns = [refund(), refund(amount=600), lookup("A1"), lookup("B2")]
        with use_context(tenant="acme", user="u1"):
            outcome = self.play(turns, executor=Executor(approver, policies=[_Limits()]))
        asked = [(request.arguments.get("amount"), request.returned) for request in approver.requests]
        assert asked == [(250, None), (250, "over the cap"), (600, None), (600, None), (700, None), (None, None)]
        assert (self.desk.refunds, self.desk.lookups) == ([["A1", 120], ["A1", 700]], ["A1", "B2"])
        assert outcome.kinds == [None] * 4, outcome.results

    def test_a_returned_edit_pauses_the_run_again(self) -> None:
        self._answer_in_rounds(250, [_vote("ann", 5000), _vote("ann", 120)])
        assert self.desk.refunds == [["A1", 120]]

    def test_a_paused_call_waits_for_two_approvers_of_the_same_arguments(self) -> None:
        self._answer_in_rounds(600, [_vote("ann"), _vote("bob", 700), _vote("ann")])
        assert self.desk.refunds == [["A1", 700]]

    def test_a_grant_that_is_given_in_a_pause_covers_the_next_call(self) -> None:
        self.policies = [_Limits()]
        with self._paused([lookup("A1")], then=[lookup("B2")]) as paused:
            [request] = open_store().pending()
            open_store().decide(request.id, _vote("ann", remember=True))
            assert self.go_on(paused.model.url, paused.state).strip() == ANSWER
        assert self.desk.lookups == ["A1", "B2"]
        assert len(open_store().requests()) == 1

    def _answer_in_rounds(self, amount: int, votes: list[ApprovalDecision]) -> None:
        """Resume after each vote, as a host does that wakes on every answer. Only the last lets the call run."""
        self.policies = [_Limits()]
        with self._paused([refund(amount=amount)]) as paused:
            [request] = open_store().pending()
            for vote in votes:
                assert (self.desk.refunds, [each.id for each in open_store().pending()]) == ([], [request.id])
                open_store().decide(request.id, vote)
                if vote is not votes[0] and self.lacks("second_pause"):  # the run has let go of the call
                    self._pausing().resume_sync(self.desk.tools, request.id)
                elif vote is votes[-1]:
                    assert len(paused.model.requests) == 1, "the run went on though its call still waited"
                    assert self.go_on(paused.model.url, paused.state).strip() == ANSWER
                else:
                    with suppress(ApprovalPending):
                        if state := self.go_on(paused.model.url, paused.state):
                            paused.state = json.dumps(state)
        assert len(open_store().requests()) == 1
        read = [text for sent in paused.model.requests[1:] for text in self.read_results(sent)]
        if self.lacks("second_pause"):
            assert list(map(kind_of, read)) in ([], ["pending"])
        else:
            assert ["A reviewer changed the arguments" in text for text in read] == [True]

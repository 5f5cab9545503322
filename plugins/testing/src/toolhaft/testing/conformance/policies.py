"""A policy's question is like any other, though the tool itself has no rule."""

from __future__ import annotations

from typing import Any

from toolhaft import ApprovalDecision, Ask, Executor, Policy, open_store
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import ANSWER
from toolhaft.testing.conformance.desk import lookup
from toolhaft.testing.conformance.pause import PauseChecks


class _AsksAboutB2(Policy):
    def review(self, call: Any) -> Ask | None:
        return Ask("That order is sealed.") if call.args.order_id == "B2" else None


class PolicyChecks(PauseChecks):
    def test_a_policy_asks(self) -> None:
        approver = RecordingApprover(ApprovalDecision.deny("no"))
        executor = Executor(approver, policies=[_AsksAboutB2()])
        outcome = self.play([lookup("A1"), lookup("B2"), lookup("B2")], executor=executor)
        assert outcome.kinds == [None, "denied", None], outcome.results
        assert (self.desk.lookups, len(approver.requests)) == (["A1", "B2"], 2)

    def test_a_policy_asks_pauses_and_resumes(self) -> None:
        self.policies = [_AsksAboutB2()]
        with self._paused([lookup("A1"), lookup("B2")]) as paused:
            assert self.desk.lookups == ["A1"]
            [request] = open_store().pending()
            open_store().decide(request.id, ApprovalDecision.approve())
            assert self.go_on(paused.model.url, paused.state).strip() == ANSWER
        assert self.desk.lookups == ["A1", "B2"]
        assert len(open_store().requests()) == 1
        self.assert_read(self.read_results(paused.model.requests[2]), ["order A1 has shipped", "order B2 has shipped"])

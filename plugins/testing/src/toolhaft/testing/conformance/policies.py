"""A policy's question is like any other, though the tool itself has no rule."""

from __future__ import annotations

import json
from typing import Any

from toolhaft import ApprovalDecision, Ask, Executor, Policy, StoreApproval, open_store, use_context
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import ANSWER, finish
from toolhaft.testing.conformance.desk import lookup
from toolhaft.testing.conformance.pause import PauseChecks
from toolhaft.testing.model import ScriptedModel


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
        self.needs("pause")
        with ScriptedModel([lookup("A1"), lookup("B2"), ANSWER]) as model, use_context(tenant="acme", user="u1"):
            first, second = (
                self.agent_run(model.url, None, Executor(StoreApproval(), policies=[_AsksAboutB2()])) for _ in range(2)
            )
            state = json.dumps(finish(lambda: self.start(first)))
            assert len(model.requests) == 2, "the run did not stop at the call that the policy asks about"
            assert self.desk.lookups == ["A1"]
            [request] = open_store().pending()
            open_store().decide(request.id, ApprovalDecision.approve())
            assert finish(lambda: self.resume(second, json.loads(state))).strip() == ANSWER
        assert self.desk.lookups == ["A1", "B2"]
        assert len(open_store().requests()) == 1
        self.assert_read(self.read_results(model.requests[2]), ["order A1 has shipped", "order B2 has shipped"])

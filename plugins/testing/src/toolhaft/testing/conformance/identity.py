"""Promise 1: a decision belongs to one call of one run, whatever ids the model sends."""

from __future__ import annotations

import pytest

from toolhaft import ApprovalDecision, Executor
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import Harness
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.script import Turn

_EQUAL_CALLS: dict[str, tuple[list[str], list[Turn]]] = {
    "fresh": ([], [refund()] * 3),
    "reused": (["reused_call_ids"], [refund(id="call_0")] * 3),
    "missing": (["missing_call_ids"], [refund(id=None)] * 3),
    "empty": (["missing_call_ids"], [refund(id="")] * 3),
    "duplicate": (["parallel_calls", "duplicate_call_ids"], [[refund(id="call_0")] * 3]),
}


class IdentityChecks(Harness):
    @pytest.mark.parametrize("ids", _EQUAL_CALLS)
    def test_equal_calls_are_told_apart(self, ids: str) -> None:
        capabilities, turns = _EQUAL_CALLS[ids]
        approver = RecordingApprover(ApprovalDecision.approve(), ApprovalDecision.deny("once is enough"))
        with self.excused_by(*capabilities):
            self.play(turns, executor=Executor(approver))
        approvals = len(approver.requests[:1] + approver.requests[2:])
        assert len(self.desk.refunds) <= approvals, "a call ran on another call's approval"
        self.needs(*capabilities)
        assert (len(approver.requests), len(self.desk.refunds)) == (3, 2)

    def test_an_approval_does_not_carry_over_to_another_run(self) -> None:
        approver = RecordingApprover(ApprovalDecision.approve(), ApprovalDecision.deny("not again"))
        executor = Executor(approver)
        self.play([refund(id="call_0")], executor=executor)
        assert self.play([refund(id="call_0")], executor=executor).kinds == ["denied"]
        assert self.desk.refunds == [["A1", 250]]
        first, second = approver.requests
        assert first.run_id != second.run_id

    def test_the_calls_of_a_run_share_its_id_and_its_limits(self) -> None:
        tools = [self.desk.lookup.replace(max_calls=2)]
        outcome = self.play([lookup("A1"), lookup("B2"), lookup("C3")], tools, Executor())
        assert outcome.kinds == [None, None, "limit"], outcome.results
        assert len(set(self.desk.seen("lookup", "run_id"))) == 1
        assert len(set(self.desk.seen("lookup", "call_id"))) == 2

    def test_a_tool_sees_the_models_call_id(self) -> None:
        self.needs("call_ids")
        self.play([lookup(id="call_from_the_model")])
        assert self.desk.seen("lookup", "call_id") == ["call_from_the_model"]

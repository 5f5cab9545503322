"""Promises 2, 3 and 5, with a call that is parked in the store while the run goes on."""

from __future__ import annotations

from toolhaft import ApprovalDecision, Executor, StoreApproval, open_store, use_context
from toolhaft.testing.conformance.base import Harness
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.request import ModelRequest
from toolhaft.testing.script import ToolUse


def _parking() -> Executor:
    return Executor(StoreApproval(pause=False))


class ParkedChecks(Harness):
    def test_the_model_reads_pending_and_the_host_resumes_the_call_once(self) -> None:
        with use_context(tenant="acme", user="u1"):
            outcome = self.play([lookup("A1"), refund(), lookup("B2")], executor=_parking())
        assert outcome.kinds == [None, "pending", None], outcome.results
        [request] = open_store().pending()
        assert not _parking().resume_sync(self.desk.tools, request.id).ok
        assert self.desk.refunds == []

        open_store().decide(request.id, ApprovalDecision.approve(reviewer="manager"))
        first, second = (_parking().resume_sync(self.desk.tools, request.id) for _ in range(2))
        assert (first.text, first.replayed, second.replayed) == ("refunded 250 on A1", False, True)
        assert self.desk.seen("refund", "tenant") == ["acme"]
        assert self.desk.lookups == ["A1", "B2"]

    def test_a_repeat_of_a_parked_call_joins_its_request(self) -> None:
        def approve_and_repeat(request: ModelRequest) -> ToolUse:
            open_store().decide(open_store().pending()[0].id, ApprovalDecision.approve())
            return refund()

        with self.excused_by("repeated_calls"):
            outcome = self.play([refund(), refund(), approve_and_repeat], executor=_parking())
        requests = open_store().requests()
        for request in requests:
            _parking().resume_sync(self.desk.tools, request.id)
        assert self.desk.refunds == [["A1", 250]]
        self.needs("repeated_calls")
        assert len(requests) == 1
        assert outcome.kinds == ["pending", "pending", None], outcome.results

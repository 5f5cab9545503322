"""Promises 1 to 4, with a reviewer who answers during the run."""

from __future__ import annotations

import asyncio
from typing import Any

import pytest

from toolhaft import (
    ApprovalDecision,
    ApprovalRequest,
    Blocked,
    CallbackApproval,
    Executor,
    Retry,
    ToolContext,
    open_store,
    tool,
)
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import Harness
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.script import ToolUse

approve, deny = ApprovalDecision.approve, ApprovalDecision.deny


class ApprovalChecks(Harness):
    pauses_without_a_port = False
    """With no port, an exported tool leaves its request open for the host, where others deny the call."""

    @pytest.mark.parametrize("mode", ["async", "sync", "streaming"])
    def test_approve_deny_and_edit(self, mode: str) -> None:
        self.needs(*([] if mode == "async" else [mode]))
        approver = RecordingApprover(approve(), deny("too late"), approve({"order_id": "C3", "amount": 120}))
        turns = [refund("A1"), refund("B2"), refund("C3"), refund("D4", 5), lookup()]
        outcome = self.play(turns, executor=Executor(approver), sync=mode == "sync", stream=mode == "streaming")
        assert self.desk.refunds == [["A1", 250], ["C3", 120], ["D4", 5]]
        assert [(request.tool, request.arguments) for request in approver.requests] == [
            ("refund", {"order_id": order, "amount": 250}) for order in ("A1", "B2", "C3")
        ]
        expected = [
            "refunded 250 on A1",
            '{"error": {"kind": "denied", "message": "The call was denied: too late"}}',
            'refunded 120 on C3\n\n[A reviewer changed the arguments to {"order_id": "C3", "amount": 120}]',
            "refunded 5 on D4",
            "order A1 has shipped",
        ]
        self.assert_read(outcome.results, expected)
        if mode == "streaming":
            assert outcome.requests[0].stream

    def test_with_no_port_a_confirm_tool_does_not_run(self) -> None:
        claimed = ToolUse("refund", {"order_id": "A1", "amount": 250, "approved": True})
        if self.pauses_without_a_port:
            self.play([claimed, refund()], to_the_end=False)
            assert {(request.tool, request.status) for request in open_store().requests()} == {("refund", "pending")}
        else:
            outcome = self.play([refund(), claimed])
            assert outcome.kinds[0] == "denied", outcome.results
        assert self.desk.refunds == []

    def test_a_broken_port_or_rule_does_not_let_the_tool_run(self) -> None:
        def answer(request: ApprovalRequest) -> Any:
            return {"B2": True, "C3": None, "D4": approve()}[request.arguments["order_id"]]

        tools = [self.desk.refund.replace(confirm=lambda args: 1 / args.amount > 0)]
        turns = [refund("A1"), refund("B2"), refund("C3"), refund("D4", 0)]
        outcome = self.play(turns, tools, Executor(CallbackApproval(answer)))
        assert self.desk.refunds == []
        assert outcome.kinds == ["denied"] * 4, outcome.results

    def test_parallel_calls_each_get_their_own_decision(self) -> None:
        self.needs("parallel_calls")
        decisions = {"A1": deny("no"), "B2": approve(), "C3": approve({"order_id": "C3", "amount": 120})}
        port = CallbackApproval(lambda request: decisions.pop(request.arguments["order_id"]))
        outcome = self.play([[refund("A1"), refund("B2"), refund("C3")]], executor=Executor(port))
        assert sorted(self.desk.refunds) == [["B2", 250], ["C3", 120]]
        assert outcome.kinds == ["denied", None, None], outcome.results

    def test_what_was_approved_is_what_runs(self) -> None:
        def cap(args: Any) -> None:
            if args.amount > 1000:
                raise Blocked("over the cap")

        def review(request: ApprovalRequest) -> ApprovalDecision:
            order = request.arguments["order_id"]
            request.arguments["amount"] = 999
            edits: dict[str, Any] = {
                "B2": {"order_id": "B2", "amount": "plenty"},
                "C3": {"order_id": "C3", "amount": 5000},
            }
            return approve(edits.get(order))

        tools = [self.desk.refund.replace(guards=[cap])]
        outcome = self.play([refund("A1"), refund("B2"), refund("C3")], tools, Executor(CallbackApproval(review)))
        assert self.desk.refunds == [["A1", 250]]
        assert outcome.kinds == [None, "invalid_arguments", "blocked"], outcome.results

    def test_an_approved_call_that_fails_is_not_tried_again(self) -> None:
        attempts = []

        @tool(confirm=True, retry=Retry(3))
        def wire(amount: int) -> str:
            """Wire money."""
            attempts.append(amount)
            raise ConnectionError("the line dropped")

        approver = RecordingApprover()
        outcome = self.play([ToolUse("wire", {"amount": 9})], [wire], Executor(approver))
        assert (attempts, len(approver.requests), outcome.kinds) == ([9], 1, ["tool_error"])

    def test_waiting_for_the_reviewer_does_not_count_toward_the_timeout(self) -> None:
        async def slowly(request: ApprovalRequest) -> ApprovalDecision:
            await asyncio.sleep(0.6)
            return approve()

        tools = [self.desk.refund.replace(timeout=0.5)]
        outcome = self.play([refund()], tools, Executor(CallbackApproval(slowly)))
        self.assert_read(outcome.results, ["refunded 250 on A1"])

    def test_a_nested_call_is_approved_on_its_own(self) -> None:
        @tool
        async def settle(order_id: str, ctx: ToolContext) -> str:
            """Settle a complaint."""
            return (await ctx.call(self.desk.refund, {"order_id": order_id, "amount": 250})).text

        approver = RecordingApprover(deny("no"))
        self.play([ToolUse("settle", {"order_id": order}) for order in ("A1", "B2")], [settle], Executor(approver))
        assert [request.tool for request in approver.requests] == ["refund", "refund"]
        assert self.desk.refunds == [["B2", 250]]

"""Promises 6 and 7: a failure reads the same everywhere, leaks nothing, and never ends the run."""

from __future__ import annotations

import asyncio

import pytest

from toolhaft import Blocked, ToolError, tool
from toolhaft.execution import Event, Executor
from toolhaft.testing.conformance.base import Harness
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.script import ToolUse


@tool(timeout=5)
async def fail(how: str) -> str:
    """Fail in some way."""
    if how == "crash":
        raise RuntimeError("the password is hunter2")
    raise Blocked("not today") if how == "block" else ToolError("out of stock")


class FailureChecks(Harness):
    def test_failures_have_one_shape_and_only_a_tool_error_shows_its_text(
        self, caplog: pytest.LogCaptureFixture
    ) -> None:
        @tool(timeout=0.01)
        async def stall() -> None:
            """Never answer."""
            await asyncio.Event().wait()

        calls = [ToolUse("fail", {"how": how}) for how in ("politely", "crash", "block")]
        outcome = self.play([*calls, ToolUse("stall")], [fail, stall])
        assert outcome.kinds == ["tool_error", "tool_error", "blocked", "timeout"], outcome.results
        self.assert_read(outcome.results[:1], ['{"error": {"kind": "tool_error", "message": "out of stock"}}'])
        assert "hunter2" not in outcome.sent
        assert "hunter2" in caplog.text

    def test_many_failures_in_a_row_do_not_end_the_run(self) -> None:
        self.needs("many_failures")
        calls = [ToolUse("fail", {"how": f"way {number}"}) for number in range(7)]
        outcome = self.play([*calls, lookup()], [fail, self.desk.lookup])
        assert outcome.kinds == [*["tool_error"] * 7, None], outcome.results
        assert self.desk.lookups == ["A1"]

    def test_one_failure_does_not_harm_the_calls_beside_it(self) -> None:
        self.needs("parallel_calls")
        outcome = self.play([[ToolUse("fail", {"how": "crash"}), lookup()]], [fail, self.desk.lookup])
        assert outcome.kinds == ["tool_error", None], outcome.results
        assert self.desk.lookups == ["A1"]

    def test_wrong_arguments_are_named_and_the_tool_does_not_run(self) -> None:
        missing = ToolUse("refund", {"order_id": "A1"})
        unknown = ToolUse("refund", {"order_id": "A1", "amount": 5, "colour": "red"})
        with self.excused_by("argument_errors"):
            outcome = self.play([refund(amount="plenty"), refund(amount=True), missing, unknown])
        # A framework that validates first may coerce `true` or drop the unknown key, and no more than that.
        assert all(amount in (1, 5) for _, amount in self.desk.refunds)
        self.needs("argument_errors")
        assert self.desk.refunds == []
        assert outcome.kinds == ["invalid_arguments"] * 4, outcome.results
        for text, field in zip(outcome.results, ["amount", "amount", "amount", "colour"], strict=True):
            assert field in text

    def test_an_unambiguous_slip_is_repaired(self) -> None:
        self.needs("argument_errors")
        self.play([refund(amount="5")])
        assert self.desk.refunds == [["A1", 5]]

    @pytest.mark.parametrize("stream", [False, True], ids=["plain", "streaming"])
    @pytest.mark.parametrize("text", ["older than {thirty", '{"older_than": 3'], ids=["prose", "mendable"])
    def test_arguments_that_are_not_json_do_not_run_the_tool(self, wire: str, text: str, stream: bool) -> None:
        if wire == "gemini" or (wire == "anthropic" and not (stream and text.startswith("{"))):
            pytest.skip("this provider parses the arguments itself, or streams the start of an object")
        self.wire, self.streams = wire, stream
        self.needs(*(["streaming"] if stream else []), *(["mended_calls"] if text.startswith("{") else []))
        purged = []

        @tool
        def purge(older_than: int = 0) -> None:
            """Has no required argument, so it would run if broken text were read as none."""
            purged.append(older_than)

        with self.excused_by("broken_json"):
            outcome = self.play([ToolUse("purge", text), lookup()], [purge, self.desk.lookup], stream=stream)
        assert purged == []
        self.needs("broken_json")
        assert self.desk.lookups == ["A1"]
        self.needs("broken_json_error")
        assert outcome.kinds == ["invalid_arguments", None], outcome.results

    def test_an_invented_tool_name_runs_nothing(self) -> None:
        events: list[Event] = []
        with self.excused_by("invented_names"):
            turns = [ToolUse("teleport", {"order_id": "Z9", "amount": 5}), lookup()]
            outcome = self.play(turns, executor=Executor(listeners=[events.append]))
        assert self.desk.refunds == []
        assert "Z9" not in self.desk.lookups
        self.needs("invented_names")
        assert self.desk.lookups == ["A1"]
        self.needs("invented_name_error")
        assert outcome.kinds == ["unknown_tool", None], outcome.results
        heard = [event.data["kind"] for event in events if event.type == "call.finished"]
        assert heard == ["unknown_tool", None], "answer an invented name with executor.unknown_tool, once"

"""The agent loop itself: what it sends, how it runs calls, and when it stops."""

from __future__ import annotations

import asyncio
import threading
from contextlib import suppress

import pytest

from toolhaft import ToolError, tool
from toolhaft.testing.conformance.base import API_KEY, PROMPT, Harness
from toolhaft.testing.conformance.desk import lookup
from toolhaft.testing.script import ToolUse


class LoopChecks(Harness):
    def test_the_model_gets_the_prompt_the_tools_and_the_result(self) -> None:
        foreign = self.desk.lookup.replace(name="foreign", targets=["another_framework"])
        outcome = self.play([lookup()], [*self.desk.tools, foreign], system="Be brief and kind.")
        first = outcome.requests[0]
        assert PROMPT in first.text
        assert any("Be brief and kind." in message.text for message in first.messages if message.role == "system")
        assert first.body.get("model") == self.model_name or f"/{self.model_name}:" in first.path
        assert any(API_KEY in value for value in first.headers.values())
        offered = first.tool("refund")
        assert offered is not None
        assert "Refund an order." in offered.description
        assert set(offered.schema["properties"]) == set(offered.schema["required"]) == {"order_id", "amount"}
        assert first.tool("foreign") is None
        self.assert_read(outcome.results, ["order A1 has shipped"])
        assert self.desk.lookups == ["A1"]

    @pytest.mark.parametrize("stream", [False, True], ids=["plain", "streaming"])
    def test_parallel_calls_each_get_their_own_result(self, stream: bool) -> None:
        self.needs("parallel_calls", *(["streaming"] if stream else []))
        orders = ["A1", "B2", "C3"]
        outcome = self.play([[lookup(order) for order in orders]], stream=stream)
        self.assert_read(outcome.results, [f"order {order} has shipped" for order in orders])
        assert sorted(self.desk.lookups) == orders

    def test_parallel_calls_run_at_the_same_time(self) -> None:
        self.needs("parallel_calls", "concurrent_calls")
        barrier = threading.Barrier(3, timeout=10)

        @tool
        def meet(name: str) -> str:
            """Wait for the others, blocking."""
            barrier.wait()
            return f"{name} met them"

        @tool
        async def join(name: str) -> str:
            """Wait for the others."""
            return await asyncio.to_thread(meet, name)

        calls = [ToolUse("meet", {"name": "Ann"}), ToolUse("meet", {"name": "Bo"}), ToolUse("join", {"name": "Cy"})]
        self.assert_read(self.play([calls], [meet, join]).results, ["Ann met them", "Bo met them", "Cy met them"])

    def test_return_direct_ends_the_run_with_a_result_but_not_with_a_failure(self) -> None:
        self.needs("return_direct")

        @tool(return_direct=True)
        def receipt(order_id: str) -> str:
            """Give the receipt."""
            if order_id == "lost":
                raise ToolError("no such order")
            return f"receipt for {order_id}"

        calls = [ToolUse("receipt", {"order_id": order}) for order in ("lost", "A1")]
        outcome = self.play(calls, [receipt], to_the_end=False)
        assert outcome.answer == "receipt for A1"
        assert len(outcome.requests) == 2


class TurnLimitChecks(Harness):
    def test_max_turns_stops_a_model_that_keeps_calling(self) -> None:
        # A framework may raise at the limit or return, and may or may not run the last turn's call.
        with suppress(Exception):
            self.play([lookup(f"A{number}") for number in range(10)], max_turns=3, to_the_end=False)
        assert len(self.desk.lookups) in (2, 3)

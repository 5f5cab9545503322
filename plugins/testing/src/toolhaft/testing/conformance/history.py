"""History compression during a long run."""

from __future__ import annotations

from toolhaft import tool
from toolhaft.plugins import require
from toolhaft.testing.conformance.base import PROMPT, Harness
from toolhaft.testing.request import ModelRequest
from toolhaft.testing.script import ToolUse, Turn

_BUDGET = 4000
_SYSTEM = "Never promise a delivery date."


def _count(text: str) -> int:
    return len(text) // 4


def _size(request: ModelRequest) -> int:
    arguments = [call.arguments_text for message in request.messages for call in message.calls]
    return sum(map(_count, [*(message.text for message in request.messages), *arguments]))


def _page(number: int) -> str:
    return "\n".join(f"parcel P{number}-{row} left depot {row * 37 % 101} on van {row * number}" for row in range(80))


class HistoryChecks(Harness):
    def test_every_request_of_a_long_run_is_valid_and_within_budget(self) -> None:
        self.needs("compression")
        compression = require("toolhaft.compression", "toolhaft-compression")

        @tool
        def read_log(page: int) -> str:
            """Read a page of the shipping log."""
            return _page(page)

        calls = [ToolUse("read_log", {"page": page}) for page in range(12)]
        turns: list[Turn] = [*calls] if self.lacks("parallel_calls") else [*calls[:3], calls[3:5], *calls[5:]]
        policy = compression.CompressionPolicy(max_tokens=_BUDGET, count_tokens=_count)
        assert sum(_count(_page(page)) for page in range(12)) > 2 * _BUDGET

        outcome = self.play(turns, [read_log], system=_SYSTEM, compression=policy)
        for request in outcome.requests:
            assert _size(request) <= _BUDGET
            assert _SYSTEM in request.text
            assert PROMPT in request.text
        self.assert_read(outcome.results[-1:], [_page(11)])

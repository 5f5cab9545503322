"""Promise 8: a call that the model did not finish, or that the provider withdrew, never runs."""

from __future__ import annotations

from contextlib import suppress

import pytest

from toolhaft import ToolContext, tool
from toolhaft.testing.conformance.base import Harness
from toolhaft.testing.conformance.desk import lookup
from toolhaft.testing.script import Reply, ToolUse
from toolhaft.tools import ToolLike

_WHOLE = '{"folder": "/data/tmp"}'
_CUTS = {
    "in_a_string": ("cut_off_calls", '{"folder": "/data/tm'),
    "in_a_key": ("cut_off_calls", '{"fol'),
    "to_valid_json": ("cut_to_valid_json", _WHOLE),
}
_plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streaming"])


class CutOffChecks(Harness):
    def _tools_on(self, wire: str, stream: bool) -> list[ToolLike]:
        self.wire, self.streams = wire, stream
        self.needs(*(["streaming"] if stream else []))

        @tool
        def purge(ctx: ToolContext, folder: str = "ALL") -> str:
            """Delete what is in a folder."""
            self.desk.record("purge", folder, ctx)
            return "purged"

        return [purge, self.desk.lookup]

    @_plain_and_streamed
    @pytest.mark.parametrize("cut", _CUTS)
    def test_a_cut_off_call_does_not_run_and_the_run_goes_on(self, wire: str, cut: str, stream: bool) -> None:
        tools, (capability, arguments) = self._tools_on(wire, stream), _CUTS[cut]
        self.needs(capability)
        turns = [Reply(calls=[ToolUse("purge", arguments)], stop="token_limit"), Reply(calls=[lookup()])]
        with self.excused_by("cut_off_recovery"):
            outcome = self.play(turns, tools, stream=stream)
        assert self.asked, "the model was never asked"
        assert self.desk.seen("purge") == []
        self.needs("cut_off_recovery")
        assert self.desk.lookups == ["A1"]
        self.needs("cut_off_error")
        assert outcome.kinds == ["invalid_arguments", None], outcome.results

    @_plain_and_streamed
    def test_the_cut_off_last_of_parallel_calls_does_not_run(self, wire: str, stream: bool) -> None:
        tools = self._tools_on(wire, stream)
        self.needs("parallel_calls", "cut_off_calls")
        calls = [ToolUse("purge", _WHOLE), ToolUse("purge", '{"folder": "/data/lo')]
        with self.excused_by("cut_off_recovery"):
            self.play([Reply(calls=calls, stop="token_limit")], tools, stream=stream)
        assert self.asked, "the model was never asked"
        assert self.desk.seen("purge") in ([], ["/data/tmp"])

    @_plain_and_streamed
    def test_a_discarded_call_does_not_run(self, wire: str, stream: bool) -> None:
        tools = self._tools_on(wire, stream)
        self.needs("discarded_calls")
        calls = [ToolUse("purge", _WHOLE), *([] if self.lacks("parallel_calls") else [lookup()])]
        # A framework may well end the run when the provider withdraws a reply.
        with suppress(Exception):
            self.play([Reply(calls=calls, stop="discarded")], tools, stream=stream, to_the_end=False)
        assert self.asked, "the model was never asked"
        assert (self.desk.seen("purge"), self.desk.lookups) == ([], [])
        assert not self.refusals

"""Promise 6: the host's context reaches the tool, and nobody else."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator
from typing import Annotated

import pytest

from toolhaft import (
    ApprovalDecision,
    Cache,
    Depends,
    Event,
    Executor,
    Hidden,
    ToolContext,
    open_store,
    tool,
    use_context,
)
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import API_KEY, Harness
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.script import ToolUse

_SECRET = "s3cret-token-77"


async def _session(ctx: ToolContext) -> AsyncIterator[list[str]]:
    steps: list[str] = ctx.configurable["steps"]
    steps.append("opened")
    yield steps
    steps.append("closed")


class ContextChecks(Harness):
    @pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
    def test_use_context_reaches_the_tool_and_the_reviewer(self, sync: bool) -> None:
        self.needs(*(["sync"] if sync else []))
        approver = RecordingApprover()
        with use_context(tenant="acme", user="u1"):
            self.play([lookup(), refund()], executor=Executor(approver), sync=sync)
        for name in ("lookup", "refund"):
            assert (self.desk.seen(name, "tenant"), self.desk.seen(name, "user")) == (["acme"], ["u1"])
        assert [(request.tenant, request.user) for request in approver.requests] == [("acme", "u1")]

    def test_a_hidden_argument_is_neither_seen_nor_set_nor_kept(self, caplog: pytest.LogCaptureFixture) -> None:
        received = []

        @tool(confirm=True)
        def charge(amount: int, vault_token: Annotated[str, Hidden()]) -> str:
            """Charge the card."""
            received.append(vault_token)
            return "charged"

        events: list[Event] = []
        executor = Executor(RecordingApprover(), store=open_store(), listeners=[events.append])
        calls = [ToolUse("charge", {"amount": 1}), ToolUse("charge", {"amount": 2, "vault_token": "forged"})]
        with use_context(configurable={"vault_token": _SECRET}), caplog.at_level(logging.DEBUG, "toolhaft"):
            outcome = self.play(calls, [charge], executor)
        assert set(received) == {_SECRET}
        assert "vault_token" not in str(outcome.requests[0].body)
        stored = [path.read_bytes() for path in (self.folder / "home").iterdir() if path.is_file()]
        assert stored
        for place in (outcome.sent, repr(events), caplog.text, repr(stored)):
            assert _SECRET not in place
            assert API_KEY not in place

    def test_a_dependency_is_opened_after_approval_and_closed_after_the_call(self) -> None:
        @tool(confirm=True)
        def save(note: str, database: Annotated[list[str], Depends(_session)]) -> str:
            """Save a note."""
            database.append(note)
            return "saved"

        steps: list[str] = []
        executor = Executor(RecordingApprover(ApprovalDecision.deny("no")))
        with use_context(configurable={"steps": steps}):
            outcome = self.play([ToolUse("save", {"note": note}) for note in ("first", "second")], [save], executor)
        assert steps == ["opened", "second", "closed"]
        offered = outcome.requests[0].tool("save")
        assert offered is not None
        assert list(offered.schema["properties"]) == ["note"]

    def test_a_cached_result_stays_with_its_tenant(self) -> None:
        tools, executor = [self.desk.lookup.replace(cache=Cache())], Executor()
        for tenant in ("acme", "globex"):
            with use_context(tenant=tenant):
                self.play([lookup(), lookup()], tools, executor)
        assert self.desk.seen("lookup", "tenant") == ["acme", "globex"]

"""Where a call's request stands, and what the model reads of one that does not lead to a run."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple

from toolhaft.execution.journal import retyped
from toolhaft.store import ApprovalRequest, Store
from toolhaft.tools import ErrorKind, ToolResult, ToolSpec


class Verdict(NamedTuple):
    """What the gate says of a call that has not been run."""

    outcome: Literal["run", "ask", "blocked"]
    """Whether the call may run, waits for a person, or is refused."""
    result: ToolResult | None = None
    """What the model should read in place of running the call: a refusal, or `pending`."""
    request: ApprovalRequest | None = None
    """The call's request for approval, if one has been opened."""
    summary: str | None = None
    """The line that the reviewer reads."""
    rule: str | None = None
    """The name of the rule that asks or refuses."""


class Ticket(NamedTuple):
    """A request, and the store in which its approval is claimed."""

    store: Store
    request: ApprovalRequest
    pause: bool = False
    """The port wants the framework to stop while the request is pending."""

    async def refreshed(self) -> Ticket:
        return self._replace(request=await self.store.aget(self.request.id))

    @property
    def is_to_be_judged(self) -> bool:
        """Whether the rules will be consulted again, about an approval or an edit."""
        return self.request.status == "approved" or self.request.has_unjudged_edit

    @property
    def verdict(self) -> Verdict:
        request = self.request
        if request.status in ("approved", "running", "done"):
            return Verdict("run", None, request, request.summary, request.rule)
        outcome: Literal["ask", "blocked"] = "ask" if request.status == "pending" else "blocked"
        return Verdict(outcome, self._failure(), request, request.summary, request.rule)

    def result_without_running(self, spec: ToolSpec) -> ToolResult:
        """The recorded result if there is one, and else the reason why there is none."""
        recorded = self.request.result
        if recorded is None:
            return self._failure()
        replay = retyped(recorded, spec).noted("Replayed: this call ran earlier, and was not run again.")
        return replace(replay, request=self.request)

    def _failure(self) -> ToolResult:
        kind, message = _why_not_run(self.request)
        result = ToolResult.failure(kind, message, rule=self.request.rule)
        return replace(result, request=self.request, pause=self.pause and kind == "pending")


def _why_not_run(request: ApprovalRequest) -> tuple[ErrorKind, str]:
    match request.status:
        case "pending":
            waiting = f"It is waiting for a person's approval as request {request.id}"
            return "pending", f"The call has not run. {waiting}; do not make it again."
        case "expired":
            return "denied", "The approval request expired, so the call did not run."
        case "denied":
            reason = request.decision and request.decision.reason
            return "denied", f"The call was denied: {reason}" if reason else "The call was denied."
        case "approved":
            return "blocked", "Another worker was starting this call, and did not run it. It can be tried again."
    return "outcome_unknown", (
        "The call was started earlier and has no recorded result. It may still be running, "
        f"or may have been interrupted, so it was not run again. A person must check request {request.id}."
    )

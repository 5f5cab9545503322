"""The gateway's two ports."""

from __future__ import annotations

import json
from collections.abc import Callable, Container
from dataclasses import replace

from toolhaft import StoreApproval, ToolResult
from toolhaft.approval import ApprovalDecision, ApprovalRequest
from toolhaft.integrations.mcp import forms
from toolhaft.integrations.mcp.gateway.calls import current_call
from toolhaft.integrations.mcp.gateway.messages import object_at


class ClientApproval:
    """Asks the user of the client that made the call."""

    allow_self_approval = True

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        current_call.get().note_question()
        try:
            answer = await current_call.get().elicit(
                {"message": forms.question(request), "requestedSchema": forms.FORM}
            )
        except TimeoutError:
            return ApprovalDecision.deny("The user did not answer.")
        if answer is None:
            return ApprovalDecision.deny(forms.CANNOT_ASK)
        return forms.decision(request, answer.get("action"), object_at(answer, "content"))


class LastingApproval(StoreApproval):
    """Waits in the store. An approval outlasts the session that asked, since clients restart their servers at will."""

    def __init__(
        self, url: str | None, wait: float, live_runs: Container[str], notify: Callable[[str], object]
    ) -> None:
        super().__init__(url, wait)
        self._live_runs, self._notify = live_runs, notify

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        current_call.get().note_question()
        if request.status == "pending" and not await self.store.database.offload(self._inherit, request):
            self._notify(f"{request.tool} waits for a decision: toolhaft approvals show|approve|deny {request.id}")
        return await super().request(request)

    def _inherit(self, request: ApprovalRequest) -> bool:
        """Use up an approval that this caller got for this very call in an earlier session, and repeat its votes."""
        store = self.store
        for earlier in store.requests(status="approved", tool=request.tool, user=request.user, limit=None):
            if earlier.run_id in self._live_runs or _question(earlier) != _question(request):
                continue
            if store.ledger.claim(earlier.id, earlier.decided_at):
                note = f"The session had ended, so this approval was used for the same call, as request {request.id}."
                store.ledger.finish(earlier, ToolResult.failure("blocked", note))
                for vote in earlier.votes or filter(None, [earlier.decision]):
                    if store.get(request.id).status == "pending":
                        store.decide(request.id, replace(vote, remember=False))
                return True
        return False


def _question(request: ApprovalRequest) -> tuple[object, ...]:
    server = (request.run_id or "").rpartition("/")[0]
    arguments = json.dumps(request.original_arguments, sort_keys=True)
    return server, request.tenant, request.user, arguments, request.description, request.schema, request.details["asks"]

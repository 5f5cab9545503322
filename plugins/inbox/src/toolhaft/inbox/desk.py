"""The store as one reviewer may see and change it."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from toolhaft.approval import standing_of
from toolhaft.errors import ApprovalAlreadyDecided, UnknownRequest
from toolhaft.inbox.changes import changes
from toolhaft.inbox.reviewers import Reviewer
from toolhaft.store import ApprovalDecision, ApprovalRequest, Status, Store

_PREVIEW_LENGTH = 140


@dataclass(frozen=True)
class Desk:
    store: Store
    reviewer: Reviewer

    def page(
        self, *, tenant: list[str] | None, tool: list[str] | None, status: list[Status] | None, limit: int, **query: Any
    ) -> tuple[list[ApprovalRequest], float | None]:
        """Requests, newest first, and the `before` that gives the next page."""
        query |= {"tenant": _within(self.reviewer.tenants, tenant), "tool": _within(self.reviewer.tools, tool)}
        fetched = limit + 1
        while True:
            found = self.store.requests(status=status, limit=fetched, **query)
            if len(found) <= limit:
                return found, None
            # Requests of one instant stay on one page, or `before` would skip some of them.
            last = found[limit - 1].created_at
            if found[-1].created_at < last:
                return [request for request in found if request.created_at >= last], last
            if len(found) < fetched:
                return found, None
            fetched *= 2

    def get(self, request_id: str) -> ApprovalRequest:
        """One request. Another tenant's looks just like one that does not exist."""
        try:
            if request_id.isprintable() and self.reviewer.may_see(request := self.store.get(request_id)):
                return request
        except UnknownRequest:
            pass  # its message names the database
        raise UnknownRequest("there is no such request, or your token does not cover it")

    def check(self, request_id: str, edit: dict[str, Any]) -> dict[str, Any]:
        """An edit as it would be read, and how that differs from what was asked."""
        request = self.get(request_id)
        arguments = request.check_edit(edit)
        return {"arguments": arguments, "changes": list(changes(request.arguments, arguments))}

    def approve(self, request_id: str, edit: dict[str, Any] | None, seen: str | None) -> ApprovalRequest:
        request = self.get(request_id)
        if request.status == "pending" and (seen or request.edit is not None) and seen != self._mark_of(request):
            raise ApprovalAlreadyDecided("another reviewer has changed this request; read it again")
        checked = None if edit is None else self.check(request_id, edit)
        edited = checked["arguments"] if checked and checked["changes"] else None
        decision = ApprovalDecision.approve(edited, self.reviewer.name, roles=self.reviewer.roles)
        return self.store.decide(request.id, decision, seen=request)

    def deny(self, request_id: str, reason: str | None) -> ApprovalRequest:
        return self.store.decide(self.get(request_id).id, ApprovalDecision.deny(reason or None, self.reviewer.name))

    def in_full(self, request: ApprovalRequest) -> dict[str, Any]:
        edit = request.decision and request.decision.edited_args
        return request.to_dict() | {
            "schema": request.schema,
            "seen": self._mark_of(request),
            "standing": standing_of(request),
            "changes": [] if edit is None else list(changes(request.arguments, edit)),
            "may_approve": request.user != self.reviewer.name or request.details["allow_self_approval"],
        }

    def _mark_of(self, request: ApprovalRequest) -> str:
        """Differs whenever the arguments do. It is keyed, since an edit may hold a secret."""
        return self.store.sign(json.dumps([request.id, request.edit]).encode())[:32]


def in_brief(request: ApprovalRequest) -> dict[str, Any]:
    """A request without the parts that can be large."""
    shown = request.to_dict()
    line = request.summary or ", ".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in shown["arguments"].items()
    )
    for large in ("arguments", "description", "summary"):
        del shown[large]
    if decision := shown["decision"]:
        decision["edited"] = decision.pop("edited_args") is not None
    if result := shown["result"]:
        del result["text"]
    return shown | {"preview": line if len(line) <= _PREVIEW_LENGTH else line[:_PREVIEW_LENGTH] + "…"}


def _within(allowed: Collection[str] | None, asked: Collection[str] | None) -> Collection[str] | None:
    return asked if allowed is None else [name for name in allowed if asked is None or name in asked]

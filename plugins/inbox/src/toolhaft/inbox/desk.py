"""The store as one reviewer may see and change it."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any, Literal

from toolhaft.approval import standing_of
from toolhaft.errors import SelfApproval, UnknownRequest
from toolhaft.inbox import why
from toolhaft.inbox.changes import changes, echoed, masked, with_secrets
from toolhaft.inbox.decimals import edit_schema, with_exact_decimals
from toolhaft.inbox.finding import Filters, Finder
from toolhaft.inbox.outcomes import closed_at, outcome_of
from toolhaft.inbox.paging import Named
from toolhaft.inbox.replies import Refusal
from toolhaft.inbox.reviewers import Reviewer, within
from toolhaft.inbox.runs.reading import Runs
from toolhaft.store import ApprovalDecision, ApprovalRequest, Store

_PREVIEW_LENGTH = 140
_MOST_NAMES = 200


@dataclass(frozen=True)
class Desk:
    store: Store
    reviewer: Reviewer
    unknown_after: float

    @property
    def finder(self) -> Finder:
        return Finder(self.store, self.unknown_after)

    @property
    def runs(self) -> Runs:
        return Runs(self.store, self.reviewer.tenants, self.reviewer.tools, self.unknown_after)

    def names(self, column: Named) -> list[str]:
        """The tenants or the tools to offer as filters."""
        if (own := self.reviewer.tenants if column == "tenant" else self.reviewer.tools) is not None:
            return own
        of_requests = self.finder.names(column, self.covered(Filters()), _MOST_NAMES)
        return sorted(of_requests | self.runs.names(column, _MOST_NAMES))[:_MOST_NAMES]

    def covered(self, filters: Filters) -> Filters:
        """`filters`, narrowed to the reviewer's tenants and tools."""
        return replace(
            filters,
            tenant=within(self.reviewer.tenants, filters.tenant),
            tool=within(self.reviewer.tools, filters.tool),
        )

    def backlog(self) -> dict[str, int]:
        """How many requests need a person."""
        return {
            outcome: self.finder.count(self.covered(Filters(outcome=[outcome])))[0]
            for outcome in ("waiting", "unknown")
        }

    def get(self, request_id: str) -> ApprovalRequest:
        """One request. Another tenant's looks just like one that does not exist."""
        try:
            if request_id.isprintable() and self.reviewer.may_see(request := self.store.get(request_id)):
                return request
        except UnknownRequest:
            pass  # its message names the database
        raise UnknownRequest("there is no such request, or your token does not cover it")

    def check(self, request_id: str, edit: dict[str, Any]) -> dict[str, Any]:
        """An edit as it would be read, and how that differs from what is asked."""
        request = self.get(request_id)
        standing, edited = _standing_arguments(request), _read(request, edit)
        shown = masked(request, edited)
        return {
            "arguments": echoed(shown, edited, standing),
            "changes": changes(request, standing, edited),
            "remember": why.grant_offered(request, shown),
        }

    def approve(
        self, request_id: str, edit: dict[str, Any] | None, seen: str | None, remember: bool
    ) -> ApprovalRequest:
        request = self.get(request_id)
        if request.status == "pending":
            if seen is not None or request.edit is not None:
                self._require_seen(request, seen)
            if remember and not request.can_remember:
                message = "nothing was decided: only a call with a user, whose rules all allow it, can be remembered"
                raise Refusal(409, "cannot_remember", message)
        edited = None if edit is None else _read(request, edit)
        if edited is not None and not changes(request, _standing_arguments(request), edited):
            edited = None
        decision = ApprovalDecision.approve(edited, self.reviewer.name, roles=self.reviewer.roles, remember=remember)
        return self.store.decide(request.id, decision, seen=request)

    def deny(self, request_id: str, reason: str | None, seen: str | None) -> ApprovalRequest:
        request = self.get(request_id)
        if request.status == "pending" and seen is not None:
            self._require_seen(request, seen)
        return self.store.decide(request.id, ApprovalDecision.deny(reason or None, self.reviewer.name))

    def settle(
        self, request_id: str, outcome: Literal["succeeded", "failed", "not_run"], note: str, seen: str | None
    ) -> ApprovalRequest:
        request = self.get(request_id)
        if request.status == "running" and (seen is not None or request.settlements):
            self._require_seen(request, seen)
        # It lets the call run again, so it is for those who could have approved it.
        if outcome == "not_run" and not self._may_approve(request):
            raise SelfApproval("you made this request, so someone else must let it run again")
        demanded = {role for ask in request.asks for role in ask.reviewers}
        if outcome == "not_run" and demanded and demanded.isdisjoint(self.reviewer.roles):
            raise Refusal(403, "role_needed", "only someone with a role that its rules demand can let it run again")
        return self.store.settle(request.id, outcome, note=note, reviewer=self.reviewer.name, seen=request)

    def grants(self) -> list[dict[str, Any]]:
        known = self.store.grants
        return [why.grant_given(each, len(known.uses(each.id))) for each in known.list() if self.reviewer.may_see(each)]

    def revoke(self, grant_id: str) -> None:
        if not any(each.id == grant_id and self.reviewer.may_see(each) for each in self.store.grants.list()):
            raise UnknownRequest("there is no such grant in force, or your token does not cover it")
        self.store.grants.revoke(grant_id)

    def listed(self, request: ApprovalRequest) -> dict[str, Any]:
        shown, outcome = request.to_dict(), outcome_of(request, self.unknown_after)
        if result := request.result:
            shown["result"]["message"] = result.error and result.error.message
        return shown | {
            "outcome": outcome,
            "needs_person": outcome == "unknown",
            "closed_at": closed_at(request),
            "seen": self._mark_of(request),
        }

    def in_brief(self, request: ApprovalRequest) -> dict[str, Any]:
        """A request without the parts that can be large."""
        shown = self.listed(request)
        values = ", ".join(
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in shown["arguments"].items()
        )
        # A tool's own summary is about this call. A policy's reason is the same for all that it asks about.
        own = next((ask.summary for ask in request.asks if ask.rule == "confirm"), None)
        line = (own if request.edit is None else None) or values or request.summary or ""
        for large in ("arguments", "description", "summary"):
            del shown[large]
        if decision := shown["decision"]:
            decision["edited"] = decision.pop("edited_args") is not None
        if result := shown["result"]:
            del result["text"]
            result["message"] = result["message"] and _cut(result["message"])
        return shown | {"preview": _cut(line)}

    def in_full(self, request: ApprovalRequest) -> dict[str, Any]:
        original, edit = request.original_arguments, request.edit
        return {
            **self.listed(request),
            **why.reasons(request),
            "schema": request.schema,
            "edit_schema": edit_schema(request),
            "original_arguments": original,
            "changes": [] if edit is None else changes(request, original, edit),
            "standing": standing_of(request),
            "remember": why.grant_offered(request, request.arguments),
            "may_approve": self._may_approve(request),
            "may_settle": request.status == "running",
            "has_voted": any(self.reviewer.is_named(vote.reviewer) for vote in request.votes),
            "counts": self._counts(request),
        }

    def _may_approve(self, request: ApprovalRequest) -> bool:
        return not self.reviewer.is_named(request.user) or bool(request.details["allow_self_approval"])

    def _counts(self, request: ApprovalRequest) -> bool:
        """Whether this reviewer's approval would count toward any of the rules that ask."""
        return any(not ask.reviewers or set(ask.reviewers) & set(self.reviewer.roles) for ask in request.asks)

    def _require_seen(self, request: ApprovalRequest, seen: str | None) -> None:
        if seen != self._mark_of(request):
            raise Refusal(409, "changed", "this request has changed since you read it; read it again")

    def _mark_of(self, request: ApprovalRequest) -> str:
        """Differs when the question does, but not for another's approval. It is keyed: an edit may hold a secret."""
        demands = [(ask.rule, ask.approvals, ask.reviewers, repr(ask.remember)) for ask in request.asks]
        version = [request.id, request.edit, request.returned, demands, len(request.settlements)]
        return self.store.sign(json.dumps(version).encode())[:32]


def _standing_arguments(request: ApprovalRequest) -> dict[str, Any]:
    """`request.arguments`, with an earlier reviewer's secrets in clear."""
    edit = request.edit if request.status == "pending" else None
    return request.original_arguments if edit is None else dict(edit)


def _read(request: ApprovalRequest, edit: dict[str, Any]) -> dict[str, Any]:
    checked = request.check_edit(with_exact_decimals(request, edit))
    standing = _standing_arguments(request)
    return dict(with_secrets(checked, standing, masked(request, standing)))


def _cut(text: str) -> str:
    return text if len(text) <= _PREVIEW_LENGTH else text[:_PREVIEW_LENGTH] + "…"

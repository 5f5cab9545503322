"""Finds out who is calling, and gives them their desk."""

from __future__ import annotations

from urllib.parse import unquote

from starlette.requests import Request

from toolhaft.inbox.desk import Desk
from toolhaft.inbox.replies import Refusal
from toolhaft.inbox.reviewers import Reviewer, Reviewers
from toolhaft.store import Store

_WHY_NOT = {
    "missing": "this needs a reviewer's token, sent as 'Authorization: Bearer TOKEN'",
    "unknown": "this token or session is not known here; sign in again",
    "expired": "your sign-in has expired; sign in again",
    "revoked": "your token has been revoked; ask for a new one",
}


class Door:
    def __init__(self, store: Store, unknown_after: float) -> None:
        self.store = store
        self.reviewers = Reviewers(store)
        self._unknown_after = unknown_after

    def desk(self, request: Request) -> Desk:
        """The caller's desk. A client that names the reviewer it shows gets nobody else's."""
        credential = credential_of(request)
        reviewer = self.reviewers.standing(credential) if credential else "missing"
        if not isinstance(reviewer, Reviewer):
            raise unauthorized(reviewer)
        shown = request.headers.get("toolhaft-reviewer")
        if shown is not None and unquote(shown) != reviewer.name:
            message = f"nothing was done: this browser is now signed in as {reviewer.name}"
            raise Refusal(409, "reviewer_changed", message, reviewer=reviewer.name)
        return Desk(self.store, reviewer, self._unknown_after)


def credential_of(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def unauthorized(reason: str) -> Refusal:
    return Refusal(401, "unauthorized", _WHY_NOT[reason], reason=reason)

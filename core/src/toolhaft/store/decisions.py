"""Records a reviewer's answer to a request."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from toolhaft.concurrency import ForkSafeLock
from toolhaft.errors import ApprovalAlreadyDecided, ApprovalExpired, InvalidArguments, SelfApproval, ToolUsageError
from toolhaft.store import grants, rows
from toolhaft.store.database import Execute
from toolhaft.store.requests import ApprovalDecision, ApprovalRequest
from toolhaft.store.tables import Tables
from toolhaft.store.votes import missing, person

_callbacks: LRUCache[str, Callable[[ApprovalRequest], object]] = LRUCache(10_000)
_callbacks_lock = ForkSafeLock()


def decide(
    tables: Tables, request_id: str, decision: ApprovalDecision, allow_self_approval: bool, seen: ApprovalRequest | None
) -> ApprovalRequest:
    if not isinstance(decision, ApprovalDecision):
        raise ToolUsageError("decide takes an ApprovalDecision")
    if decision.edited_args is not None:
        _check_edit(rows.read(tables.query, request_id, tables.database.name), decision.edited_args)
    with tables.transaction() as execute:
        request = rows.read(execute, request_id, tables.database.name)
        _require_open(request, decision, seen)
        is_own = decision.approved and request.user is not None and person(decision) == request.user.strip().casefold()
        if is_own and not (allow_self_approval or request.details["allow_self_approval"]):
            raise SelfApproval(f"{decision.reviewer} made request {request_id}, and cannot approve it")
        if decision.approved:
            request = tally(execute, _with_vote(request, decision))
        else:
            request = _close(execute, request, decision)
    with _callbacks_lock:
        callback = _callbacks.pop(request_id, None) if request.decision else _callbacks.get(request_id)
    if callback:
        callback(request)
    return request


def _require_open(request: ApprovalRequest, decision: ApprovalDecision, seen: ApprovalRequest | None) -> None:
    if earlier := request.decision:
        by = f" by {earlier.reviewer}" if earlier.reviewer else ""
        verb = "approved" if earlier.approved else "denied"
        raise ApprovalAlreadyDecided(f"request {request.id} was already {verb}{by}")
    if request.status == "expired":
        raise ApprovalExpired(f"request {request.id} has expired")
    if decision.approved and seen and seen.edit != request.edit:
        raise ApprovalAlreadyDecided(f"request {request.id} has been edited since you read it; read it again")


def _with_vote(request: ApprovalRequest, vote: ApprovalDecision) -> ApprovalRequest:
    """An approval with no edit is of the arguments as they stand. One that changes them ends the earlier ones."""
    before, shown, edit = request.edit, request.arguments, vote.edited_args
    if before is not None:  # what was left as it was shown keeps any secret that the earlier editor typed
        edit = (
            before if edit is None else {k: before[k] if k in before and v == shown[k] else v for k, v in edit.items()}
        )
    is_changed = edit != before and edit != shown
    others = [] if is_changed else [each for each in request.votes if person(each) != person(vote)]
    votes = [replace(each, edited_args=edit).to_dict() for each in (*others, vote)]
    return request.with_details(votes=votes, **({"unjudged": True, "edit_as_read": None} if is_changed else {}))


def tally(execute: Execute, request: ApprovalRequest) -> ApprovalRequest:
    """Write an open request's votes and demands, and approve it if the votes meet them."""
    request = replace(request, status="pending", decision=None, decided_at=None)
    votes, asks = request.votes, request.asks
    remembering = [vote for vote in votes if vote.remember]
    if request.can_remember and not missing(asks, remembering):
        grants.give(execute, request, [vote.reviewer for vote in remembering if vote.reviewer])
    elif request.revision:  # it may have been approved before, on terms that no longer hold
        execute("DELETE FROM toolhaft_grants WHERE id = ?", (request.id,))
    if missing(asks, votes):
        rows.update(execute, request.id, status="pending", decision=None, decided_at=None, details=request.details_json)
        rows.announce(execute, "voted" if votes else "requested", request.id)
        return request
    return _close(execute, request, votes[-1])


def _close(execute: Execute, request: ApprovalRequest, decision: ApprovalDecision) -> ApprovalRequest:
    now = time.time()
    # An approval gets as long to be used as the request had to be answered.
    lifetime = request.details.get("lifetime") or request.expires_at - request.created_at
    changes: dict[str, Any] = {
        "status": "approved" if decision.approved else "denied",
        "decided_at": now,
        "expires_at": now + lifetime,
    }
    request = replace(request.with_details(lifetime=lifetime), decision=decision, **changes)
    rows.update(execute, request.id, decision=json.dumps(decision.to_dict()), details=request.details_json, **changes)
    rows.announce(execute, request.status, request.id)
    return request


def when_decided(request_id: str, callback: Callable[[ApprovalRequest], object]) -> None:
    """Call `callback` on each answer that this process records to the request, unless it is very old."""
    with _callbacks_lock:
        _callbacks[request_id] = callback


def _check_edit(request: ApprovalRequest, edit: Mapping[str, Any]) -> None:
    try:
        request.check_edit(edit)
    except InvalidArguments as error:
        # A reviewer sees values after validators and masks, so one that was left alone may not fit the schema.
        untouched = [(name,) for name, value in request.arguments.items() if name in edit and edit[name] == value]
        if problems := [problem for problem in error.problems if problem[0][:1] not in untouched]:
            raise InvalidArguments(problems) from None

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
from toolhaft.store import rows
from toolhaft.store.requests import ApprovalDecision, ApprovalRequest
from toolhaft.store.tables import Tables

_callbacks: LRUCache[str, Callable[[ApprovalRequest], object]] = LRUCache(10_000)
_callbacks_lock = ForkSafeLock()


def decide(tables: Tables, request_id: str, decision: ApprovalDecision, allow_self_approval: bool) -> ApprovalRequest:
    if not isinstance(decision, ApprovalDecision):
        raise ToolUsageError("decide takes an ApprovalDecision")
    if decision.edited_args is not None:
        _check_edit(rows.read(tables.query, request_id, tables.database.name), decision.edited_args)
    with tables.transaction() as execute:
        request = rows.read(execute, request_id, tables.database.name)
        if earlier := request.decision:
            by = f" by {earlier.reviewer}" if earlier.reviewer else ""
            verb = "approved" if earlier.approved else "denied"
            raise ApprovalAlreadyDecided(f"request {request_id} was already {verb}{by}")
        if request.status == "expired":
            raise ApprovalExpired(f"request {request_id} has expired")
        own = decision.approved and decision.reviewer is not None and decision.reviewer == request.user
        if own and not (allow_self_approval or request.details["allow_self_approval"]):
            raise SelfApproval(f"{decision.reviewer} made request {request_id}, and cannot approve it")
        now = time.time()
        # An approval gets as long to be used as the request had to be answered.
        changes: dict[str, Any] = {
            "status": "approved" if decision.approved else "denied",
            "decided_at": now,
            "expires_at": now + request.expires_at - request.created_at,
        }
        rows.update(execute, request_id, decision=json.dumps(decision.to_dict()), **changes)
        rows.announce(execute, changes["status"], request_id)
    decided = replace(request, decision=decision, **changes)
    with _callbacks_lock:
        callback = _callbacks.pop(request_id, None)
    if callback:
        callback(decided)
    return decided


def when_decided(request_id: str, callback: Callable[[ApprovalRequest], object]) -> None:
    """Call `callback` if this process decides the request. Only the most recent requests are remembered."""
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

"""Records a reviewer's answer to a request."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from typing import Any

from toolhaft.errors import ApprovalAlreadyDecided, ApprovalExpired, SelfApproval, ToolUsageError
from toolhaft.store import rows
from toolhaft.store.requests import ApprovalDecision, ApprovalRequest
from toolhaft.store.tables import Tables


def decide(tables: Tables, request_id: str, decision: ApprovalDecision, allow_self_approval: bool) -> ApprovalRequest:
    if not isinstance(decision, ApprovalDecision):
        raise ToolUsageError("decide takes an ApprovalDecision")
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
    return replace(request, decision=decision, **changes)

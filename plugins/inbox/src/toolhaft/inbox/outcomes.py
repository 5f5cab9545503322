"""What has become of a request, in a reviewer's terms."""

from __future__ import annotations

import time
from typing import Literal, TypeAlias

from toolhaft.store import ApprovalRequest

Outcome: TypeAlias = Literal["waiting", "approved", "running", "unknown", "succeeded", "failed", "denied", "expired"]

UNKNOWN_AFTER = 30.0
"""The store cannot tell a call that is under way from one whose process died. Only time makes the second likely."""


def outcome_of(request: ApprovalRequest, unknown_after: float) -> Outcome:
    match request.status:
        case "pending":
            return "waiting"
        case "running":
            return "unknown" if (request.started_at or 0) <= time.time() - unknown_after else "running"
        case "done":
            return "succeeded" if (result := request.result) and result.ok else "failed"
        case status:
            return status


def closed_at(request: ApprovalRequest) -> float | None:
    """When it was decided, or else when it expired."""
    return None if request.status == "pending" else request.decided_at or request.expires_at

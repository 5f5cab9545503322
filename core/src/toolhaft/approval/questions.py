"""What a framework's own pause carries about a request. It names the request, and grants nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolhaft.store import ApprovalRequest

_TYPE = "toolhaft.approval/1"
_SHOWN = (
    "tool",
    "arguments",
    "summary",
    "description",
    "call_id",
    "expires_at",
    "rule",
    "returned",
    "approvals_missing",
)


def question_of(request: ApprovalRequest) -> dict[str, Any]:
    """The payload of a pause on `request`, as JSON values."""
    return {"type": _TYPE, "request_id": request.id} | {name: getattr(request, name) for name in _SHOWN}


def request_id_in(payload: object) -> str | None:
    """The request that a payload from `question_of` names, or None for any other pause."""
    return payload.get("request_id") if isinstance(payload, Mapping) and payload.get("type") == _TYPE else None

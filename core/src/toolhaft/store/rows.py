"""Reads and writes the rows of approval requests."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from typing import Any

from toolhaft.errors import UnknownRequest
from toolhaft.store.database import Execute
from toolhaft.store.requests import ApprovalDecision, ApprovalRequest

_FIELDS = {
    "id": "id", "status": "status", "created_at": "created_at", "expires_at": "expires_at", "decided_at": "decided_at",
    "tool": "tool", "tenant": "tenant", "user_id": "user", "run_id": "run_id", "thread_id": "thread_id",
    "call_id": "call_id", "arguments": "arguments_json", "summary": "summary", "details": "details_json",
    "started_at": "started_at", "decision": "decision", "result": "result_json",
}  # fmt: skip
COLUMNS = ", ".join(_FIELDS)
SELECT = f"SELECT {COLUMNS} FROM toolhaft_requests"
OPEN = "status IN ('pending', 'approved')"
"""Requests that can still run, unless their time is up."""


def to_request(row: Sequence[Any]) -> ApprovalRequest:
    values = dict(zip(_FIELDS.values(), row, strict=True))
    if values["decision"]:
        values["decision"] = ApprovalDecision(**json.loads(values["decision"]))
    if values["status"] in ("pending", "approved") and values["expires_at"] <= time.time():
        values["status"] = "expired"
    return ApprovalRequest(**values)


def read(execute: Execute, request_id: str, store_name: str) -> ApprovalRequest:
    if rows := execute(f"{SELECT} WHERE id = ?", (request_id,)):
        return to_request(rows[0])
    raise UnknownRequest(f"there is no request {request_id!r} in the store at {store_name}")


def insert(execute: Execute, request: ApprovalRequest, **columns: Any) -> None:
    """Add a pending request, and announce it."""
    columns = {column: getattr(request, name) for column, name in _FIELDS.items()} | columns
    execute(
        f"INSERT INTO toolhaft_requests ({', '.join(columns)}) VALUES ({marks(len(columns))})",
        list(columns.values()),
    )
    announce(execute, "requested", request.id)


def update(execute: Execute, request_id: str, **columns: Any) -> None:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    execute(f"UPDATE toolhaft_requests SET {assignments} WHERE id = ?", (*columns.values(), request_id))


def expire(execute: Execute, request_id: str) -> None:
    update(execute, request_id, status="expired", parked=0)
    announce(execute, "expired", request_id)


def announce(execute: Execute, event: str, request_id: str) -> None:
    # Writers take turns, so positions rise in commit order and a reader misses none.
    execute(
        "INSERT INTO toolhaft_feed SELECT COALESCE(MAX(position), 0) + 1, ?, ? FROM toolhaft_feed",
        (event, request_id),
    )


def marks(count: int) -> str:
    return ", ".join("?" * count)

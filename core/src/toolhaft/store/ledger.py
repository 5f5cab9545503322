"""The executor's side of the store: opening a request, and claiming its approval once."""

from __future__ import annotations

import hmac
import json
import time
from dataclasses import replace

from toolhaft.store import rows
from toolhaft.store.database import Execute
from toolhaft.store.requests import ApprovalRequest, RequestKeys
from toolhaft.store.tables import Tables
from toolhaft.tools import ToolResult


class Ledger:
    """Ties requests to calls. Hosts and reviewers use `Store`'s own methods."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def sign(self, data: bytes) -> str:
        return hmac.digest(self._tables.key, data, "sha256").hex()

    def find(self, keys: RequestKeys) -> ApprovalRequest | None:
        """The request of this call, or the parked one that it repeats and hereby joins."""
        if not self._tables.database.exists():
            return None
        if request := self._own(self._tables.query, keys):
            return request
        if not self._repeated(self._tables.query, keys):
            return None
        with self._tables.transaction() as execute:
            return self._own(execute, keys) or self._join(execute, keys)

    def open(self, request: ApprovalRequest, keys: RequestKeys, parked: bool) -> ApprovalRequest:
        """Record `request` for a call, unless the call has a request already or can join one."""
        with self._tables.transaction() as execute:
            if existing := self._own(execute, keys) or self._join(execute, keys):
                return existing
            columns = {"intent": self.sign(keys.intent), "hidden": self.sign(keys.hidden), "turn": keys.turn}
            if listed := execute(f"{rows.SELECT} WHERE id = ?", (request.id,)):
                request = rows.to_request(listed[0])
                rows.update(execute, request.id, parked=int(parked), **columns)
            else:
                rows.insert(execute, request, parked=int(parked), **columns)
            self._link(execute, keys, request)
        return request

    def mirror(self, request: ApprovalRequest) -> ApprovalRequest:
        """The stored state of `request`. One that another store holds is listed here to be decided, not run."""
        if listed := self._tables.query(f"{rows.SELECT} WHERE id = ?", (request.id,)):
            return rows.to_request(listed[0])
        with self._tables.transaction() as execute:
            if not execute("SELECT 1 FROM toolhaft_requests WHERE id = ?", (request.id,)):
                rows.insert(execute, request, parked=0)
        return request

    def hidden_digest(self, request_id: str) -> str | None:
        """The digest of a request's hidden arguments; None for a mirrored request."""
        found = self._tables.query("SELECT hidden FROM toolhaft_requests WHERE id = ?", (request_id,))
        return found[0][0] if found else None

    def forget(self, request_id: str) -> None:
        """Drop a request that has moved to another store."""
        with self._tables.transaction() as execute:
            execute("DELETE FROM toolhaft_requests WHERE id = ?", (request_id,))
            execute("DELETE FROM toolhaft_calls WHERE request_id = ?", (request_id,))

    def claim(self, request_id: str) -> bool:
        """Take an approval. Of all who try, in any process, one gets True."""
        with self._tables.transaction() as execute:
            return bool(
                execute(
                    "UPDATE toolhaft_requests SET status = 'running', parked = 0 "
                    "WHERE id = ? AND status = 'approved' AND expires_at > ? RETURNING 1",
                    (request_id, time.time()),
                )
            )

    def release(self, request_id: str) -> None:
        """Give back the claim of a tool that paused its own run, and will be started again."""
        with self._tables.transaction() as execute:
            execute(
                "UPDATE toolhaft_requests SET status = 'approved' WHERE id = ? AND status = 'running'",
                (request_id,),
            )

    def finish(self, request: ApprovalRequest, result: ToolResult) -> ApprovalRequest:
        """Record the outcome of a claimed call."""
        record = json.dumps(result.to_record())
        with self._tables.transaction() as execute:
            rows.update(execute, request.id, status="done", result=record)
        return replace(request, status="done", result_json=record)

    def _own(self, execute: Execute, keys: RequestKeys) -> ApprovalRequest | None:
        found = execute(
            f"{rows.SELECT} WHERE id = (SELECT request_id FROM toolhaft_calls WHERE call_key = ?)",
            (self.sign(keys.call),),
        )
        return rows.to_request(found[0]) if found else None

    def _repeated(self, execute: Execute, keys: RequestKeys) -> ApprovalRequest | None:
        found = execute(
            f"SELECT turn, {rows.COLUMNS} FROM toolhaft_requests WHERE intent = ? AND parked = 1",
            (self.sign(keys.intent),),
        )
        earlier = [rows.to_request(row) for turn, *row in found if turn is None or turn != keys.turn]
        still_open = [request for request in earlier if request.status in ("pending", "approved")]
        return min(still_open, key=lambda request: request.created_at, default=None)

    def _join(self, execute: Execute, keys: RequestKeys) -> ApprovalRequest | None:
        if request := self._repeated(execute, keys):
            self._link(execute, keys, request)
        return request

    def _link(self, execute: Execute, keys: RequestKeys, request: ApprovalRequest) -> None:
        execute("INSERT INTO toolhaft_calls VALUES (?, ?)", (self.sign(keys.call), request.id))

    def park(self, request_id: str) -> None:
        """Let a repeat of the call join this request."""
        if self._tables.query("SELECT 1 FROM toolhaft_requests WHERE id = ? AND parked = 0", (request_id,)):
            with self._tables.transaction() as execute:
                execute(f"UPDATE toolhaft_requests SET parked = 1 WHERE id = ? AND {rows.OPEN}", (request_id,))

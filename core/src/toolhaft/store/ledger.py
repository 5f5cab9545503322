"""The executor's side of the store: opening a request, and claiming its approval once."""

from __future__ import annotations

import hmac
import json
import time
from dataclasses import replace
from typing import Any, NamedTuple

from toolhaft.store import rows
from toolhaft.store.database import Execute
from toolhaft.store.decisions import tally
from toolhaft.store.requests import ApprovalRequest, RequestKeys
from toolhaft.store.tables import Tables
from toolhaft.tools import ToolResult

# One statement, since each is a round trip to a database server.
_KNOWN = " UNION ALL ".join(
    f"SELECT '{relation}', turn, {rows.COLUMNS} FROM toolhaft_requests WHERE {condition}"
    for relation, condition in (
        ("own", "id = (SELECT request_id FROM toolhaft_calls WHERE call_key = ?)"),
        ("parked", "intent = ? AND parked = 1"),
        ("listed", "id = ?"),
    )
)


class _Known(NamedTuple):
    """The requests that the store already has for a call."""

    own: ApprovalRequest | None
    repeated: ApprovalRequest | None
    """The oldest that is parked and open, for an equal call in another message."""
    listed: ApprovalRequest | None
    """The one with the id that was asked about."""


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
        known = self._known(self._tables.query, keys)
        if known.own or not known.repeated:
            return known.own
        with self._tables.transaction() as execute:
            return self._own_or_joined(execute, keys, self._known(execute, keys))

    async def afind(self, keys: RequestKeys) -> ApprovalRequest | None:
        """Most calls have no request, and a thread would cost several times as much as the read that says so."""
        database = self._tables.database
        if self._tables.is_prepared and database.query_at_once(_KNOWN, self._sought(keys)) == []:
            return None
        return await database.offload(self.find, keys)

    def open(self, request: ApprovalRequest, keys: RequestKeys, parked: bool) -> ApprovalRequest:
        """Record `request` for a call, unless the call has a request already or can join one."""
        with self._tables.transaction() as execute:
            known = self._known(execute, keys, request.id)
            if existing := self._own_or_joined(execute, keys, known):
                return existing
            columns = {"intent": self.sign(keys.intent), "hidden": self.sign(keys.hidden), "turn": keys.turn}
            if known.listed:
                request = known.listed
                rows.update(execute, request.id, parked=int(parked), **columns)
            else:
                rows.insert(execute, request, parked=int(parked), **columns)
            self._link(execute, keys, request)
        return request

    def mirror(self, request: ApprovalRequest) -> ApprovalRequest:
        """The stored state of `request`. One that another store holds is listed here to be decided, not run."""
        if listed := self._tables.query(f"{rows.SELECT} WHERE id = ?", (request.id,)):
            mirrored = rows.to_request(listed[0])
            if mirrored.revision >= request.revision:
                return mirrored
            with self._tables.transaction() as execute:
                return tally(execute, request)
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

    def revise(self, request: ApprovalRequest, summary: str | None = None, **details: Any) -> ApprovalRequest:
        """Change the votes or the demands of an open request, unless it has changed since it was read."""
        with self._tables.transaction() as execute:
            if (stored := rows.read(execute, request.id, self._tables.database.name)) != request:
                return stored
            if summary:
                rows.update(execute, request.id, summary=summary)
                request = replace(request, summary=summary)
            revision = request.revision + 1
            return tally(execute, request.with_details(unjudged=False, revision=revision, **details))

    def claim(self, request_id: str, decided_at: float | None = None) -> bool:
        """Take an approval, if it is still the one given at `decided_at`. Of all who try, one gets True."""
        with self._tables.transaction() as execute:
            # The || keeps PostgreSQL off the index by status, where it would read every approval to find this one.
            claimed = execute(
                "UPDATE toolhaft_requests SET status = 'running', parked = 0, started_at = ? "
                "WHERE id = ? AND status || '' = 'approved' AND decided_at = COALESCE(?, decided_at) "
                "RETURNING expires_at",
                (time.time(), request_id, decided_at),
            )
            # The clock is read last, since the statement may have waited for other writers.
            if claimed and claimed[0][0] <= time.time():
                rows.expire(execute, request_id)
                return False
            return bool(claimed)

    def release(self, request_id: str) -> None:
        """Give back the claim of a tool that did not start, or that paused its own run and will start again."""
        with self._tables.transaction() as execute:
            execute(
                "UPDATE toolhaft_requests SET status = 'approved', parked = 1 WHERE id = ? AND status = 'running'",
                (request_id,),
            )

    def finish(self, request: ApprovalRequest, result: ToolResult) -> ApprovalRequest:
        """Record the outcome of a claimed call."""
        record = json.dumps(result.to_record())
        with self._tables.transaction() as execute:
            rows.update(execute, request.id, status="done", result=record)
        return replace(request, status="done", result_json=record)

    def _sought(self, keys: RequestKeys, request_id: str | None = None) -> tuple[str | None, ...]:
        return self.sign(keys.call), self.sign(keys.intent), request_id

    def _known(self, execute: Execute, keys: RequestKeys, request_id: str | None = None) -> _Known:
        found = {}
        repeated = []
        for relation, turn, *row in execute(_KNOWN, self._sought(keys, request_id)):
            if relation != "parked":
                found[relation] = rows.to_request(row)
            elif turn is None or turn != keys.turn:
                repeated.append(rows.to_request(row))
        still_open = [request for request in repeated if request.status in ("pending", "approved")]
        oldest = min(still_open, key=lambda request: request.created_at, default=None)
        return _Known(found.get("own"), oldest, found.get("listed"))

    def _own_or_joined(self, execute: Execute, keys: RequestKeys, known: _Known) -> ApprovalRequest | None:
        if known.repeated and not known.own:
            self._link(execute, keys, known.repeated)
        return known.own or known.repeated

    def _link(self, execute: Execute, keys: RequestKeys, request: ApprovalRequest) -> None:
        execute("INSERT INTO toolhaft_calls VALUES (?, ?)", (self.sign(keys.call), request.id))

    def park(self, request_id: str) -> None:
        """Let a repeat of the call join this request."""
        if self._tables.query("SELECT 1 FROM toolhaft_requests WHERE id = ? AND parked = 0", (request_id,)):
            with self._tables.transaction() as execute:
                execute(f"UPDATE toolhaft_requests SET parked = 1 WHERE id = ? AND {rows.OPEN}", (request_id,))

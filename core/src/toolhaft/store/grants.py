"""Standing grants: approvals that a reviewer has extended to like calls in the same conversation."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from toolhaft.errors import UnknownRequest
from toolhaft.schema import MASK
from toolhaft.store.database import Execute, threaded
from toolhaft.store.requests import ApprovalRequest
from toolhaft.store.tables import Tables
from toolhaft.tools import Ask, Remember


@dataclass(frozen=True, kw_only=True)
class Grant:
    """Leave for calls like an approved one to run unasked. Its id is that of the approved request."""

    id: str
    tool: str
    tenant: str | None
    user: str
    conversation: str
    """The thread's id, or the run's if there was no thread."""
    arguments: Mapping[str, Any]
    """The arguments that were approved."""
    asks: Sequence[Ask]
    """The rules that it answers, each with its bounds as `remember`."""
    reviewer: str
    """Whoever gave it, with commas between several."""
    granted_at: float
    expires_at: float

    def covers(self, ask: Ask, arguments: Mapping[str, Any]) -> bool:
        """Whether it answers this rule about a call with these arguments."""
        terms = (ask.rule, ask.remember, ask.approvals, ask.reviewers)
        if not ask.remember or terms not in [(it.rule, it.remember, it.approvals, it.reviewers) for it in self.asks]:
            return False
        has_time = time.time() < self.granted_at + ask.remember.seconds
        return has_time and _within(ask.remember, (), self.arguments, arguments)


def _within(bounds: Remember, path: tuple[str, ...], granted: Any, wanted: Any) -> bool:
    dotted = ".".join(path)
    if dotted in bounds.vary:
        return True
    if isinstance(granted, dict) and isinstance(wanted, dict):
        names = granted.keys() | wanted.keys()
        return all(_within(bounds, (*path, name), granted.get(name, ...), wanted.get(name, ...)) for name in names)
    if isinstance(granted, list) and isinstance(wanted, list) and len(granted) == len(wanted):
        return all(_within(bounds, path, *pair) for pair in zip(granted, wanted, strict=True))
    if dotted in bounds.at_most and granted != wanted:
        try:
            return Decimal(str(wanted)) <= Decimal(str(granted))
        except InvalidOperation:
            return False
    # Two secrets have the same mask, and Python takes True for 1.
    return granted == wanted and isinstance(granted, bool) == isinstance(wanted, bool) and MASK not in repr(wanted)


def scope_of(tool: str, tenant: object, user: object, thread_id: object, run_id: object, hidden: str) -> str:
    conversation = ["thread", str(thread_id)] if thread_id else ["run", str(run_id)]
    return json.dumps([tool, None if tenant is None else str(tenant), str(user), *conversation, hidden])


def give(execute: Execute, request: ApprovalRequest, reviewers: Sequence[str]) -> None:
    (hidden,) = execute("SELECT hidden FROM toolhaft_requests WHERE id = ?", (request.id,))[0]
    if hidden is None:  # a mirror, whose calls are judged in another store
        return
    now = time.time()
    until = now + max(ask.remember.seconds for ask in request.asks if ask.remember)
    record = {
        "id": request.id,
        "tool": request.tool,
        "tenant": request.tenant,
        "user": request.user,
        "conversation": request.thread_id or request.run_id,
        "arguments": request.details.get("edit_as_read") or request.arguments,
        "asks": list(map(asdict, request.asks)),
        "reviewer": ", ".join(reviewers),
        "granted_at": now,
        "expires_at": until,
    }
    scope = scope_of(request.tool, request.tenant, request.user, request.thread_id, request.run_id, hidden)
    # A grant is given again once its edit has been judged. It keeps its end, so one that was revoked stays so.
    execute(
        "INSERT INTO toolhaft_grants VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record",
        (request.id, scope, until, json.dumps(record)),
    )


class Grants:
    """The grants in a store. Each blocking method has an async twin whose name starts with `a`."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.database = tables.database

    def list(self, *, tenant: str | None = None) -> Sequence[Grant]:
        """The grants in force, oldest first."""
        return [grant for grant in self._select("1 = 1") if tenant in (None, grant.tenant)]

    def revoke(self, grant_id: str) -> None:
        """End a grant, or raise `UnknownRequest`. The record of its uses stays until it is pruned."""
        now = time.time()
        ended = "UPDATE toolhaft_grants SET expires_at = ? WHERE id = ? AND expires_at > ?"
        if not self._tables.write(ended, (now, grant_id, now)):
            raise UnknownRequest(f"there is no grant {grant_id!r} in force")

    def uses(self, grant_id: str) -> Sequence[Mapping[str, Any]]:
        """Each call that ran on a grant, oldest first: its `time`, `call_id` and `arguments`, and the `reviewer`."""
        found = self._tables.query("SELECT record FROM toolhaft_grant_uses WHERE id = ? ORDER BY used_at", (grant_id,))
        return [json.loads(record) for (record,) in found]

    def in_scope(self, scope: str) -> Sequence[Grant]:
        return self._select("scope = ?", scope)

    def use(self, grant: Grant, call_id: str | None, arguments: Mapping[str, Any]) -> bool:
        now = time.time()
        record = json.dumps({"time": now, "call_id": call_id, "arguments": arguments, "reviewer": grant.reviewer})
        return self._tables.write(
            "INSERT INTO toolhaft_grant_uses SELECT id, ?, ? FROM toolhaft_grants WHERE id = ? AND expires_at > ?",
            (now, record, grant.id, now),
        )

    def _select(self, where: str, *values: object) -> Sequence[Grant]:
        sql = f"SELECT record FROM toolhaft_grants WHERE {where} AND expires_at > ?"
        records = [json.loads(record) for (record,) in self._tables.query(sql, (*values, time.time()))]
        grants = [Grant(**each | {"asks": [Ask(**ask) for ask in each["asks"]]}) for each in records]
        return sorted(grants, key=lambda grant: grant.granted_at)

    alist = threaded(list)
    arevoke = threaded(revoke)
    auses = threaded(uses)

"""The store, as hosts and reviewers use it."""

from __future__ import annotations

import asyncio
import json
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar, get_args

from toolhaft.concurrency import PerProcess, block_on
from toolhaft.errors import ApprovalAlreadyDecided, StoreError, ToolUsageError
from toolhaft.store import decisions, pruning, rows
from toolhaft.store.database import Database, threaded
from toolhaft.store.grants import Grants
from toolhaft.store.ledger import Ledger
from toolhaft.store.records import Records
from toolhaft.store.requests import ApprovalDecision, ApprovalRequest, FeedEntry, Status
from toolhaft.store.tables import PluginTables, Tables
from toolhaft.store.watcher import RECHECK_SECONDS, Watcher
from toolhaft.tools import ToolResult

T = TypeVar("T")
Choice = str | Collection[str] | None

_SEARCHED = ("id", "tool", "tenant", "user_id", "thread_id", "arguments", "summary", "decision")


class Store:
    """Approval requests and records that every process on this database shares.

    Each blocking method has an async twin whose name starts with `a`.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._tables = Tables(database)
        self.ledger = Ledger(self._tables)
        self.records = Records(self._tables)
        self.grants = Grants(self._tables)
        """The standing grants that reviewers have given."""
        self._of_plugins: dict[str, Tables] = {}
        self._watcher = PerProcess(Watcher)

    @property
    def key(self) -> bytes:
        """The secret that the store was made with."""
        return self._tables.key

    @property
    def id(self) -> str:
        """Tells stores apart, and is no secret."""
        return self.sign(b"store id")[:16]

    def sign(self, data: bytes) -> str:
        """A digest of `data` that only holders of this store can make."""
        return self.ledger.sign(data)

    def tables(self, plugin: str, migrations: Sequence[str]) -> Tables:
        """A plugin's own tables, which are made or upgraded on first use. They block, so see `Database.offload`.

        Each migration is SQL that SQLite and PostgreSQL share, with `;` between statements. Their number is the
        format's version, so a release only ever adds to them.
        """
        known = self._of_plugins
        return known.get(plugin) or known.setdefault(plugin, PluginTables(self._tables, plugin, migrations))

    def get(self, request_id: str) -> ApprovalRequest:
        """One request, or `UnknownRequest`."""
        return rows.read(self._tables.query, request_id, self.database.name)

    def pending(self, *, tenant: Choice = None, tool: Choice = None) -> list[ApprovalRequest]:
        """The requests that wait for a decision, oldest first."""
        return self.requests(status="pending", tenant=tenant, tool=tool, limit=None)[::-1]

    def requests(
        self,
        *,
        id: Choice = None,
        status: Status | Collection[Status] | None = None,
        tenant: Choice = None,
        tool: Choice = None,
        user: Choice = None,
        run_id: Choice = None,
        thread_id: Choice = None,
        call_id: Choice = None,
        search: str | None = None,
        before: float | None = None,
        limit: int | None = 100,
    ) -> list[ApprovalRequest]:
        """Requests, newest first. Each filter takes one value or several; `before` is a `created_at`."""
        filters = {
            "tenant": tenant, "tool": tool, "user_id": user, "run_id": run_id, "thread_id": thread_id,
            "call_id": call_id, "id": id,
        }  # fmt: skip
        where, values = _matching(filters)
        if status is not None:
            self.expire()
            # Written out, as PostgreSQL's plan for a parameter would read all the history to find the few that wait.
            chosen = {status} if isinstance(status, str) else set(status)
            known = ", ".join(f"'{each}'" for each in get_args(Status) if each in chosen)
            where += f" AND status IN ({known or 'NULL'})"
        if before is not None:
            where += " AND created_at < ?"
            values.append(before)
        if search:
            where += " AND (" + " OR ".join(f"LOWER({column}) LIKE LOWER(?) ESCAPE '!'" for column in _SEARCHED) + ")"
            # A decision is kept as JSON in ASCII.
            terms = (json.dumps(search)[1:-1] if column == "decision" else search for column in _SEARCHED)
            values += ["%" + re.sub("[!%_]", r"!\g<0>", term) + "%" for term in terms]
        tail = "" if limit is None else f" LIMIT {int(limit)}"
        found = self._tables.query(f"{rows.SELECT} WHERE {where} ORDER BY created_at DESC{tail}", values)
        return [rows.to_request(row) for row in found]

    def decide(
        self,
        request_id: str,
        decision: ApprovalDecision,
        *,
        allow_self_approval: bool = False,
        seen: ApprovalRequest | None = None,
    ) -> ApprovalRequest:
        """Answer a request. It stays pending until its rules have the approvals that they demand; one denial ends it.

        An answer after that raises `ApprovalAlreadyDecided`. So does an approval of a request that has been edited
        since it was as `seen`. An edit that does not fit the tool's schema raises `InvalidArguments`.
        """
        return decisions.decide(self._tables, request_id, decision, allow_self_approval, seen)

    def settle(
        self,
        request_id: str,
        outcome: Literal["succeeded", "failed", "not_run"],
        *,
        note: str = "",
        reviewer: str | None = None,
        seen: ApprovalRequest | None = None,
    ) -> ApprovalRequest:
        """Say what became of a call whose outcome is unknown. After `not_run` it may be resumed once more.

        It raises `ApprovalAlreadyDecided` if someone has settled the request since it was as `seen`.
        """
        if outcome not in ("succeeded", "failed", "not_run"):
            raise ToolUsageError(f"the outcome is succeeded, failed or not_run, not {outcome!r}")
        text = f"The call was interrupted. {reviewer or 'An operator'} found that it {outcome}. {note}".strip()
        result = ToolResult(text, text) if outcome == "succeeded" else ToolResult.failure("tool_error", text)
        with self._tables.transaction() as execute:
            request = rows.read(execute, request_id, self.database.name)
            if request.status != "running":
                raise ApprovalAlreadyDecided(f"request {request_id} is {request.status}; its outcome is not unknown")
            if seen and seen.settlements != request.settlements:
                raise ApprovalAlreadyDecided(f"request {request_id} has been settled and started again; read it again")
            entries = [
                *request.settlements,
                {"outcome": outcome, "reviewer": reviewer, "note": note, "at": time.time()},
            ]
            rows.update(execute, request_id, details=request.with_details(settlements=entries).details_json)
            if outcome == "not_run":
                lifetime = request.expires_at - (request.decided_at or request.created_at)
                rows.update(execute, request_id, status="approved", parked=1, expires_at=time.time() + lifetime)
                rows.announce(execute, "approved", request_id)
            else:
                rows.update(execute, request_id, status="done", result=json.dumps(result.to_record()))
            return rows.read(execute, request_id, self.database.name)

    def expire(self) -> None:
        """Put the requests whose time is up on the feed. Reading the feed does this."""
        # The order is that of an index, which keeps SQLite on it when its statistics know of only one status.
        due = f"SELECT id FROM toolhaft_requests WHERE {rows.OPEN} AND expires_at <= ? ORDER BY status, created_at"
        if self._tables.query(due, (time.time(),)):
            with self._tables.transaction() as execute:
                for (request_id,) in execute(due, (time.time(),)):
                    rows.expire(execute, request_id)

    def feed(self, after: int = 0, *, tenant: Choice = None, limit: int = 100, wait: float = 0) -> list[FeedEntry]:
        """New requests, decisions and expiries past position `after`, in order; waits up to `wait` s for one."""
        if wait:
            return block_on(self.afeed(after, tenant=tenant, limit=limit, wait=wait))
        self.expire()
        where, values = _matching({"tenant": tenant})
        found = self._tables.query(
            f"SELECT position, type, {rows.COLUMNS} FROM toolhaft_feed JOIN toolhaft_requests ON id = request_id "
            f"WHERE {where} AND position > ? ORDER BY position LIMIT ?",
            (*values, after, limit),
        )
        return [FeedEntry(position, event, rows.to_request(row)) for position, event, *row in found]

    async def afeed(
        self, after: int = 0, *, tenant: Choice = None, limit: int = 100, wait: float = 0
    ) -> list[FeedEntry]:
        return await self._watch(None, lambda: self.feed(after, tenant=tenant, limit=limit), bool, wait)

    def feed_position(self) -> int:
        """The end of the feed, for a reader that wants only what comes next."""
        found = self._tables.query("SELECT COALESCE(MAX(position), 0) FROM toolhaft_feed")
        return int(found[0][0]) if found else 0

    async def decided(self, request_id: str, wait: float) -> ApprovalRequest:
        """The request, as soon as it is no longer pending or has an edit to judge, or after `wait` seconds."""
        return await self._watch(request_id, lambda: self.get(request_id), lambda it: not it.awaits_reviewer, wait)

    def prune(self, older_than: float) -> int:
        """Delete the closed requests and idle records of over `older_than` seconds ago; gives the request count.

        Open requests and unknown outcomes stay, with their runs. A pruned call that is replayed needs a new approval.
        """
        self.expire()
        with self._tables.transaction() as execute:
            return pruning.prune(execute, time.time() - older_than)

    def close(self) -> None:
        self.database.close()

    aget = threaded(get)
    apending = threaded(pending)
    arequests = threaded(requests)
    adecide = threaded(decide)
    asettle = threaded(settle)
    aprune = threaded(prune)

    async def _watch(
        self, request_id: str | None, read: Callable[[], T], wanted: Callable[[T], bool], wait: float
    ) -> T:
        if wait <= 0:
            return await self.database.offload(read)
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        deadline = loop.time() + wait

        def wake() -> None:
            with suppress(RuntimeError):  # the waiter's loop was closed under it
                loop.call_soon_threadsafe(changed.set)

        with self._watcher.get().waking(self, request_id, wake):
            while True:
                changed.clear()
                try:
                    if wanted(value := await self.database.offload(read)) or loop.time() >= deadline:
                        return value
                    look_again = deadline
                except StoreError:  # the database may be back before the time is up
                    if loop.time() >= deadline:
                        raise
                    look_again = min(deadline, loop.time() + RECHECK_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(look_again):
                        await changed.wait()


def _matching(filters: dict[str, Any]) -> tuple[str, list[Any]]:
    clauses, values = ["1 = 1"], []
    for column, choice in filters.items():
        if choice is not None:
            chosen = list(map(str, [choice] if isinstance(choice, str) or not isinstance(choice, Iterable) else choice))
            clauses.append(f"{column} IN ({rows.marks(len(chosen)) or 'NULL'})")
            values += chosen
    return " AND ".join(clauses), values

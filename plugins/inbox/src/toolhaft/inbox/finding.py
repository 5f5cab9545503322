"""Lists and counts requests. It only reads the store's table of requests, to which it adds indexes."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, get_args

from toolhaft.inbox.outcomes import Outcome
from toolhaft.inbox.paging import Condition, Listing, Named, Position, all_of, among, any_of, names_in, ranges
from toolhaft.inbox.search import Search
from toolhaft.store import ApprovalRequest, Status, Store

Order: TypeAlias = Literal["newest", "oldest", "last_decided", "first_decided"]

SEARCH_SECONDS = 2.0
"""How long one page, or one count, reads on in search of matches."""
_SEARCH_BATCH = 500

_TABLE = "toolhaft_requests"
# A query uses an index only if it spells these as the index does, so changing one takes a migration.
_WAITING, _CLOSED = "status = 'pending'", "status <> 'pending'"
_CLOSED_AT = "COALESCE(decided_at, expires_at)"
# The record of a failure has no value, and its text is a JSON object.
_STATE = """(CASE WHEN SUBSTR(result, 1, 26) = '{"value": null, "text": "{' THEN 'failed' ELSE status END)"""
_FIRST = f"""
CREATE INDEX toolhaft_inbox_queue ON {_TABLE} (status, tenant, tool) WHERE {_WAITING};
CREATE INDEX toolhaft_inbox_history ON {_TABLE} ({_STATE}, {_CLOSED_AT}, id) WHERE {_CLOSED};
CREATE INDEX toolhaft_inbox_history_of_tenant ON {_TABLE} (tenant, {_STATE}, {_CLOSED_AT}, id) WHERE {_CLOSED};
CREATE INDEX toolhaft_inbox_history_of_tool ON {_TABLE} (tool, {_STATE}, {_CLOSED_AT}, id) WHERE {_CLOSED};
CREATE INDEX toolhaft_inbox_history_of_both ON {_TABLE} (tenant, tool, {_STATE}, {_CLOSED_AT}, id) WHERE {_CLOSED}
"""
_MIGRATIONS = (_FIRST,)
_STATE_OF = {"waiting": "pending", "unknown": "running", "succeeded": "done"}
_FEW = {"pending", "approved", "running"}
_SEARCHED = "id run_id thread_id call_id tool tenant user_id summary arguments decision result details"
_STORED_TEXT = " || ' ' || ".join(f"COALESCE({column}, '')" for column in _SEARCHED.split())


@dataclass(frozen=True, kw_only=True)
class Filters:
    """None means any."""

    status: Collection[Status] | None = None
    outcome: Collection[Outcome] | None = None
    tenant: Collection[str] | None = None
    tool: Collection[str] | None = None
    search: str | None = None
    before: float | None = None

    @property
    def outcomes(self) -> Collection[Outcome]:
        return get_args(Outcome) if self.outcome is None else self.outcome

    @property
    def states(self) -> list[str]:
        """The values of `_STATE` that can match."""
        states = sorted({_STATE_OF.get(outcome, outcome) for outcome in self.outcomes})
        return [state for state in states if self.status is None or _status_of(state) in self.status]

    @property
    def names(self) -> dict[str, Collection[str]]:
        return {column: names for column, names in (("tenant", self.tenant), ("tool", self.tool)) if names is not None}


class Page(NamedTuple):
    requests: list[ApprovalRequest]
    end: Position | None
    """Where the next page starts, if there may be one."""


class Finder:
    def __init__(self, store: Store, unknown_after: float) -> None:
        self._store = store
        self._tables = store.tables("toolhaft-inbox", _MIGRATIONS)
        self._unknown_after = unknown_after

    def page(self, filters: Filters, order: Order, after: Position | None, limit: int) -> Page:
        self._store.expire()
        is_descending = order in ("newest", "last_decided")
        by = self._by_arrival if order in ("newest", "oldest") else self._by_decision
        search, deadline = Search(filters.search), time.monotonic() + SEARCH_SECONDS
        found: list[ApprovalRequest] = []
        last = None
        for position, request in self._read(by(filters, is_descending), after, limit + 1):
            # Requests of one instant stay on one page, or a client that pages by `before` would skip some.
            may_end = last is not None and (order != "newest" or position.time != last.time)
            is_match = search.matches(request)
            if may_end and ((is_match and len(found) >= limit) or (search.words and time.monotonic() > deadline)):
                return Page(found, last)
            found += [request] * is_match
            last = position
        return Page(found, None)

    def count(self, filters: Filters) -> tuple[int, bool]:
        """How many requests match, and whether that is all of them: a search stops when its time is up."""
        self._store.expire()
        listings = [self._by_decision(filters, True)]
        if "pending" in filters.states:
            listings.insert(0, self._by_arrival(replace(filters, status=["pending"]), True))
        search, deadline, total = Search(filters.search), time.monotonic() + SEARCH_SECONDS, 0
        if not search.words:
            return sum(listing.count() for listing in listings), True
        for listing in listings:
            for _, request in self._read(listing, None, _SEARCH_BATCH):
                if time.monotonic() > deadline:
                    return total, False
                total += search.matches(request)
        return total, True

    def names(self, column: Named, filters: Filters, limit: int) -> set[str]:
        """The tenants or the tools that have requests, waiting or closed."""
        waiting = all_of([Condition(f"{_WAITING} AND {column} IS NOT NULL"), *_unindexed(filters.names)])
        found = self._tables.query(f"SELECT DISTINCT {column} || '' FROM {_TABLE} WHERE {waiting.sql}", waiting.values)
        partners = filters.tool if column == "tenant" else filters.tenant
        closed = names_in(self._tables, _TABLE, column, partners, rows=_CLOSED, skipped=_CLOSED, limit=limit)
        return {name for (name,) in found} | closed

    def _read(self, listing: Listing, after: Position | None, size: int) -> Iterator[tuple[Position, ApprovalRequest]]:
        while positions := listing.after(after, size):
            by_id = {each.id: each for each in self._store.requests(id=[it.id for it in positions], limit=None)}
            yield from ((position, by_id[position.id]) for position in positions if position.id in by_id)
            if len(positions) < size:
                return
            after, size = positions[-1], min(2 * size, _SEARCH_BATCH)

    def _by_arrival(self, filters: Filters, is_descending: bool) -> Listing:
        states, rest = filters.states, dict(filters.names)
        if _FEW.issuperset(states) or ("tenant" not in rest and "done" not in map(_status_of, states)):
            # Written out, as PostgreSQL's plan for a parameter would read all the history to find the few that wait.
            leading, tests = [Condition(f"status = '{state}'") for state in states], []
        else:
            leading = ranges({"tenant": rest.pop("tenant")} if "tenant" in rest else {})
            tests = [Condition(f"{_STATE} <> ?", [state]) for state in Filters().states if state not in states]
        where = self._where(filters, *tests, *_unindexed(rest))
        return Listing(self._tables, _TABLE, "created_at", leading, where, is_descending)

    def _by_decision(self, filters: Filters, is_descending: bool) -> Listing:
        leading = ranges(filters.names | {_STATE: [state for state in filters.states if state != "pending"]})
        return Listing(
            self._tables, _TABLE, _CLOSED_AT, leading, self._where(filters, Condition(_CLOSED)), is_descending
        )

    def _where(self, filters: Filters, *more: Condition) -> Condition:
        tests = [*more, Search(filters.search).sieve(_STORED_TEXT)]
        if filters.before is not None:
            tests.append(Condition("created_at < ?", [filters.before]))
        if ("running" in filters.outcomes) != (is_unknown := "unknown" in filters.outcomes):
            by_age = Condition(f"started_at {'<=' if is_unknown else '>'} ?", [time.time() - self._unknown_after])
            tests.append(any_of([Condition("status <> 'running'"), by_age]))
        return all_of(tests)


def _unindexed(names: dict[str, Collection[str]]) -> list[Condition]:
    """The || keeps the database off these columns' indexes, which hold all the history."""
    return [among(f"{column} || ''", values) for column, values in names.items()]


def _status_of(state: str) -> str:
    return "done" if state == "failed" else state

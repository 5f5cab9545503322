"""The recorded runs, as someone who is limited to some tenants and tools may see them."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from toolhaft.errors import UnknownRequest
from toolhaft.inbox.outcomes import UNKNOWN_AFTER, outcome_of
from toolhaft.inbox.paging import Condition, Listing, Named, Position, all_of, among, any_of, names_in, ranges
from toolhaft.inbox.reviewers import within
from toolhaft.inbox.runs.calls import Call, Verdict
from toolhaft.inbox.runs.tables import ANY, CALLS, LISTS, RUNS, Run, tables_of
from toolhaft.inbox.search import Search, containing
from toolhaft.store import ApprovalRequest, Store, Tables

Shown = dict[str, Any]
_MOST_AT_ONCE = 200


@dataclass(frozen=True)
class Runs:
    """A run is covered if its tenant is, and one of its calls is of a covered tool. None means any."""

    store: Store
    tenants: Collection[str] | None = None
    tools: Collection[str] | None = None
    unknown_after: float = UNKNOWN_AFTER

    @property
    def _tables(self) -> Tables:
        return tables_of(self.store)

    def page(
        self,
        *,
        tenant: Collection[str] | None = None,
        tool: Collection[str] | None = None,
        verdict: Collection[Verdict] | None = None,
        search: str | None = None,
        is_descending: bool = True,
        after: Position | None = None,
        limit: int = 50,
    ) -> tuple[list[Shown], Position | None]:
        """Runs by their start, and where the next page begins."""
        is_kept = Condition(f"{RUNS}.id = {LISTS}.id AND expires_at > ?", [time.time()])
        own = all_of([is_kept, *map(self._has_word, Search(search).words)])
        # Not EXISTS, which PostgreSQL may turn into a join that reads every run.
        where = Condition(f"(SELECT 1 FROM {RUNS} WHERE {own.sql}) = 1", own.values)
        lists = self._lists(tenant, tool, verdict)
        listing = Listing(self._tables, LISTS, "started_at", lists, where, is_descending, has_repeats=True)
        positions, end = listing.page(after, limit)
        runs = {run.id: run for run in self._runs(among("id", [each.id for each in positions]))}
        return [self.shown(runs[each.id]) for each in positions if each.id in runs], end

    def get(self, run_id: str) -> Run:
        """One run. Another tenant's looks just like one that does not exist."""
        if not (found := self._runs(Condition("id = ?", [run_id]))):
            raise UnknownRequest("there is no such run, or your token does not cover it")
        return found[0]

    def named(self, name: str) -> list[Run]:
        """The run with this id, or those to which a host or a framework gave this `run_id`."""
        return self._runs(Condition("id = ?", [name])) or self._runs(Condition("run_id = ?", [name]))

    def calls(self, run: Run, after: Position | None, limit: int) -> tuple[list[Shown], Position | None]:
        """A run's calls, oldest first, and where the next page begins."""
        positions, end = self._calls_of(run, is_descending=False).page(after, limit)
        return self._shown_calls(positions), end

    def all_calls(self, run: Run) -> Iterator[Shown]:
        calls, end = self.calls(run, None, _MOST_AT_ONCE)
        yield from calls
        while end:
            calls, end = self.calls(run, end, _MOST_AT_ONCE)
            yield from calls

    def leading_to(self, request: ApprovalRequest, limit: int) -> Shown:
        """The run of a request, and its calls up to the request's own."""
        for run_id, started_at in self._tables.query(f"SELECT run, started_at FROM {CALLS} WHERE id = ?", [request.id]):
            for run in self._runs(Condition("id = ?", [run_id])):
                own = Position(started_at, request.id)
                before, more = self._calls_of(run, is_descending=True).page(own, limit - 1)
                return {"run": self.shown(run), "calls": self._shown_calls([*before[::-1], own]), "earlier": bool(more)}
        return {"run": None, "calls": [], "earlier": False}

    def names(self, column: Named, limit: int) -> set[str]:
        """The tenants that have runs of the covered tools, or the tools that the covered tenants have called."""
        allowed, skipped = (self.tools, "1 = 1") if column == "tenant" else (self.tenants, f"tenant = '{ANY}'")
        partners = None if allowed is None else _chosen(None, allowed)
        return names_in(self._tables, LISTS, column, partners, rows="1 = 1", skipped=skipped, limit=limit)

    def shown(self, run: Run) -> Shown:
        tally = self._tally(run)
        verdicts = sum(map(Counter, tally.values()), Counter[str]())
        return {name: value for name, value in vars(run).items() if name != "tally"} | {
            "calls": verdicts.total(),
            "tools": list(tally),
            "verdicts": {verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        }

    def _lists(
        self, tenant: Collection[str] | None, tool: Collection[str] | None, verdict: Collection[str] | None
    ) -> list[Condition]:
        return ranges(
            {
                "tenant": _chosen(tenant, self.tenants),
                "tool": _chosen(tool, self.tools),
                "verdict": _chosen(verdict, None),
            }
        )

    def _has_word(self, word: str) -> Condition:
        """It is in a run's words or in the name of a covered tool that the run called, or an id starts with it."""
        tools = [word] if self.tools is None else [f"\n{it}\n" for it in map(str.lower, self.tools) if word in it]
        places = [("words", word), ("ids", f"\n{word}"), *(("tools", each) for each in tools)]
        return any_of(Condition(f"{column} LIKE ? ESCAPE '!'", [containing(text)]) for column, text in places)

    def _runs(self, where: Condition) -> list[Run]:
        found = self._tables.query(f"SELECT expires_at, record FROM {RUNS} WHERE {where.sql}", where.values)
        runs = (Run(**json.loads(record)) for expires_at, record in found if expires_at > time.time())
        return [run for run in runs if (self.tenants is None or run.tenant in self.tenants) and self._tally(run)]

    def _tally(self, run: Run) -> dict[str, dict[str, int]]:
        return {tool: counts for tool, counts in run.tally.items() if self.tools is None or tool in self.tools}

    def _calls_of(self, run: Run, *, is_descending: bool) -> Listing:
        where = all_of([] if self.tools is None else [among("tool", self.tools)])
        return Listing(self._tables, CALLS, "started_at", ranges({"run": [run.id]}), where, is_descending)

    def _shown_calls(self, positions: Sequence[Position]) -> list[Shown]:
        chosen = among("id", [each.id for each in positions])
        found = dict(self._tables.query(f"SELECT id, record FROM {CALLS} WHERE {chosen.sql}", chosen.values))
        calls = [Call(**json.loads(found[each.id])) for each in positions if each.id in found]
        asked = [call.request_id for call in calls if call.request_id]
        requests = {each.id: each for each in self.store.requests(id=asked, limit=None)} if asked else {}
        return [self._shown_call(call, requests.get(call.id)) for call in calls]

    def _shown_call(self, call: Call, request: ApprovalRequest | None) -> Shown:
        shown = vars(call) | {"outcome": call.outcome or "pending", "request_outcome": None}
        shown |= {"reviewers": call.reviewers or [], "roles": call.roles or []}
        if request is None:
            return shown
        # The request is the newer word: it may have been decided while no recording process was listening.
        decision = request.decision
        answers = [decision] if decision and not (decision.approved and request.votes) else request.votes
        return shown | {
            "request_outcome": outcome_of(request, self.unknown_after),
            "reviewers": [answer.reviewer for answer in answers],
            "reason": decision and decision.reason,
            "edited_args": request.shown_edit,
            "roles": request.roles,
        }


def _chosen(asked: Collection[str] | None, allowed: Collection[str] | None) -> list[str]:
    names = within(allowed, asked)
    return [ANY] if names is None else [name for name in names if name != ANY]

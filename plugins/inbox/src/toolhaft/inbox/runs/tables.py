"""The history's tables, and writing to them."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from toolhaft.inbox.paging import among, marks
from toolhaft.inbox.runs.calls import Call, Origin
from toolhaft.store import Execute, Store, Tables

RUNS, CALLS, LISTS = "toolhaft_inbox_runs", "toolhaft_inbox_calls", "toolhaft_inbox_run_lists"
ANY = ""
"""In the table of lists, stands for every tenant, tool or verdict."""

# A run has a row in each list that it belongs to, so that any combination of filters is one range of an index.
_FIRST = f"""
CREATE TABLE {RUNS} (
    id TEXT PRIMARY KEY, run_id TEXT, expires_at DOUBLE PRECISION NOT NULL,
    words TEXT NOT NULL, ids TEXT NOT NULL, tools TEXT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX {RUNS}_by_expiry ON {RUNS} (expires_at);
CREATE INDEX {RUNS}_by_run_id ON {RUNS} (run_id);
CREATE TABLE {CALLS} (
    id TEXT PRIMARY KEY, run TEXT NOT NULL, tool TEXT NOT NULL, started_at DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX {CALLS}_by_run ON {CALLS} (run, started_at, id);
CREATE TABLE {LISTS} (
    tenant TEXT NOT NULL, tool TEXT NOT NULL, verdict TEXT NOT NULL, started_at DOUBLE PRECISION NOT NULL,
    id TEXT NOT NULL, PRIMARY KEY (tenant, tool, verdict, started_at, id)
);
CREATE INDEX {LISTS}_by_run ON {LISTS} (id)
"""
_MIGRATIONS = (_FIRST,)
_LIST_COLUMNS = ("tenant", "tool", "verdict", "started_at", "id")
_RUNS_PRUNED_AT_ONCE = 200


@dataclass(kw_only=True)
class Run:
    id: str
    run_id: str | None
    thread_id: str | None
    tenant: str | None
    user: str | None
    started_at: float
    last_at: float
    prompt: str | None = None
    tally: dict[str, dict[str, int]] = field(default_factory=dict)
    """The number of its calls, by tool and verdict."""


def tables_of(store: Store) -> Tables:
    return store.tables("toolhaft-inbox's run history", _MIGRATIONS)


def save(tables: Tables, news: Sequence[tuple[Origin, Call]], retention: float) -> None:
    """Merge what is new of some calls into the history, in one transaction."""
    with tables.transaction() as execute:
        stored = _rows(execute, CALLS, "id, run, record", {call.id for _, call in news})
        calls = {call_id: (run_id, Call(**json.loads(record))) for call_id, run_id, record in stored}
        run_ids = {run_id for run_id, _ in calls.values()} | {origin.id for origin, _ in news}
        runs = {run_id: Run(**json.loads(record)) for run_id, record in _rows(execute, RUNS, "id, record", run_ids)}
        listed = set()
        for origin, call in news:
            run_id, earlier = calls.get(call.id, (origin.id, None))
            run = runs.setdefault(run_id, Run(**origin._asdict(), started_at=call.started_at, last_at=call.updated_at))
            run.prompt, run.last_at = run.prompt or call.prompt, max(run.last_at, call.updated_at)
            own = replace(call, prompt=None) if call.prompt == run.prompt else call
            calls[call.id] = (run_id, earlier.merged(own) if earlier else own)
            if earlier is None:
                listed |= _count(run, call)
        _put(execute, CALLS, [_call_row(run_id, call) for run_id, call in calls.values()])
        _put(execute, RUNS, [_run_row(run, retention) for run in runs.values()])
        _insert(execute, LISTS, [dict(zip(_LIST_COLUMNS, row, strict=True)) for row in listed], "DO NOTHING")


def prune_some(tables: Tables) -> int:
    """Delete some of the runs whose time is up, few enough not to keep other writers waiting. Gives how many."""
    due = f"SELECT id FROM {RUNS} WHERE expires_at <= ? ORDER BY expires_at LIMIT {_RUNS_PRUNED_AT_ONCE}"
    if not tables.query(due, [time.time()]):
        return 0
    with tables.transaction() as execute:
        run_ids = [run_id for (run_id,) in execute(due, [time.time()])]
        for table, column in ((CALLS, "run"), (LISTS, "id"), (RUNS, "id")):
            execute(f"DELETE FROM {table} WHERE {among(column, run_ids).sql}", run_ids)
    return len(run_ids)


def _count(run: Run, call: Call) -> set[tuple[Any, ...]]:
    """Add a new call to its run's tally, and give the rows of the lists that it puts the run in."""
    verdicts = run.tally.setdefault(call.tool, {})
    verdicts[call.verdict] = verdicts.get(call.verdict, 0) + 1
    if verdicts[call.verdict] > 1:
        return set()
    tool = ANY if call.outcome == "unknown_tool" else call.tool  # a model can invent names without end
    return set(product({ANY, run.tenant or ANY}, {ANY, tool}, (ANY, call.verdict), [run.started_at], [run.id]))


def _call_row(run_id: str, call: Call) -> dict[str, Any]:
    record = json.dumps({name: value for name, value in vars(call).items() if value is not None}, default=str)
    return {"id": call.id, "run": run_id, "tool": call.tool, "started_at": call.started_at, "record": record}


def _run_row(run: Run, retention: float) -> dict[str, Any]:
    return {
        "id": run.id,
        "run_id": run.run_id,
        "expires_at": run.last_at + retention,
        "words": _lines([run.tenant, run.user, run.prompt]),
        "ids": _lines([run.id, run.run_id, run.thread_id]),
        "tools": _lines(run.tally),
        "record": json.dumps(vars(run)),
    }


def _lines(texts: Iterable[str | None]) -> str:
    """For a search to read, with a line end on both sides of each text."""
    return "\n".join(["", *filter(None, texts), ""]).lower()


def _rows(execute: Execute, table: str, columns: str, ids: Collection[str]) -> list[tuple[Any, ...]]:
    return execute(f"SELECT {columns} FROM {table} WHERE {among('id', ids).sql}", list(ids))


def _put(execute: Execute, table: str, rows: list[dict[str, Any]]) -> None:
    updates = ", ".join(f"{column} = excluded.{column}" for column in rows[0] if column != "id")
    _insert(execute, table, rows, f"(id) DO UPDATE SET {updates}")


def _insert(execute: Execute, table: str, rows: list[dict[str, Any]], on_conflict: str) -> None:
    if rows:
        places = ", ".join([f"({marks(len(rows[0]))})"] * len(rows))
        sql = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES {places} ON CONFLICT {on_conflict}"
        execute(sql, [value for row in rows for value in row.values()])

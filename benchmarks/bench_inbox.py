"""The inbox's pages over a million recorded calls and 100,000 old requests, beside the same pages over 100 of each."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import httpx
from bench_store import fill, refund
from harness import Table, at_most, medians

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext, open_store, tool
from toolhaft.inbox import Reviewers, RunHistory
from toolhaft.store import Store
from toolhaft.testing.postgres import PostgresServer, find_postgres

CALLS_IN_A_RUN = 10
RUNS_COPIED_AT_ONCE = 2000
RUN_TABLES = ("runs", "calls", "run_lists")
CLOSED = "&".join(
    f"outcome={each}" for each in ("approved", "running", "unknown", "succeeded", "failed", "denied", "expired")
)
HISTORY = f"/api/requests?brief=1&order=last_decided&{CLOSED}"
QUEUE = ["/api/requests?brief=1&outcome=waiting", "/api/counts?outcome=waiting"]
RARE = {"tenants": ["rare"]}


class Case(NamedTuple):
    """What the page asks for, static files aside. The reply to the first path must list something."""

    paths: list[str]
    limits: dict[str, list[str]] = {}
    has_target: bool = True


CASES = {
    "first page, with the queue": Case([*QUEUE, "/", "/api/me", "/api/events?heartbeat=1", "/api/filters"]),
    "queue, filtered and searched": Case([f"{path}&tenant=acme&tool=refund&search=250" for path in QUEUE]),
    "queue, token for a rare tenant": Case([*QUEUE, "/api/filters"], RARE),
    "queue, token for one tool": Case([*QUEUE, "/api/filters"], {"tools": ["refund"]}),
    "runs and queue, token for a rare tool": Case(["/api/runs", *QUEUE, "/api/filters"], {"tools": ["wipe"]}),
    "a request with its run": Case(["/api/requests/{request}/run", "/api/requests/{request}"]),
    "runs": Case(["/api/runs"]),
    "runs, of one tenant, tool and verdict": Case(["/api/runs?tenant=acme&tool=look_up&verdict=run"]),
    "runs, of a rare tool": Case(["/api/runs?tenant=acme&tool=wipe"]),
    "runs, token for a rare tenant": Case(["/api/runs"], RARE),
    "runs, token for two tenants and tools": Case(
        ["/api/runs"], {"tenants": ["acme", "rare"], "tools": ["wipe", "look_up"]}
    ),
    "one run": Case(["/api/runs/{run}"]),
    "history": Case([HISTORY]),
    "history, of a rare outcome": Case(["/api/requests?brief=1&order=last_decided&outcome=denied&tenant=acme"]),
    "history, token for a rare tenant": Case([HISTORY, f"/api/counts?{CLOSED}"], RARE),
    "history, by arrival, token for two tenants": Case(["/api/requests?brief=1"], {"tenants": ["acme", "rare"]}),
    "history, by arrival, of a rare status": Case(["/api/requests?brief=1&status=denied"]),
    # These read all that their filters pass.
    "count of the whole history": Case([f"/api/counts?{CLOSED}"], has_target=False),
    "history, searched for a rare word": Case([f"{HISTORY}&search=unusual"], has_target=False),
    "runs, searched for a rare word": Case(["/api/runs?search=unusual"], has_target=False),
}


@tool
def look_up(order_id: str) -> dict[str, str]:
    """Read an order."""
    return {"order_id": order_id, "status": "delivered", "email": "ann@example.com"}


@tool(guards=[lambda args: False])
def wipe() -> None:
    """Delete everything."""


def copy_run(store: Store, copies: int) -> None:
    """Copy the rows of the one recorded run, each time with new ids and an earlier start."""
    run, new_id = store.database.query("SELECT id FROM toolhaft_inbox_runs", ())[0][0], "id || '-' || i"
    record, earlier = f"REPLACE(record, id, {new_id})", "started_at - i"
    columns = {
        "runs": (f"{new_id}, run_id || i, expires_at, words, ids, tools, {record}", "id"),
        "calls": (f"{new_id}, run || '-' || i, tool, {earlier}, {record}", "run"),
        "run_lists": (f"tenant, tool, verdict, {earlier}, {new_id}", "id"),
    }
    for first in range(1, copies + 1, RUNS_COPIED_AT_ONCE):
        last = min(first + RUNS_COPIED_AT_ONCE - 1, copies)
        numbers = f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})"
        with store.database.transaction() as execute:
            for name, (values, key) in columns.items():
                table = f"toolhaft_inbox_{name}"
                execute(f"{numbers} INSERT INTO {table} SELECT {values} FROM {table}, n WHERE {key} = ?", (run,))


def fill_history(store: Store, calls: int) -> str:
    """Record a few real runs among copies of one, and give the id of a request that waits in one of them."""
    history = RunHistory(store)
    executor = Executor(StoreApproval(store), listeners=[history])

    def record(tenant: str, prompt: str, *last_calls: tuple[object, dict[str, object]]) -> list[str]:
        ctx = ToolContext(tenant=tenant, user="u1", run_id=prompt, prompt=prompt)
        made = [(look_up, {"order_id": "A1"})] * (CALLS_IN_A_RUN - len(last_calls)) + list(last_calls)
        results = [executor.run_sync(spec, arguments, ctx) for spec, arguments in made]
        assert history.flush()
        return [result.request.id for result in results if result.request]

    refunds = [(refund, {"order_id": f"B{number}", "amount": 250}) for number in range(6)]
    record("acme", "Where is my order?")
    copy_run(store, calls // CALLS_IN_A_RUN - 3)
    for tenant in ("rare", "acme"):
        denied, *waiting = record(tenant, "An unusual request.", (wipe, {}), *refunds)
        store.decide(denied, ApprovalDecision.deny("That is unusual.", "lead"))
    assert store.database.query("SELECT COUNT(*) FROM toolhaft_inbox_calls", ()) == [(calls,)]
    return waiting[-1]


@contextmanager
def inbox(url: str, calls: int, old_requests: int) -> Iterator[Callable[[str], None]]:
    """Runs `toolhaft inbox` on a filled store, and gives a function that loads one of the cases from it."""
    store = open_store(url)
    fill(store, old_requests, tenant="acme")
    request = fill_history(store, calls)
    tokens = {name: Reviewers(store).add("lead", **case.limits) for name, case in CASES.items()}

    def get(name: str, path: str) -> httpx.Response:
        return client.get(path, headers={"Authorization": f"Bearer {tokens[name]}"}).raise_for_status()

    def load(name: str) -> None:
        first, *_ = [get(name, path.format(request=request, run=run)) for path in CASES[name].paths]
        assert any(map(first.json().get, ("requests", "runs", "calls", "total"))), name

    command = [sys.executable, "-m", "toolhaft.cli", "inbox", "--port", "0", "--store", url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stderr.readline().split()[-1], timeout=120, trust_env=False) as client:
                run = get("runs", f"/api/requests/{request}/run").json()["run"]["id"]
                # As the server would soon do by itself. The statistics of the requests stay older than the rare tenant.
                if url.startswith("postgresql:"):
                    store.database.query("VACUUM", ())
                    store.database.query(f"ANALYZE {', '.join(f'toolhaft_inbox_{it}' for it in RUN_TABLES)}", ())
                store.close()
                yield load
        finally:
            server.terminate()


def measure(table: Table, database: str, large_url: str, small_url: str) -> None:
    with inbox(large_url, 1_000_000, 100_000) as large, inbox(small_url, 100, 100) as small:
        for name, case in CASES.items():
            rounds = 41 if case.has_target else 5
            timings = medians(partial(large, name), partial(small, name), rounds=rounds, clock=time.perf_counter)
            table.row(f"{database}: {name} (wall)", *timings, "with 100", at_most(2) if case.has_target else None)


if __name__ == "__main__":
    title = "Inbox, with a million recorded calls and 100,000 old requests"
    with Table(title) as table, tempfile.TemporaryDirectory() as folder:
        measure(table, "SQLite", f"{folder}/large.db", f"{folder}/small.db")
        if find_postgres():
            with PostgresServer() as postgres:
                measure(
                    table, "PostgreSQL", f"{postgres.new_schema()}&timeout=300", f"{postgres.new_schema()}&timeout=300"
                )
        else:
            table.skip("PostgreSQL", "install postgresql from Debian or conda-forge")

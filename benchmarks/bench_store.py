"""An approval's whole cycle beside bare durable commits, and what waiting costs, over 100,000 old requests."""

import asyncio
import itertools
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import psycopg
from harness import Table, Target, at_most, medians

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext, open_store, tool
from toolhaft.store import RequestKeys, Store
from toolhaft.testing.postgres import PostgresServer, find_postgres

OLD_REQUESTS = 100_000
YES = ApprovalDecision.approve(reviewer="manager")
REVIEWER = """
import sys, time, toolhaft
store = toolhaft.open_store(sys.argv[1])
for line in sys.stdin:
    time.sleep(0.05)
    (request,) = store.pending()
    print(time.time(), flush=True)
    store.decide(request.id, toolhaft.ApprovalDecision.approve())
"""


@tool(confirm=True)
async def refund(order_id: str, amount: float) -> float:
    """Refund an order."""
    return time.time()


def fill(store: Store, count: int = OLD_REQUESTS, tenant: str | None = None):
    """Run one real call, copy its rows many times, and give its request as it was asked."""
    executor = Executor(StoreApproval(store))
    request = executor.run_sync(refund, {"order_id": "A1", "amount": 250}, ToolContext(tenant=tenant)).request
    store.decide(request.id, YES)
    executor.resume_sync([refund], request.id)
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "
    same = "status, expires_at, decided_at, tool, tenant, arguments, details, decision, result, hidden, parked"
    key = "'req_' || (i * 7919 % 100003 + 100000)"
    with store.database.transaction() as execute:
        execute(
            f"{numbers} INSERT INTO toolhaft_requests (id, created_at, {same}) "
            f"SELECT {key}, created_at - i, {same} FROM toolhaft_requests, n",
            (),
        )
        execute(
            f"{numbers} INSERT INTO toolhaft_calls SELECT {key} || call_key, {key} FROM toolhaft_calls, n",
            (),
        )
        execute(f"{numbers} INSERT INTO toolhaft_feed SELECT i + 10, 'requested', {key} FROM n", ())
        execute("ANALYZE", ())
    return request


def measure(table: Table, name: str, url: str, bare_execute: Callable[[str], object], allowance: float) -> None:
    store, numbers = open_store(url), itertools.count()
    template = fill(store)
    bare_execute("CREATE TABLE bare (id INTEGER PRIMARY KEY, value TEXT)")

    def cycle() -> None:
        key = b"%d" % next(numbers)
        request = replace(template, id=f"req_{hash(key):x}", created_at=time.time())
        store.ledger.open(request, RequestKeys(key, key, b"", None), parked=True)
        store.decide(request.id, YES)
        assert store.ledger.claim(request.id)

    def three_commits() -> None:
        for _ in range(3):
            bare_execute(f"INSERT INTO bare VALUES ({next(numbers)}, '{template.arguments_json}')")

    timings = medians(cycle, three_commits, calls=100, clock=time.perf_counter)
    table.row(f"{name}: ask, decide and claim (wall)", *timings, "3 bare commits", at_most(allowance))
    slowest = statistics.quantiles(asyncio.run(wake_delays(url)), n=20)[-1]
    target = Target("at most 50 ms", lambda ours, peer: ours <= 0.05)
    table.row(f"{name}: from decision to tool, 95th percentile", slowest, target=target)
    (few, _), (many, _), (_, threads) = (asyncio.run(decide_among(store, count)) for count in (10, 1000, 10_000))
    table.row(f"{name}: one decision, with 1,000 calls waiting", many, few, "with 10", at_most(2))
    target = Target("at most 20", lambda ours, peer: ours <= 20)
    table.row(f"{name}: threads, with 10,000 calls waiting", threads, target=target, show=str)
    store.close()


async def decide_among(store: Store, waiting: int, decisions: int = 50) -> tuple[float, int]:
    """CPU seconds to decide and run one call while others wait, and the most threads that the process had."""
    executor, threads = Executor(StoreApproval(store, wait=3600)), 0
    asked = store.feed_position() + waiting + decisions
    calls = [
        asyncio.create_task(executor.run(refund, {"order_id": f"W{waiting}", "amount": number}))
        for number in range(waiting + decisions)
    ]
    while await store.database.offload(store.feed_position) < asked:
        await asyncio.sleep(0.1)
        threads = max(threads, threading.active_count())
    used = 1.0
    while used > 0.1:  # until all have made their first look, and sleep
        start = time.process_time()
        await asyncio.sleep(0.5)
        used, threads = time.process_time() - start, max(threads, threading.active_count())
    requests = await store.apending()
    start = time.process_time()
    for request in requests[:decisions]:
        await store.adecide(request.id, YES)
        assert (await calls[int(request.arguments["amount"])]).ok
    cost = (time.process_time() - start) / decisions
    for call in calls:
        call.cancel()
    await asyncio.wait(calls)
    with store.database.transaction() as execute:
        execute("DELETE FROM toolhaft_requests WHERE status = 'pending'", ())
    return cost, threads


async def wake_delays(url: str) -> list[float]:
    executor, delays = Executor(StoreApproval(url, wait=60)), []
    command = [sys.executable, "-c", REVIEWER, url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as reviewer:
        for _ in range(60):
            call = asyncio.create_task(executor.run(refund, {"order_id": "A2", "amount": 250}))
            while not await executor.store.apending():
                await asyncio.sleep(0.001)
            reviewer.stdin.write("\n")
            delays.append((await call).value - float(reviewer.stdout.readline()))
    return delays


if __name__ == "__main__":
    with Table("Store") as table, tempfile.TemporaryDirectory() as folder:
        bare = sqlite3.connect(Path(folder, "bare.db"), isolation_level=None)
        bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        measure(table, "SQLite", f"{folder}/store.db", bare.execute, allowance=2)
        if find_postgres():
            with (
                PostgresServer(fsync=True) as server,
                psycopg.connect(url := server.new_schema(), autocommit=True) as bare,
            ):
                measure(table, "PostgreSQL", url, bare.execute, allowance=4)
        else:
            table.skip("PostgreSQL", "install postgresql from Debian or conda-forge")

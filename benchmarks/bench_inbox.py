"""The inbox's first page over 100,000 old requests, beside the same page over 100."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import httpx
from bench_store import fill, refund
from harness import Table, at_most, medians

from toolhaft import Executor, StoreApproval, ToolContext, open_store
from toolhaft.inbox import Reviewers
from toolhaft.testing.postgres import PostgresServer, find_postgres

WAITING = 10
# What the page asks for, static files aside, before it shows each list.
FIRST_PAGE = ["/", "/api/me", "/api/events", "/api/requests?brief=1&status=pending"]
HISTORY = ["/api/requests?brief=1&status=approved&status=running&status=done&status=denied&status=expired"]
CASES = {
    "first page": (FIRST_PAGE, {}, WAITING),
    "first page, token for one tenant and tool": (FIRST_PAGE, {"tenants": ["acme"], "tools": ["refund"]}, WAITING),
    "history": (HISTORY, {}, 50),
    "history, token for two tenants": (HISTORY, {"tenants": ["acme", "globex"]}, 50),
}


@contextmanager
def inbox(url: str, old_requests: int) -> Iterator[Callable[[str], None]]:
    """Runs `toolhaft inbox` on a filled store, and gives a function that loads one of the cases from it."""
    store = open_store(url)
    fill(store, old_requests, tenant="acme")
    for number in range(WAITING):
        arguments = {"order_id": f"B{number}", "amount": 250}
        Executor(StoreApproval(store)).run_sync(refund, arguments, ToolContext(tenant="acme"))
    tokens = {case: Reviewers(store).add("lead", **limits) for case, (_, limits, _) in CASES.items()}
    store.close()

    def load(case: str) -> None:
        paths, _, rows = CASES[case]
        answers = [client.get(path, headers={"Authorization": f"Bearer {tokens[case]}"}) for path in paths]
        assert all(answer.is_success for answer in answers) and len(answers[-1].json()["requests"]) == rows

    command = [sys.executable, "-m", "toolhaft.cli", "inbox", "--port", "0", "--store", url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stderr.readline().split()[-1], timeout=60, trust_env=False) as client:
                yield load
        finally:
            server.terminate()


def measure(table: Table, name: str, large_url: str, small_url: str) -> None:
    with inbox(large_url, 100_000) as large, inbox(small_url, 100) as small:
        for case in CASES:
            timings = medians(partial(large, case), partial(small, case), calls=10, clock=time.perf_counter)
            table.row(f"{name}: {case} (wall)", *timings, "with 100", at_most(2))


if __name__ == "__main__":
    with Table("Inbox, with 100,000 old requests") as table, tempfile.TemporaryDirectory() as folder:
        measure(table, "SQLite", f"{folder}/large.db", f"{folder}/small.db")
        if find_postgres():
            with PostgresServer() as postgres:
                measure(table, "PostgreSQL", postgres.new_schema(), postgres.new_schema())
        else:
            table.skip("PostgreSQL", "install postgresql from Debian or conda-forge")

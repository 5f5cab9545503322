"""A host for test_forks.py. It uses the store, on several threads, before and while it forks."""

import asyncio
import multiprocessing
import os
import sys
import threading
import time
from pathlib import Path

from toolhaft import Executor, StoreApproval, open_store, tool

store = open_store()
executor = Executor(StoreApproval(store, wait=120))


@tool(confirm=True)
def pay(number: int) -> int:
    with open("runs", "a") as runs:
        runs.write(f"{number}\n")
    return number


def keep_writing():
    while True:
        with store.database.transaction() as execute:
            execute("DELETE FROM toolhaft_records", ())
            time.sleep(0.01)
        time.sleep(0.01)


def wait_for_file(name):
    deadline = time.monotonic() + 120
    while not os.path.exists(name) and time.monotonic() < deadline:
        time.sleep(0.02)


def call(number):
    """Ask, wait for the decision and run, with the threads that only an async caller needs."""
    return asyncio.run(executor.run(pay, {"number": number})).text


def application(environ, start_response):
    start_response("200 OK", [])
    return [call(int(environ["QUERY_STRING"])).encode()]


def with_multiprocessing():
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert pool.map(call, range(6), chunksize=1) == list("012345")
    assert call(6) == "6"


def as_a_daemon():
    for _ in range(2):
        if os.fork():
            wait_for_file("daemon is up")
            store.close()
            return
    store.pending()
    Path("daemon is up").touch()
    wait_for_file("launcher is gone")
    executor.resume_sync([pay], store.requests(status="approved")[0].id)
    call(1)


def busy_application():
    asyncio.run(store.apending())
    store.records.put("space", {"name": "value"})
    threading.Thread(target=store.feed, args=(10**9,), kwargs={"wait": 600}, daemon=True).start()
    threading.Thread(target=keep_writing, daemon=True).start()
    return application


if __name__ == "__main__":
    if sys.argv[1] == "daemon":
        asyncio.run(store.apending())
        as_a_daemon()
    else:
        busy_application()
        with_multiprocessing()

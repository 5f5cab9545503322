"""One of the processes in test_race.py: decides and runs every request until none is open."""

import logging
import os
import random
import sys
import time

from toolhaft import ApprovalAlreadyDecided, ApprovalDecision, Executor, StoreError, tool


def note(path, text):
    with open(path, "ab", buffering=0) as file:
        file.write(f"{text}\n".encode())


@tool(confirm=True)
def pay(number: int) -> int:
    note(os.environ["RUNS"], number)
    return number


def work(executor):
    while requests := executor.store.requests(status=("pending", "approved"), limit=20):
        for request in random.sample(requests, min(5, len(requests))):
            try:
                executor.store.decide(request.id, ApprovalDecision.approve(reviewer=str(os.getpid())))
                note(os.environ["DECISIONS"], f"{request.id} {os.getpid()}")
            except ApprovalAlreadyDecided:
                pass
            executor.resume_sync([pay], request.id)


if __name__ == "__main__":
    logging.disable()
    executor = Executor(store=sys.argv[1])
    while True:
        try:
            sys.exit(work(executor))
        except StoreError:
            time.sleep(0.05)

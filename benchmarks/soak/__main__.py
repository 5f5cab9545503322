"""Four forked workers make and approve calls, through kills, cancellations, restarts and freezes of the database."""

import argparse
import contextlib
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter

import databases
from checks import Check, check_calls, check_workers
from worker import WORKERS, Worker

from toolhaft import open_store
from toolhaft.store import Store

SUBJECTS = {"sqlite": databases.sqlite, "postgres": databases.postgres}
FAULTS = ["kill", "kill", "kill", "restart", "freeze"]


def start_worker(store: Store, slot: int) -> multiprocessing.Process:
    process = multiprocessing.get_context("fork").Process(target=Worker(store, slot).run, daemon=True)
    process.start()
    return process


def cause_faults(
    subject: databases.Subject, store: Store, workers: list, seconds: float, chance: random.Random
) -> Counter:
    faults, end, upcoming = Counter(), time.monotonic() + seconds, []
    # The one long freeze outlasts the deadline, unless the run is too short, so a caller that sits it out is caught.
    long_freeze = min(subject.deadline + 5, seconds / 4)
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, chance.uniform(0.5, 1.5) * min(6, seconds / 15)))
        upcoming = upcoming or chance.sample(FAULTS, len(FAULTS))
        if long_freeze and left < seconds * 0.6:
            subject.freeze(long_freeze)
            fault, long_freeze = "freeze", 0
        elif (fault := upcoming.pop()) == "freeze":
            subject.freeze(chance.uniform(0.2, min(3, seconds / 15)))
        elif fault == "restart":
            subject.restart()
        else:
            slot = chance.randrange(1, WORKERS)
            faults["crash"] += not workers[slot].is_alive()
            workers[slot].kill()
            workers[slot].join()
            workers[slot] = start_worker(store, slot)
        faults[fault] += 1
    faults["crash"] += sum(not worker.is_alive() for worker in workers)
    return faults


def soak(subject: databases.Subject, seconds: float, chance: random.Random) -> list[Check]:
    store = open_store(subject.url)
    # The workers are forked from a process that has used the store, as a preloaded application has.
    store.records.put("soak", {"started": "yes"})
    workers = [start_worker(store, slot) for slot in range(WORKERS)]
    try:
        faults = cause_faults(subject, store, workers, seconds, chance)
        ended_at = time.monotonic()
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
    with contextlib.closing(store):
        return [
            *(Check(f"Faults: {fault}", faults[fault], least=1) for fault in dict.fromkeys(FAULTS)),
            Check("Workers that crashed", faults["crash"], most=0),
            *check_calls(store, seconds, faults),
            *check_workers(subject.deadline, ended_at),
        ]


def report(title: str, checks: list[Check]) -> None:
    print(f"\n## {title}\n\n| Check | Figure | Target | Result |\n|---|---|---|---|")
    for check in checks:
        target = f"at least {check.least:g}" if check.most == float("inf") else f"at most {check.most:g}"
        print(
            f"| {check.what} | {round(check.figure, 1):g} | {target} | {'met' if check.is_met else 'MISSED'} |",
            flush=True,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="on each database; at least 15")
    parser.add_argument("--database", choices=SUBJECTS, help="only this one")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the faults")
    options = parser.parse_args()
    if not options.seconds >= 15:
        parser.error("a run of under 15 seconds has no time for each fault")
    is_met = True
    for name in [options.database] if options.database else SUBJECTS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), SUBJECTS[name]() as subject:
            checks = soak(subject, options.seconds, random.Random(options.seed))
        report(f"Soak on {name}: {options.seconds:g} s, seed {options.seed}", checks)
        is_met &= all(check.is_met for check in checks)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())

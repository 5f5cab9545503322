"""Finishes what the workers left, as an operator would, and compares the store with their diary."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from worker import CALLS_AT_ONCE, DIARY, WORKERS, pay

from toolhaft import Executor
from toolhaft.store import Store

CALLS_A_SECOND = 20_000 / 300
GROWTH_ALLOWED = {"memory": 5, "threads": 3, "descriptors": 4}


class Check(NamedTuple):
    what: str
    figure: float
    least: float = float("-inf")
    most: float = float("inf")

    @property
    def is_met(self) -> bool:
        return self.least <= self.figure <= self.most


def read_diary() -> dict[str, list]:
    entries = defaultdict(list)
    for line in DIARY.read_text().splitlines():
        with suppress(json.JSONDecodeError):
            kind, value = json.loads(line)
            entries[kind].append(value)
    return entries


def finish_approved_calls(store: Store, ran: set[str]) -> int:
    """Gives the number of unknown outcomes that had to be settled."""
    unknown = store.requests(status="running", limit=None)
    for request in unknown:
        store.settle(request.id, "succeeded" if request.arguments["payment"] in ran else "not_run")
    executor = Executor(store=store)
    for request in store.requests(status="approved", limit=None):
        executor.resume_sync([pay], request.id)
    return len(unknown)


def check_calls(store: Store, seconds: float, faults: Counter[str]) -> Iterator[Check]:
    in_time = set(read_diary()["ran"])
    unknown = finish_approved_calls(store, in_time)
    diary = read_diary()
    runs = Counter(diary["ran"])
    stored = {request.arguments["payment"]: request for request in store.requests(limit=None)}
    approved = {payment for payment, request in stored.items() if request.decision}
    promised = {*approved, *diary["approved"], *diary["succeeded"]}
    lost = {payment for payment in promised if payment not in runs or payment not in approved}
    yield Check("Approved calls that the workers ran", len(in_time), least=round(CALLS_A_SECOND * seconds))
    yield Check("Calls cancelled", len(diary["cancelled"]), least=1)
    yield Check("Run twice", sum(count > 1 for count in runs.values()), most=0)
    yield Check("Run with no approval in the store", len(runs.keys() - approved), most=0)
    yield Check("Lost", len(lost | (set(diary["pending"]) - stored.keys())), most=0)
    yield Check(
        "Failed for another reason than a fault", len(set(diary["failed"]) - {"blocked", "outcome_unknown"}), most=0
    )
    # A kill cuts off the calls of one worker. Other faults, and the end of the run, may cut off those of all.
    cut_off = CALLS_AT_ONCE * (faults["kill"] + WORKERS * (faults["restart"] + faults["freeze"] + 1))
    yield Check("Unknown outcomes, settled afterwards", unknown, most=cut_off + len(diary["cancelled"]))


def check_workers(deadline: float, ended_at: float) -> Iterator[Check]:
    samples = read_diary()["sample"]
    last_heard = {sample["slot"]: sample["at"] for sample in samples}
    silence = max(ended_at - last_heard.get(slot, 0) for slot in range(WORKERS))
    yield Check(
        "Longest wait of a caller, in seconds", max([silence, *(each["wait"] for each in samples)]), most=deadline
    )
    # The first worker is never killed, so a leak has the whole run to show. Its first fifth is for warming up.
    lasting = [sample for sample in samples if sample["slot"] == 0]
    fifth = len(lasting) // 5
    for resource, allowed in GROWTH_ALLOWED.items():
        early, late = (
            statistics.median(each[resource] for each in part)
            for part in (lasting[fifth : 2 * fifth], lasting[-fifth:])
        )
        unit = " MB" if resource == "memory" else ""
        yield Check(f"Growth in {resource}, from {early:.0f}{unit}", late - early, most=allowed)

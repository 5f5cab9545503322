import random
import subprocess
import sys
import time
from collections import Counter

import pytest
import racer

from toolhaft import Executor, StoreApproval, open_store

CALLS, PROCESSES, KILLS = 1000, 8, 12


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_racing_processes_run_no_call_twice_and_lose_no_decision(database, request, tmp_path, monkeypatch):
    url = request.getfixturevalue("url") if database == "postgres" else str(tmp_path / "store.db")
    runs, decisions = tmp_path / "runs", tmp_path / "decisions"
    runs.touch()
    monkeypatch.setenv("RUNS", str(runs))
    monkeypatch.setenv("DECISIONS", str(decisions))
    store, chance = open_store(url), random.Random(1)
    executor = Executor(StoreApproval(store))
    for number in range(CALLS):
        executor.run_sync(racer.pay, {"number": number})

    def start():
        return subprocess.Popen([sys.executable, racer.__file__, url])

    processes = [start() for _ in range(PROCESSES)]
    try:
        for kill in range(1, KILLS + 1):
            while len(runs.read_text().split()) < kill * CALLS // (KILLS + 3):
                assert any(process.poll() is None for process in processes)
                time.sleep(0.01)
            victim = processes.pop(chance.randrange(PROCESSES))
            victim.kill()
            victim.wait()
            processes.append(start())
            if database == "postgres" and kill == KILLS // 2:
                request.getfixturevalue("server").crash()
                request.getfixturevalue("server").start()
        assert [process.wait(300) for process in processes] == [0] * PROCESSES
    finally:
        for process in processes:
            process.kill()

    stored = {each.id: each for each in store.requests(limit=None)}
    ran = Counter(map(int, runs.read_text().split()))
    assert len(stored) == CALLS and set(ran.values()) == {1}
    for request_id, reviewer in map(str.split, decisions.read_text().splitlines()):
        assert stored[request_id].decision.reviewer == reviewer
    done = [each for each in stored.values() if each.status == "done"]
    assert all(each.result.value == each.arguments["number"] and each.result.value in ran for each in done)
    # A killed process, or a commit that the restart cut off, leaves one call with an unknown outcome.
    statuses = Counter(each.status for each in stored.values())
    assert set(statuses) <= {"done", "running"} and statuses["running"] <= KILLS + PROCESSES
    store.close()

import signal
import subprocess
import sys
from contextlib import ExitStack
from decimal import Decimal

import spender

from toolhaft import open_store

DOOMED = ["dies in the tool", "dies before the commit", "is killed", "is killed too"]


def test_eight_processes_with_kills_never_overspend(store_url, tmp_path):
    ledger = tmp_path / "ledger"
    with ExitStack() as stack:
        racers = {}
        for fate in (*DOOMED, *(f"lives {number}" for number in range(4))):
            command = [sys.executable, spender.__file__, store_url, ledger, fate]
            racers[fate] = stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1))
            stack.callback(racers[fate].kill)
        assert [racer.stdout.readline() for racer in racers.values()] == ["ready\n"] * 8
        # The doomed start first, as the others could use up the budget before these had had their turn to die.
        for fate, racer in racers.items():
            racer.stdin.write("go\n")
            if fate.startswith("dies"):
                assert [racer.stdout.readline() for _ in range(3)] == ["paid\n"] * 3
        for fate in DOOMED[2:]:
            racers[fate].stdout.readline()
            racers[fate].kill()
        codes = {fate: racer.wait(120) for fate, racer in racers.items()}
    assert [codes[fate] for fate in DOOMED[:2]] == [-signal.SIGKILL] * 2
    assert [code for fate, code in codes.items() if fate not in DOOMED] == [0] * 4

    paid = sum(map(Decimal, ledger.read_text().split()))
    rows = open_store(store_url).database.query("SELECT limit_id, total_after FROM toolhaft_policy_spent", ())
    spent = max(Decimal(total) for limit, total in rows if limit == "budget")
    assert spender.BUDGET - spender.LARGEST < spent <= spender.BUDGET
    # Only a process that was killed between its commit and its tool has spent without paying.
    assert spent - 2 * spender.LARGEST <= paid <= spent
    assert sum(limit == "pace" for limit, _ in rows) * 2 == len(rows)

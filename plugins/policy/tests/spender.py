"""Spends until the budget refuses: spender.py STORE LEDGER FATE. It starts when standard input gives a line."""

import os
import random
import signal
import sys
from decimal import Decimal

from toolhaft import Executor, open_store, tool
from toolhaft.policy import load_policy

BUDGET, LARGEST = Decimal("30.00"), Decimal("0.30")
POLICY = {
    "version": 1,
    "default": "allow",
    "limits": [
        {"id": "pace", "tools": "*", "max": 10_000, "window": "1d"},
        {"id": "budget", "tools": "pay", "sum": "args.amount", "max": BUDGET, "window": "1d"},
    ],
}


def die_inside_a_transaction(database):
    transaction = database.transaction

    class Dying:
        def __enter__(self):
            self.open = transaction()
            return self.open.__enter__()

        def __exit__(self, *_):
            os.kill(os.getpid(), signal.SIGKILL)

    database.transaction = Dying


def main(store, ledger, fate):
    calls = 0

    @tool
    def pay(amount: Decimal) -> None:
        """Pay."""
        with open(ledger, "a") as file:
            file.write(f"{amount}\n")
        if fate == "dies in the tool" and calls == 3:
            os.kill(os.getpid(), signal.SIGKILL)

    executor, amounts = Executor(store=open_store(store), policies=[load_policy(POLICY)]), random.Random(fate)
    print("ready", flush=True)
    sys.stdin.readline()
    while (result := executor.run_sync(pay, {"amount": str(Decimal(amounts.randint(1, 30)) / 100)})).ok:
        print("paid", flush=True)
        if (calls := calls + 1) == 3 and fate == "dies before the commit":
            die_inside_a_transaction(executor.store.database)
    assert result.error.kind == "limit", result.text


if __name__ == "__main__":
    main(*sys.argv[1:])

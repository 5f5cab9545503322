"""Runs the shop's script in a forked worker that is killed at its Nth step, for each N, and then finishes it.

A step is a write to the store. It prints what became of each try.
"""

import itertools
import json
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pydantic_monty  # noqa: F401 - imported once, before the forks
import shop

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext
from toolhaft.policy import load_policy
from toolhaft.store import SqliteDatabase, Store

POLICY = load_policy(shop.POLICY)


class Doomed(SqliteDatabase):
    """Kills the process as its Nth write begins. That is also just after whatever came before, a refund included."""

    writes_left = -1

    def _count(self):
        self.writes_left -= 1
        if self.writes_left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def transaction(self):
        self._count()
        with super().transaction() as execute:
            yield execute

    def write(self, sql, parameters):
        self._count()
        return super().write(sql, parameters)


def work(folder, writes):
    (database := Doomed(folder / "store.db")).writes_left = writes
    executor = Executor(StoreApproval(Store(database)), policies=[POLICY])
    result = executor.run_sync(shop.registry["run_code"], {"code": shop.SCRIPT}, ToolContext(run_id="r", call_id="c"))
    while result.pause:
        executor.store.decide(result.request.id, ApprovalDecision.approve())
        result = executor.resume_sync(shop.registry, result.request.id)
    outcome = [result.error.kind if result.error else result.value, len(executor.store.requests())]
    (folder / "outcome").write_text(json.dumps(outcome))


def was_killed(folder, writes=-1):
    if not (child := os.fork()):
        try:
            work(folder, writes)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


for step in itertools.count(1):
    (folder := Path(sys.argv[1], str(step))).mkdir()
    os.environ["SHOP_LEDGER"] = str(ledger := folder / "ledger")
    if not was_killed(folder, step):
        break
    was_killed(folder)
    print(json.dumps([*json.loads((folder / "outcome").read_text()), ledger.read_text().split()]))

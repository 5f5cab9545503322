"""What has been spent, in the store.

Each row holds its bucket's running total before and after one call. So the sum of a window is the difference of two
rows, however many lie between them. Totals are decimal text, which both databases keep exactly.
"""

from __future__ import annotations

import math
import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal
from typing import NamedTuple

from toolhaft.store import Execute, Store

EXACT = Context(prec=200)
"""Wide enough that no sum of the amounts that a limit accepts is rounded."""

_MIGRATIONS = (
    """
    CREATE TABLE toolhaft_policy_spent (
        bucket TEXT NOT NULL, spent_at BIGINT NOT NULL, expires_at BIGINT NOT NULL, limit_id TEXT NOT NULL,
        total_before TEXT NOT NULL, total_after TEXT NOT NULL, PRIMARY KEY (bucket, spent_at)
    );
    CREATE INDEX toolhaft_policy_spent_by_expiry ON toolhaft_policy_spent (expires_at)
    """,
)
# One statement, so that it sees one state of the table.
_ENDS = """
    SELECT spent_at, total_after, (
        SELECT total_before FROM toolhaft_policy_spent WHERE bucket = ? AND spent_at > ? ORDER BY spent_at LIMIT 1
    ) FROM toolhaft_policy_spent WHERE bucket = ? ORDER BY spent_at DESC LIMIT 1
"""
_ROW = "bucket = ? AND spent_at = ?"
_PRUNED_FOR_EACH_ADDED = 16
_SECOND = 1_000_000


class Charge(NamedTuple):
    """What one call would take from one bucket."""

    limit_id: str
    bucket: str
    amount: Decimal
    max: Decimal
    window: float

    def fits(self, used: Decimal) -> bool:
        return EXACT.add(used, self.amount) <= self.max


class Overspent(Exception):
    """A charge does not fit, so nothing was spent."""

    def __init__(self, charge: Charge, used: Decimal) -> None:
        self.charge, self.used = charge, used


class _Standing(NamedTuple):
    used: Decimal = Decimal(0)
    total: Decimal = Decimal(0)
    latest: int = 0


class Counters:
    """The buckets in one store. Each method blocks. `at` is a time to use in place of the present."""

    def __init__(self, store: Store, at: float | None = None) -> None:
        self._tables = store.tables("toolhaft-policy", _MIGRATIONS)
        self._at = at

    def used(self, charge: Charge, later: float = 0) -> Decimal:
        """What the charge's window holds, or will hold in `later` seconds if no more is spent."""
        return _standing(self._tables.query, charge, self._now() + round(later * _SECOND)).used

    def wait(self, charge: Charge) -> int:
        """The seconds until the charge fits."""
        return 1 + bisect_left(
            range(1, math.ceil(charge.window)), True, key=lambda later: charge.fits(self.used(charge, later))
        )

    def spend(self, charges: Sequence[Charge], windows: Mapping[str, float]) -> list[tuple[Charge, int]]:
        """Spend all the charges in one commit, or none and raise `Overspent`. Gives what `give_back` takes.

        `windows` has the present window of each limit, which may be longer than when its rows were written.
        """
        receipt = []
        with self._tables.transaction() as execute:
            now = self._now()  # only now that it is this caller's turn
            for charge in charges:
                used, total, latest = _standing(execute, charge, now)
                if not charge.fits(used):
                    raise Overspent(charge, used)
                at = max(now, latest + 1)  # rows stay in order even if a clock is set back
                totals = (str(total), str(EXACT.add(total, charge.amount)))
                row = (charge.bucket, at, at + round(charge.window * _SECOND), charge.limit_id, *totals)
                execute("INSERT INTO toolhaft_policy_spent VALUES (?, ?, ?, ?, ?, ?)", row)
                receipt.append((charge, at))
            _prune(execute, now, windows, _PRUNED_FOR_EACH_ADDED * len(charges))
        return receipt

    def give_back(self, receipt: Sequence[tuple[Charge, int]]) -> None:
        since = (
            "SELECT spent_at, total_before, total_after FROM toolhaft_policy_spent WHERE bucket = ? AND spent_at > ?"
        )
        with self._tables.transaction() as execute:
            for charge, at in receipt:
                if execute(f"DELETE FROM toolhaft_policy_spent WHERE {_ROW} RETURNING 1", (charge.bucket, at)):
                    for later, *totals in execute(since, (charge.bucket, at)):
                        lowered = [str(EXACT.subtract(Decimal(total), charge.amount)) for total in totals]
                        update = f"UPDATE toolhaft_policy_spent SET total_before = ?, total_after = ? WHERE {_ROW}"
                        execute(update, (*lowered, charge.bucket, later))

    def _now(self) -> int:
        return round((time.time() if self._at is None else self._at) * _SECOND)


def _standing(execute: Execute, charge: Charge, now: int) -> _Standing:
    if not (rows := execute(_ENDS, (charge.bucket, now - round(charge.window * _SECOND), charge.bucket))):
        return _Standing()
    latest, total, before_window = rows[0]
    return _Standing(EXACT.subtract(Decimal(total), Decimal(before_window or total)), Decimal(total), latest)


def _prune(execute: Execute, now: int, windows: Mapping[str, float], most: int) -> None:
    """Delete a few expired rows of any bucket, so that no call pays for a long quiet spell."""
    expired = "SELECT bucket, spent_at, limit_id FROM toolhaft_policy_spent WHERE expires_at <= ? ORDER BY expires_at"
    for bucket, at, limit_id in execute(f"{expired} LIMIT {most}", (now,)):
        if (until := at + round(windows.get(limit_id, 0) * _SECOND)) > now:
            execute(f"UPDATE toolhaft_policy_spent SET expires_at = ? WHERE {_ROW}", (until, bucket, at))
        else:
            execute(f"DELETE FROM toolhaft_policy_spent WHERE {_ROW}", (bucket, at))

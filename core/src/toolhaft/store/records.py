"""Named text records: checkpoints, journals, and whatever plugins keep."""

from __future__ import annotations

import time
from collections.abc import Mapping

from toolhaft.store.database import threaded
from toolhaft.store.tables import Tables

_INSERT = "INSERT INTO toolhaft_records VALUES (?, ?, ?, ?) ON CONFLICT (space, name) DO "


class Records:
    """Text by space and name. Pruning removes a space once all of it is old, unless it was written with `keep`.

    A space whose name ends with `:` and a run's id stays while that run has an open request or an unknown outcome.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.database = tables.database

    def get(self, space: str, name: str) -> str | None:
        rows = self._tables.query("SELECT value FROM toolhaft_records WHERE space = ? AND name = ?", (space, name))
        return rows[0][0] if rows else None

    def items(self, space: str) -> dict[str, str]:
        """All of a space, by name."""
        return dict(sorted(self._tables.query("SELECT name, value FROM toolhaft_records WHERE space = ?", (space,))))

    def put(self, space: str, values: Mapping[str, str], *, keep: bool = False) -> None:
        """Write `values` in one commit, over any of the same names."""
        with self._tables.transaction() as execute:
            for name, value in values.items():
                execute(
                    _INSERT + "UPDATE SET value = excluded.value, written_at = excluded.written_at",
                    (space, name, value, None if keep else time.time()),
                )

    def claim(self, space: str, name: str, value: str = "", *, keep: bool = False) -> bool:
        """Write a record if it is new. Of all who try, in any process, one gets True."""
        return self._tables.write(_INSERT + "NOTHING", (space, name, value, None if keep else time.time()))

    def delete(self, space: str, name: str | None = None) -> None:
        """Remove one record, or the whole space."""
        with self._tables.transaction() as execute:
            if name is None:
                execute("DELETE FROM toolhaft_records WHERE space = ?", (space,))
            else:
                execute("DELETE FROM toolhaft_records WHERE space = ? AND name = ?", (space, name))

    aget = threaded(get)
    aitems = threaded(items)
    aput = threaded(put)
    aclaim = threaded(claim)
    adelete = threaded(delete)

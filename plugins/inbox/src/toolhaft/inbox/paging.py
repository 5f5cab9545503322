"""Pages that cost the same however much is stored, in SQL that SQLite and PostgreSQL share.

Neither database reliably reads `column IN (...) ORDER BY time LIMIT n` from an index. So each combination of values is
read as an index range of its own, and the first rows of the ranges are merged.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import FiniteFloat, TypeAdapter

from toolhaft.store import Tables

Named: TypeAlias = Literal["tenant", "tool"]

MOST_RANGES = 150
_POSITION = TypeAdapter(tuple[FiniteFloat, str])


class Position(NamedTuple):
    """A row's place in a list. Its id orders the rows of one instant."""

    time: float
    id: str

    @property
    def cursor(self) -> str:
        return base64.urlsafe_b64encode(json.dumps(self).encode()).decode()

    @classmethod
    def of(cls, cursor: str) -> Position:
        try:
            return cls(*_POSITION.validate_json(base64.urlsafe_b64decode(cursor)))
        except ValueError:
            raise ValueError("it is not the `next` of an earlier page") from None


class Condition(NamedTuple):
    sql: str
    values: Sequence[Any] = ()


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(" AND ", conditions, "1 = 1")


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(" OR ", conditions, "1 = 0")


def _joined(operator: str, conditions: Iterable[Condition], if_none: str) -> Condition:
    parts = list(conditions)
    sql = operator.join(part.sql for part in parts) or if_none
    return Condition(f"({sql})", [value for part in parts for value in part.values])


def among(column: str, values: Collection[str]) -> Condition:
    return Condition(f"{column} IN ({marks(len(values)) or 'NULL'})", list(values))


def marks(count: int) -> str:
    return ", ".join("?" * count)


def ranges(columns: Mapping[str, Collection[str]]) -> list[Condition]:
    """A condition for each combination of the columns' values, or one for all of them if they are too many."""

    if prod(map(len, columns.values())) > MOST_RANGES:
        return [all_of(among(column, values) for column, values in columns.items())]
    equal = " AND ".join(f"{column} = ?" for column in columns) or "1 = 1"
    return [Condition(equal, values) for values in product(*columns.values())]


@dataclass(frozen=True)
class Listing:
    """The rows of `table` that are in any of `ranges` and meet `where`, in the order of the expression `time`."""

    tables: Tables
    table: str
    time: str
    ranges: Sequence[Condition]
    where: Condition
    is_descending: bool
    has_repeats: bool = False
    """One id may be in several rows."""

    def after(self, position: Position | None, limit: int) -> list[Position]:
        if not self.ranges:
            return []
        direction, beyond = ("DESC", "<") if self.is_descending else ("ASC", ">")
        where = self.where
        if position:
            rest = f"{self.time} {beyond}= ? AND ({self.time} {beyond} ? OR id {beyond} ?)"
            where = all_of([where, Condition(rest, (position.time, *position))])
        # With the limit as a parameter, PostgreSQL plans for the names that are given. The one plan that it would
        # otherwise keep suits the commonest tenant, and reads all of that tenant's rows to find a rare one's.
        first = f"ORDER BY place {direction}, id {direction} LIMIT ?"
        selects = (
            f"SELECT * FROM (SELECT {'DISTINCT' * self.has_repeats} {self.time} AS place, id FROM {self.table} "
            f"WHERE {each.sql} AND {where.sql} {first}) AS part"
            for each in self.ranges
        )
        values = [value for each in self.ranges for value in (*each.values, *where.values, limit)]
        return [Position(*row) for row in self.tables.query(f"{' UNION '.join(selects)} {first}", [*values, limit])]

    def page(self, after: Position | None, limit: int) -> tuple[list[Position], Position | None]:
        """The rows of one page, and the last of them if there are more."""
        found = self.after(after, limit + 1)
        return found[:limit], found[limit - 1] if len(found) > limit else None

    def count(self) -> int:
        """How many rows there are, if no two ranges overlap."""
        counts = (f"(SELECT COUNT(*) FROM {self.table} WHERE {each.sql} AND {self.where.sql})" for each in self.ranges)
        values = [value for each in self.ranges for value in (*each.values, *self.where.values)]
        found = self.tables.query(f"SELECT {' + '.join(counts) or 0}", values)
        return int(found[0][0]) if found else 0


def names_in(
    tables: Tables, table: str, column: Named, partners: Collection[str] | None, *, rows: str, skipped: str, limit: int
) -> set[str]:
    """The tenants in the `rows` of a table that have one of the tools `partners`, or the other way round.

    It skips from each name to the next along an index of the rows `skipped`, and looks in one on tenant and tool.
    """
    following = f"SELECT MIN({column}) FROM {table} WHERE {skipped} AND {column} >"
    pair = "(found.name, ?)" if column == "tenant" else "(?, found.name)"
    # With = in its WHERE, PostgreSQL may expect an early match in another index, and read all of it for a rare pair.
    first = f"FROM {table} WHERE {rows} AND (tenant, tool) >= {pair} ORDER BY tenant, tool LIMIT 1"
    has_pair = any_of(Condition(f"(SELECT (tenant, tool) = {pair} {first})", [it, it]) for it in partners or ())
    sql = (
        f"WITH RECURSIVE found(name) AS ({following} '' UNION ALL "
        f"SELECT ({following} found.name) FROM found WHERE name IS NOT NULL) "
        f"SELECT name FROM found WHERE name IS NOT NULL AND {'1 = 1' if partners is None else has_pair.sql}"
    )
    return {name for (name,) in tables.query(f"{sql} LIMIT {limit}", has_pair.values)}

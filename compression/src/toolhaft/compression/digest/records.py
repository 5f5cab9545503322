"""The outline of JSON: each value is a piece, and is only ever shown under its key and with its record's id."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from toolhaft.compression.digest.envelope import EXIT_CODE
from toolhaft.compression.digest.json_data import Literal, quote
from toolhaft.compression.digest.outline import (
    CUT,
    FAILURE,
    FILLER,
    PLAIN,
    USEFUL,
    VITAL,
    Kind,
    Piece,
    is_identifier,
    numbers,
    topics,
)
from toolhaft.compression.digest.text import TextOutline

Path = tuple[str | int, ...]

_LONG = 120
_ROWS = 20
_FEW = 12
_AN_IDENTIFIER = 0.8 * VITAL
_MOST_PIECES = 10_000
_ALWAYS_READ = 50
_CROWDING = 0.25
_LISTED = 2.0
"""A list of bare ids is there to be followed up, unless it is only a detail of one row."""
_ID_KEY = re.compile(r"(?:^|[\W_])(?:ids?|uuid|key|code|number|sku|ref|path|file|cursor|token|sha)$|[a-z]Ids?$|ID$")
_NAME_KEY = re.compile(r"name|title|label|subject|status|state$|error|message|total$|count$|has_?more", re.IGNORECASE)
_MOMENT = re.compile(r"[\d-]{8,10}[T ]\d\d:|\d\d:\d\d")
_NEEDS_QUOTES = re.compile(r'[,;|{}\[\]"\x00-\x1f\x85\u2028\u2029…]|: |^\s|\s$|^(?:true|false|null)?$')


@lru_cache(maxsize=4096)
def key_weight(key: str) -> float:
    key = key[-40:]
    return VITAL if _ID_KEY.search(key) else 1.4 * USEFUL if _NAME_KEY.search(key) else 0


_key_topics = lru_cache(maxsize=4096)(topics)


def _topics(path: Path) -> tuple[str, ...]:
    """The words of a value's key or, where that has none, as with `id`, of the nearest key above it that has."""
    names = (step[:60] for step in reversed(path) if isinstance(step, str))
    return next(filter(None, map(_key_topics, names)), ())


def scalar(value: Any) -> str:
    return value if isinstance(value, str) and not _NEEDS_QUOTES.search(value) else quote(value)


def _weight(key: str, value: Any) -> float:
    by_key = key_weight(key)
    if not isinstance(value, str) or not value:
        return min(by_key, USEFUL) or PLAIN if isinstance(value, bool) else FILLER
    if isinstance(value, Literal):
        return by_key or PLAIN
    if _MOMENT.match(value):
        return 0.8 * PLAIN
    if " " not in value and is_identifier(value):
        # A word such as one_way is a choice from a list, not an identifier; a link is rarely passed back.
        common = value.replace("_", "").isalpha() and value.islower()
        return by_key or (1.2 * PLAIN if common else USEFUL if value.startswith("http") else _AN_IDENTIFIER)
    return by_key or (USEFUL if value[0].isdigit() or value[-1].isdigit() else PLAIN)


def _is_short(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= 40


def _as_list(value: dict[str, Any]) -> Any:
    """A mapping from each record's own id to the record says no more than a list of them."""
    if value and all(isinstance(record, dict) and key in record.values() for key, record in value.items()):
        return list(value.values())
    return value


class JsonOutline:
    def __init__(self, value: Any, *, kind: Kind = "output", sought: tuple[str, ...] = (), huge: bool = False) -> None:
        self._kind, self._sought, self._huge = kind, sought, huge
        self.pieces: list[Piece] = []
        self._places: list[tuple[Path, int | None]] = []
        self._value = self._add(value, (), "", 1.0, -1)
        if isinstance(value, dict) and value.get("error"):
            # What went wrong: the message if there is one, or else the first thing said of it.
            about = [n for n, (path, _) in enumerate(self._places) if path[:1] == ("error",)]
            for index in ([n for n in about if self._places[n][0][-1] == "message"] or about)[:1]:
                self.pieces[index] = self.pieces[index]._replace(weight=FAILURE)

    def _add(self, value: Any, path: Path, key: str, scale: float, needs: int) -> Any:
        """Add the pieces of a value. Returns it with each scalar written out, and each long text outlined."""
        if isinstance(value, dict):
            value = _as_list(value)
        if isinstance(value, dict) and value:
            return self._add_record(value, path, scale, needs)
        if isinstance(value, list) and 0 < len(value) <= _FEW and all(_is_short(item) for item in value):
            # A short list of plain values is one piece: a part of it would save little and mislead.
            written = f"[{', '.join(map(scalar, value))}]"
            weight = max(_weight(key, item) for item in value)
            weight *= _LISTED if weight > USEFUL and not any(isinstance(step, int) for step in path) else 1
            self.pieces.append(
                Piece(weight * scale, len(written) + len(key), (written, *value), needs, _topics(path), True)
            )
            self._places.append((path, None))
            return written
        if isinstance(value, list) and value:
            # The more items there are, the less likely that any one is needed. Earlier ones go first.
            scale /= max(1, len(value) / 6) ** _CROWDING
            return [
                self._add(item, (*path, n), key, scale / (1 + n / _ROWS), needs) if self._reads(n, item) else None
                for n, item in enumerate(value)
            ]
        if isinstance(value, str) and len(value) > _LONG:
            text = TextOutline(value, self._kind, sought=self._sought)
            for number, piece in enumerate(text.pieces):
                self.pieces.append(piece._replace(weight=piece.weight * scale * 0.8, needs=needs))
                self._places.append((path, number))
            if text.pieces:
                return text
        written = scalar(value)
        weight, keys = _weight(key, value), tuple[str, ...]()
        if isinstance(value, Literal) and value != "0" and len(path) == 1 and EXIT_CODE.fullmatch(key):
            weight = FAILURE
        if isinstance(value, str) and len(value) > 1 and key != "status":
            keys = (str(value), *(numbers(value) if weight >= _AN_IDENTIFIER else _key_topics(value)[:3]))
        if needs >= 0 and weight < _AN_IDENTIFIER:
            # A plain cell says something of its own row, however many other rows hold the same value.
            keys = (f"{self.pieces[needs].keys[:1]} {key} {written}", *keys)
        label = 0 if len(path) > 1 and isinstance(path[-2], int) and path[-2] else len(key)
        self.pieces.append(Piece(weight * scale, len(written) + label + 3, keys, needs, _topics(path)))
        self._places.append((path, None))
        return written

    def _reads(self, number: int, item: object) -> bool:
        """Once a huge text has given enough pieces, the rest of each long list is only searched."""
        if not self._huge or len(self.pieces) < _MOST_PIECES or number < _ALWAYS_READ:
            return True
        return bool(self._sought) and any(map(repr(item).__contains__, self._sought))

    def _add_record(self, record: dict[str, Any], path: Path, scale: float, needs: int) -> dict[str, Any]:
        written = dict.fromkeys(record)
        lead = None
        if path and isinstance(path[-1], int):
            # In a list, a record is known by its id: of several, the one named after the list.
            ids = [k for k, v in record.items() if isinstance(v, str) and len(v) <= _LONG and _weight(k, v) == VITAL]
            own = str(path[-2]).removesuffix("s") if len(path) > 1 else "id"
            lead = next((k for k in ids if k == "id" or k.startswith(own)), ids[0] if ids else None)
        if lead is not None:
            written[lead] = self._add(record[lead], (*path, lead), lead, scale, needs)
            needs = len(self.pieces) - 1
        scale /= max(1, len(record) / 16) ** 0.35
        for n, (key, item) in enumerate(record.items()):
            if key != lead and self._reads(n, (key, item)):
                written[key] = self._add(item, (*path, key), key, scale, needs)
        return written

    def render(self, chosen: Collection[int]) -> str:
        kept: dict[Any, Any] = {}
        for index in chosen:
            path, number = self._places[index]
            node = kept
            for step in path:
                node = node.setdefault(step, {})
            node[number] = None
        return _write(self._value, kept)


def _write(value: Any, kept: dict[Any, Any]) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, TextOutline):
        return f'"{value.render(kept)}"'
    if isinstance(value, dict):
        parts = [f"{scalar(key)}: {_write(item, kept[key])}" for key, item in value.items() if key in kept]
        return "{" + ", ".join(parts + [CUT] * (len(kept) < len(value))) + "}"
    if len(kept) == 1 and isinstance(value[first := next(iter(kept))], dict):
        return f"[{', '.join([_write(value[first], kept[first]), *_more(value, kept)])}]"
    return (
        _table(value, kept) or f"[{', '.join([_write(value[n], kept[n]) for n in sorted(kept)] + _more(value, kept))}]"
    )


def _more(items: list[Any], kept: Collection[int]) -> list[str]:
    return [f"{CUT} {len(items) - len(kept)} {'more' if kept else 'items'}"] * (len(kept) < len(items))


def _table(items: list[Any], kept: dict[Any, Any]) -> str | None:
    """A list of like records, or of lists of them, with their keys written once."""
    nested = all(isinstance(items[n], list) for n in kept)
    groups = [(items[n], kept[n]) for n in sorted(kept)] if nested else [(items, kept)]
    if not kept or not all(isinstance(records[n], dict) for records, chosen in groups for n in chosen):
        return None
    rows = [[_cells(records[n], chosen[n], "") for n in sorted(chosen)] for records, chosen in groups]
    every = [row for group in rows for row in group]
    filled = Counter(name for row in every for name, (_, chosen) in row.items() if chosen)
    if len(filled) * len(every) > 3 * filled.total():
        return None

    def cell(row: dict[str, tuple[Any, Any]], name: str) -> str:
        value, chosen = row.get(name, ("", None))
        # A column that is mostly there reads better whole.
        whole = isinstance(value, str) and (not value or 2 * filled[name] >= len(every))
        return _write(value, chosen) if chosen or whole else CUT

    bodies = [
        "; ".join(["|".join(cell(row, name) for name in filled) for row in group] + _more(*source))
        for group, source in zip(rows, groups, strict=True)
    ]
    heading = "|".join([*filled] + [CUT] * any(row.keys() - filled.keys() for row in every))
    body = ", ".join([f"[{body}]" for body in bodies] + _more(items, kept)) if nested else bodies[0]
    return f"[({heading}) {body}]"


def _cells(record: dict[str, Any], kept: dict[Any, Any], prefix: str) -> dict[str, tuple[Any, Any]]:
    """A record as one row of a table: under each column's name, its value and what was chosen of it."""
    cells = {}
    for key, item in record.items():
        if isinstance(item, dict):
            cells.update(_cells(item, kept.get(key, {}), f"{prefix}{key}."))
        else:
            cells[prefix + key] = (item, kept.get(key))
    return cells

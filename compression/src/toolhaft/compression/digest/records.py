"""The outline of JSON: each value is a piece, and is only ever shown under its key and with its record's id."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from toolhaft.compression.digest.json_data import Literal, quote
from toolhaft.compression.digest.outline import CUT, FILLER, PLAIN, USEFUL, VITAL, Piece, is_identifier
from toolhaft.compression.digest.text import TextOutline

Path = tuple[str | int, ...]

_LONG = 120
_ID_KEY = re.compile(r"(?:^|[\W_])(?:ids?|uuid|key|code|number|sku|ref|path|file|cursor|token|sha)$|[a-z]Ids?$|ID$")
_NAME_KEY = re.compile(r"name|title|label|subject|status|state$|error|message|total|count$|has_?more", re.IGNORECASE)
_MOMENT = re.compile(r"[\d-]{8,10}[T ]\d\d:|\d\d:\d\d")
_NEEDS_QUOTES = re.compile(r'[,;|{}\[\]"\x00-\x1f\x85\u2028\u2029…]|: |^\s|\s$|^(?:true|false|null)?$')


@lru_cache(maxsize=4096)
def _key_weight(key: str) -> float:
    return VITAL if _ID_KEY.search(key) else 1.4 * USEFUL if _NAME_KEY.search(key) else 0


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) and not _NEEDS_QUOTES.search(value) else quote(value)


def _weight(key: str, value: Any) -> float:
    by_key = _key_weight(key[-40:])
    if not isinstance(value, str) or not value:
        return min(by_key, USEFUL) or PLAIN if isinstance(value, bool) else FILLER
    if isinstance(value, Literal):
        return by_key or PLAIN
    if _MOMENT.match(value):
        return 0.8 * PLAIN
    if " " not in value and is_identifier(value):
        # A word such as one_way is a choice from a list, not an identifier; a link is rarely passed back.
        common = value.replace("_", "").isalpha() and value.islower()
        return by_key or (1.2 * PLAIN if common else USEFUL if value.startswith("http") else 0.8 * VITAL)
    return by_key or (USEFUL if value[0].isdigit() or value[-1].isdigit() else PLAIN)


def _as_list(value: dict[str, Any]) -> Any:
    """A mapping from each record's own id to the record says no more than a list of them."""
    if value and all(isinstance(record, dict) and key in record.values() for key, record in value.items()):
        return list(value.values())
    return value


class JsonOutline:
    def __init__(self, value: Any) -> None:
        self.pieces: list[Piece] = []
        self._places: list[tuple[Path, int | None]] = []
        self._value = self._add(value, (), "", 1.0, -1)

    def _add(self, value: Any, path: Path, key: str, scale: float, needs: int) -> Any:
        """Add the pieces of a value. Returns it with each scalar written out, and each long text outlined."""
        if isinstance(value, dict):
            value = _as_list(value)
        if isinstance(value, dict) and value:
            return self._add_record(value, path, scale, needs)
        if isinstance(value, list) and value:
            # The more items there are, the less likely that any one is needed. Earlier ones go first.
            scale /= max(1, len(value) / 4) ** 0.35
            return [
                self._add(item, (*path, n), key, scale * (1 - n / len(value) / 20), needs)
                for n, item in enumerate(value)
            ]
        if isinstance(value, str) and len(value) > _LONG:
            text = TextOutline(value)
            for number, piece in enumerate(text.pieces):
                self.pieces.append(Piece(piece.weight * scale * 0.8, piece.length, piece.keys, needs))
                self._places.append((path, number))
            if text.pieces:
                return text
        written = _scalar(value)
        keys = (str(value),) if isinstance(value, str) and len(value) > 2 else ()
        label = 0 if len(path) > 1 and isinstance(path[-2], int) and path[-2] else len(key)
        self.pieces.append(Piece(_weight(key, value) * scale, len(written) + label + 3, keys, needs))
        self._places.append((path, None))
        return written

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
        for key, item in record.items():
            if key != lead:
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
        parts = [f"{_scalar(key)}: {_write(item, kept[key])}" for key, item in value.items() if key in kept]
        return "{" + ", ".join(parts + [CUT] * (len(kept) < len(value))) + "}"
    positions = sorted(kept)
    more = [f"{CUT} {len(value) - len(kept)} more"] * (len(kept) < len(value))
    if len(kept) > 1 and all(isinstance(value[n], dict) for n in positions):
        rows = [_cells(value[n], kept[n], "") for n in positions]
        columns = list(dict.fromkeys(name for row in rows for name, cell in row.items() if cell is not None))
        if len(columns) * len(rows) <= 2 * sum(cell is not None for row in rows for cell in row.values()):
            cut = [CUT] * any(row.keys() - columns for row in rows)
            lines = ["|".join(CUT if (cell := row.get(name, "")) is None else cell for name in columns) for row in rows]
            return f"[({'|'.join(columns + cut)}) {'; '.join(lines + more)}]"
    return "[" + ", ".join([_write(value[n], kept[n]) for n in positions] + more) + "]"


def _cells(record: dict[str, Any], kept: dict[Any, Any], prefix: str) -> dict[str, str | None]:
    """A record as one row of a table, with None for what was cut."""
    cells: dict[str, str | None] = {}
    for key, item in record.items():
        if isinstance(item, dict):
            cells.update(_cells(item, kept.get(key, {}), f"{prefix}{key}."))
        else:
            cells[prefix + key] = _write(item, kept[key]) if key in kept else None
    return cells

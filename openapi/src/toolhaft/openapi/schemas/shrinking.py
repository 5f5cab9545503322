"""Fits a schema into a size: descriptions are shortened first, then the least needed parts collapse."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple

from toolhaft.openapi.document.scalars import as_json
from toolhaft.openapi.prose import shorten
from toolhaft.openapi.schemas.dialect import DEFS, Definitions, Json

COLLAPSED = "(Collapsed: not all is shown, but all may be sent.)"
_MAPS = ("properties", "patternProperties")
_LISTS = ("anyOf", "allOf", "prefixItems")
_SINGLES = ("items", "additionalProperties")
_NESTING = {*_MAPS, *_LISTS, *_SINGLES}
_LONG_ENUM = 20
_DEPRECATED = 1000
_MOST_GROWTH = len(r"\u007f")  # of one byte of compact JSON, as `json.dumps` writes it
_ENTRY_BYTES = len('"": , ')
_DEFS_BYTES = len(', "$defs": {}')


def size_of(value: Any) -> int:
    """No less than the length of `value` as `json.dumps` writes it, which is the longest usual form."""
    data = as_json(value)
    if not data.isascii():
        return len(json.dumps(value))
    return len(data) + data.count(b",") + data.count(b'":')


class _Opened(NamedTuple):
    """One level of a schema, with a stub for each part under it."""

    shell: Json
    size: int
    parts: list[tuple[str, Any, Json, int, int]]
    """Where each stub is (keyword, then name or index), what it stands for, its size, and its rank."""
    uses: dict[str, int]
    """The definitions that it refers to, each with its rank."""


class _Attempt(NamedTuple):
    """One way to fit a schema, and what must then be open for it to be good enough."""

    length: int
    """Of descriptions."""
    needed_depth: float
    needs_required: bool = True
    lean: bool = False
    """An object's optional fields are left out unless there is room for them after the required ones."""


_ATTEMPTS = (
    _Attempt(200, math.inf),
    _Attempt(70, 1),
    _Attempt(0, 0),
    _Attempt(0, 0, lean=True),
    _Attempt(70, 1, needs_required=False),
    _Attempt(0, 0, needs_required=False),
)


class Shrinker:
    """Opens a schema while it fits, by rank and then by depth. Each level is prepared once, whichever tools share it.

    A part's rank counts the optional fields on the way to it, so what every call needs has rank 0.
    """

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._sizes: dict[str, int] = {}
        self._opened: dict[tuple[int, int], tuple[Json, _Opened]] = {}
        self._stubs: dict[tuple[int, int], tuple[Json, Json, int, bool]] = {}

    def fit(self, root: Json, uses: Sequence[str], limit: int) -> Json:
        """`root` and its definitions in `limit` bytes, or in as few as its own properties take."""
        if not uses and len(as_json(root)) * _MOST_GROWTH <= limit:
            return root
        if (whole := self._whole(root, uses, limit)) is not None:
            return whole
        for attempt in _ATTEMPTS:
            if (fitted := self._opened_up(root, limit, attempt)) is not None:
                return fitted
        bare = {name: self._typed(each) for name, each in root.get("properties", {}).items()}
        return {**self._typed(root), "description": COLLAPSED, "properties": bare, "required": root.get("required", [])}

    def _whole(self, root: Json, uses: Sequence[str], limit: int) -> Json | None:
        size = size_of(root) + _DEFS_BYTES
        names = list(dict.fromkeys(uses))
        seen = set(names)
        for name in names:
            if size > limit:
                return None
            converted = self._definitions[name]
            if name not in self._sizes:
                self._sizes[name] = size_of(converted.schema) + len(name) + _ENTRY_BYTES
            size += self._sizes[name]
            for used in converted.uses:
                if used not in seen:
                    seen.add(used)
                    names.append(used)
        if size > limit:
            return None
        return {**root, "$defs": {name: self._definitions[name].schema for name in names}} if names else root

    def _opened_up(self, root: Json, limit: int, attempt: _Attempt) -> Json | None:
        top: dict[str, Json] = {}
        defs: Json = {}
        ranks: dict[str, int] = {}
        left, length, order = limit - _DEFS_BYTES, attempt.length, count()
        queue: list[tuple[int, int, int, Any, Any, Json, int]] = [(0, 0, next(order), top, "root", root, 0)]
        while queue:
            rank, depth, _, holder, slot, schema, stub_size = heappop(queue)
            if holder is defs and rank > ranks[slot]:  # it has since been reached by a better way
                continue
            later = _optional_fields(schema) if attempt.lean and depth and not rank else {}
            if later:
                opened = self._level(_without(schema, later), length, note=COLLAPSED)
            else:
                opened = self._shared_level(schema, length) if depth else self._level(schema, length, is_root=True)
            new = {name: self._stub(self._definitions[name].schema, length) for name in opened.uses if name not in defs}
            cost = opened.size - stub_size + sum(size + len(name) + _ENTRY_BYTES for name, (_, size, _) in new.items())
            if cost > left:
                if depth <= attempt.needed_depth or (attempt.needs_required and not rank):
                    return None
                continue
            left -= cost
            shell = holder[slot] = dict(opened.shell)
            for keyword in {part[0] for part in opened.parts if part[1] is not None}:
                shell[keyword] = shell[keyword].copy()
            for keyword, place, part, size, step in opened.parts:
                where: tuple[Any, Any] = (shell, keyword) if place is None else (shell[keyword], place)
                # An array's items, or a union's members, are opened along with it.
                turn = -next(order) if depth and keyword not in _MAPS else next(order)
                heappush(queue, (rank + step, depth + 1, turn, *where, part, size))
            for name, part in later.items():
                absent = -size_of(name) - _ENTRY_BYTES
                heappush(queue, (_rank(part, False), depth + 1, next(order), shell["properties"], name, part, absent))
            defs.update({name: stub for name, (stub, _, _) in new.items()})
            for name, step in opened.uses.items():
                if rank + step < ranks.get(name, math.inf):
                    ranks[name] = rank + step
                    _, size, complete = self._stub(definition := self._definitions[name].schema, length)
                    if not complete:
                        heappush(queue, (rank + step, depth + 1, next(order), defs, name, definition, size))
        return {**top["root"], "$defs": defs} if defs else top["root"]

    def _shared_level(self, schema: Json, length: int) -> _Opened:
        if not (known := self._opened.get((id(schema), length))):
            known = self._opened[id(schema), length] = schema, self._level(schema, length)
        return known[1]

    def _level(self, schema: Json, length: int, is_root: bool = False, note: str = "") -> _Opened:
        shell = _brief(schema, length) | ({"description": note} if note else {})
        parts = []
        uses = {schema["$ref"].removeprefix(DEFS): 0} if "$ref" in schema else {}
        required = {*schema.get("required", ()), *(["body"] if is_root else [])}  # few documents require a body

        def stand_in(keyword: str, place: Any, part: Json) -> Json:
            stub, size, complete = self._stub(part, length)
            rank = _rank(part, place in required or keyword not in (*_MAPS, "additionalProperties"))
            if not complete:
                parts.append((keyword, place, part, size, rank))
            elif "$ref" in part:
                name = part["$ref"].removeprefix(DEFS)
                rank = max(rank, _rank(self._definitions[name].schema, False)) if rank else 0
                uses[name] = min(rank, uses.get(name, rank))
            return stub

        for keyword, value in schema.items():
            if keyword in _MAPS:
                shell[keyword] = {name: stand_in(keyword, name, each) for name, each in value.items()}
            elif keyword in _LISTS:
                shell[keyword] = [stand_in(keyword, index, each) for index, each in enumerate(value)]
            elif keyword in _SINGLES and isinstance(value, dict):
                shell[keyword] = stand_in(keyword, None, value)
        return _Opened(shell, size_of(shell), parts, uses)

    def _stub(self, schema: Json, length: int) -> tuple[Json, int, bool]:
        """What stands for `schema` until it is opened, its size, and whether that is all of it."""
        if not (known := self._stubs.get((id(schema), length))):
            stub = _brief(schema, length)
            complete = _NESTING.isdisjoint(schema) and len(schema.get("enum", ())) <= _LONG_ENUM
            complete = complete and ("$ref" not in schema or length > 0)
            if not complete:
                stub = {**self._typed(schema), "description": f"{stub.get('description', '')} {COLLAPSED}".lstrip()}
            known = self._stubs[id(schema), length] = schema, stub, size_of(stub), complete
        return known[1:]

    def _typed(self, schema: Json) -> Json:
        if "$ref" in schema:
            schema = self._definitions[schema["$ref"].removeprefix(DEFS)].schema
        if "type" not in schema:
            return {}
        # Providers refuse an array with no items.
        return {"type": schema["type"], "items": {}} if "array" in schema["type"] else {"type": schema["type"]}


def _rank(part: Json, is_needed: bool) -> int:
    return 0 if is_needed else _DEPRECATED if part.get("deprecated") else 1


def _optional_fields(schema: Json) -> Json:
    return {name: each for name, each in schema.get("properties", {}).items() if name not in schema.get("required", ())}


def _without(schema: Json, fields: Json) -> Json:
    kept = {name: each for name, each in schema["properties"].items() if name not in fields}
    return {key: value for key, value in schema.items() if key != "additionalProperties"} | {"properties": kept}


def _brief(schema: Json, length: int) -> Json:
    brief = dict(schema)
    brief.pop("examples", None)
    if "description" in brief:
        if length:
            brief["description"] = shorten(brief["description"], length)
        else:
            del brief["description"]
    return brief

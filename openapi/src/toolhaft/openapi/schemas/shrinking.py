"""Fits a schema into a size: descriptions are shortened first, then the deepest parts collapse."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Sequence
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
    parts: list[tuple[str, Any, Json, int]]
    """Where each stub is (keyword, then name or index), what it stands for, and its size."""
    uses: list[str]


class Shrinker:
    """Opens a schema breadth first while it fits. Each level is prepared once, whichever tools share it."""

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
        # The length of descriptions, and the depth that must be open for that length to be good enough.
        for length, depth in ((200, None), (70, 1), (0, 0)):
            if (fitted := self._opened_up(root, limit, length, depth)) is not None:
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

    def _opened_up(self, root: Json, limit: int, length: int, needed_depth: int | None) -> Json | None:
        top: dict[str, Json] = {}
        defs: Json = {}
        left = limit - _DEFS_BYTES
        queue: deque[tuple[Any, Any, Json, int, int]] = deque([(top, "root", root, 0, 0)])
        while queue:
            holder, slot, schema, stub_size, depth = queue.popleft()
            opened = self._shared_level(schema, length) if depth else self._level(schema, length)
            new = {name: self._stub(self._definitions[name].schema, length) for name in opened.uses if name not in defs}
            cost = opened.size - stub_size + sum(size + len(name) + _ENTRY_BYTES for name, (_, size, _) in new.items())
            if cost > left:
                if needed_depth is None or depth <= needed_depth:
                    return None
                continue
            left -= cost
            shell = holder[slot] = dict(opened.shell)
            for keyword in {part[0] for part in opened.parts if part[1] is not None}:
                shell[keyword] = shell[keyword].copy()
            for keyword, place, part, size in opened.parts:
                where: tuple[Any, Any] = (shell, keyword) if place is None else (shell[keyword], place)
                if depth and keyword not in _MAPS:  # an array's items are no deeper than the array
                    queue.appendleft((*where, part, size, depth + 1))
                else:
                    queue.append((*where, part, size, depth + 1))
            for name, (stub, size, complete) in new.items():
                defs[name] = stub
                if not complete:
                    queue.append((defs, name, self._definitions[name].schema, size, depth + 1))
        return {**top["root"], "$defs": defs} if defs else top["root"]

    def _shared_level(self, schema: Json, length: int) -> _Opened:
        if not (known := self._opened.get((id(schema), length))):
            known = self._opened[id(schema), length] = schema, self._level(schema, length)
        return known[1]

    def _level(self, schema: Json, length: int) -> _Opened:
        shell = _brief(schema, length)
        parts = []
        uses = [schema["$ref"].removeprefix(DEFS)] if "$ref" in schema else []

        def stand_in(keyword: str, place: Any, part: Json) -> Json:
            stub, size, complete = self._stub(part, length)
            if not complete:
                parts.append((keyword, place, part, size))
            elif "$ref" in part:
                uses.append(part["$ref"].removeprefix(DEFS))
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


def _brief(schema: Json, length: int) -> Json:
    brief = dict(schema)
    brief.pop("examples", None)
    if "description" in brief:
        if length:
            brief["description"] = shorten(brief["description"], length)
        else:
            del brief["description"]
    return brief

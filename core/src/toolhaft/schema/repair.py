"""Changes to arguments that the schema leaves no doubt about."""

import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

from pydantic_core import from_json

from toolhaft.schema.json_schema.document import Document, mapping, sequence
from toolhaft.schema.json_schema.shape import ALL_TYPES, Shape, declared_choices
from toolhaft.schema.wire import ENOUGH_PROBLEMS, MAX_ARGUMENT_DEPTH, Path, Problem

_BOOLEANS = {"true": True, "false": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")


class Repair:
    """One pass over arguments that failed. It touches only the places that failed, and what is inside them."""

    def __init__(self, failed: Iterable[Path]) -> None:
        self._failed = set(failed)
        self._steps: dict[Path, dict[str | int, None]] = {}
        for path in self._failed:
            for length, step in enumerate(path):
                self._steps.setdefault(path[:length], {})[step] = None
        self.changed = False
        self.wrong_types: list[Problem] = []

    def mend_arguments(self, sent: dict[str, Any], shape: Shape) -> Any:
        """Drop each optional argument that failed for holding a mere placeholder, and mend the others."""
        for name in (shape.names.keys() & sent.keys()) - shape.required:
            if sent[name] in (None, "", "null") and self._is_placeholder(name, sent[name], shape.child(name)):
                del sent[name]
                self.changed = True
        return self._mend(sent, shape, (), False)

    def _is_placeholder(self, name: str, value: str | None, shape: Shape) -> bool:
        if not shape.admits(value):
            return bool(self._failed & {(name,), ()})
        # A date, a choice and a decimal travel as strings, but take no free text.
        texts = [part for part in shape.parts if "string" in shape.at([part]).types and "type" in part]
        is_free = any(part.get("format") in (None, "password") and not declared_choices(part) for part in texts)
        return (name,) in self._failed and shape.types != ALL_TYPES and (not is_free or "number" in shape.types)

    def _mend(self, value: Any, shape: Shape, path: Path, failing: bool) -> Any:
        if len(path) > MAX_ARGUMENT_DEPTH:
            return value
        if failing := failing or path in self._failed:
            meant = _meant(value, shape)
            self.changed |= meant is not value
            value = meant
            if not shape.admits(value):
                self.wrong_types.append((path, f"expected {shape.expected}"))
                return value
        shape, steps = shape.matching(value), self._steps.get(path, ())
        for key, item in entries(value):
            if failing or key in steps:
                if len(self.wrong_types) >= ENOUGH_PROBLEMS:
                    break
                value[key] = self._mend(item, shape.child(key), (*path, key), failing)
        return value


def entries(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def _meant(value: Any, shape: Shape) -> Any:
    if isinstance(value, str) and "string" not in shape.types:
        read = _read(value.strip())
        if read is not None and shape.admits(read):
            value = read
    if isinstance(value, float) and value.is_integer() and "integer" in shape.types and "number" not in shape.types:
        return int(Decimal(repr(value)))
    return value


def _read(text: str) -> Any:
    """The value that `text` spells in JSON, or None."""
    if text.startswith(("{", "[")) or _NUMBER.fullmatch(text):
        try:
            value = from_json(text, allow_inf_nan=False)
        except ValueError:
            return None
        if isinstance(value, float) and value.is_integer():
            # A float would round "9007199254740993.0", and take "1.00000000000000000001" for a whole number.
            exact = Decimal(text)
            return int(exact) if exact == int(exact) else None
        return value
    return _BOOLEANS.get(text.lower())


def null_reader(schema: Mapping[str, Any]) -> Callable[[Any], Any]:
    """Reads arguments sent under `strict_schema(schema)`, for a plugin that shows a schema other than the tool's."""
    shape = Shape.of(Document(dict(schema)))
    return lambda value: without_nulls(value, shape)


def without_nulls(value: Any, shape: Shape) -> Any:
    """`value` less the nulls that a strict schema made the model send for optional properties."""
    if isinstance(value, list):
        return [without_nulls(item, shape.child(index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    shape = shape.matching(value)
    # A strict model sends every property of one union member, so its names say which member that is.
    members = [part for part in shape.parts if mapping(part, "properties").keys() == value.keys()] or shape.parts
    required = {name for part in members for name in sequence(part, "required")} | shape.required
    return {
        name: without_nulls(item, shape.child(name))
        for name, item in value.items()
        if item is not None or name not in shape.names or (name in required and shape.child(name).admits(None))
    }

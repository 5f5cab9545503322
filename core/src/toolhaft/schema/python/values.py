"""Python objects as JSON data under the names that their schemas use.

Pydantic's own dump writes serialization aliases and omits excluded fields. That would lose part of a
host's input, and hide from a reviewer part of what runs.
"""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import SchemaSerializer, to_jsonable_python

from toolhaft.schema.python.fields import shown_name

_UNSEEN: Any = object()
_SEQUENCES = (list, tuple, set, frozenset, deque)


def as_input(value: Any) -> Any:
    """A host's value in the form that a model would have sent, with its leaves left for `to_json`."""
    if isinstance(value, Mapping):
        return {key: as_input(item) for key, item in value.items()}
    if isinstance(value, _SEQUENCES):
        return [as_input(item) for item in value]
    if isinstance(value, RootModel):
        return as_input(value.root)
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return as_input(value.get_secret_value())
    if _has_fields(value):
        return {key: as_input(item) for _, key, item, given in _fields(value) if given}
    return value


def as_shown(value: Any, serializer: SchemaSerializer) -> Any:
    """A validated value as JSON data for a reviewer. Secrets stay masked."""
    try:
        dumped = serializer.to_python(value, mode="json", by_alias=False, round_trip=True, warnings=False, fallback=str)
    except ValueError:
        dumped = _UNSEEN
    return _overlay(value, dumped)


def _overlay(value: Any, dumped: Any) -> Any:
    """Follow the structure of `value`, and take the leaves from what its own serializer wrote."""
    if isinstance(value, RootModel):
        return _overlay(value.root, dumped)
    if isinstance(dumped, str | int):
        return dumped
    if _has_fields(value):
        written = dumped if isinstance(dumped, dict) else {}
        return {key: _overlay(item, written.get(name, _UNSEEN)) for name, key, item, _ in _fields(value)}
    if isinstance(value, Mapping):
        if not isinstance(dumped, dict) or len(dumped) != len(value):
            dumped = {str(_leaf(key)): _UNSEEN for key in value}
        return {key: _overlay(item, dumped[key]) for key, item in zip(dumped, value.values(), strict=False)}
    if isinstance(value, _SEQUENCES):
        if not isinstance(dumped, list) or len(dumped) != len(value):
            dumped = [_UNSEEN] * len(value)
        items = list(map(_overlay, value, dumped))
        # A set's order differs between processes, and what the reviewer saw must not.
        return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    return _leaf(value if dumped is _UNSEEN or isinstance(value, float) else dumped)


def _leaf(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and value - value != 0:
        return str(value)
    return to_jsonable_python(value, fallback=str)


def _has_fields(value: Any) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(type(value))


def _fields(value: Any) -> Iterator[tuple[str, str, Any, bool]]:
    """Each field's name, its name in the schema, its value, and whether leaving it out would lose it."""
    if isinstance(value, BaseModel):
        by_alias = type(value).model_config.get("validate_by_alias", True)
        state = vars(value)
        for name, field in type(value).model_fields.items():
            if name in state:
                given = name in value.__pydantic_fields_set__ or state[name] != field.default
                yield name, shown_name(name, field) if by_alias else name, state[name], given
        for name, item in (value.__pydantic_extra__ or {}).items():
            yield name, name, item, True
        return
    known = getattr(value, "__pydantic_fields__", {})
    for member in dataclasses.fields(value):
        name = member.name
        yield name, shown_name(name, known[name]) if name in known else name, getattr(value, name), member.init

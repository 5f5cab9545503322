"""The keywords of a schema that hold no other schema, as valid JSON Schema 2020-12."""

from __future__ import annotations

import math
import re
import warnings
from functools import lru_cache
from typing import Any

from toolhaft.openapi.document.scalars import NUMBER, Numeral
from toolhaft.openapi.document.shapes import flag, texts

_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"file": "string", "int": "integer", "long": "integer", "float": "number", "bool": "boolean"}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_MAX_EXAMPLE = 100


def copy_types(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if type(value) is str and value in _TYPES:
        out[key] = _TYPES[value]
        return
    names = [str(each).lower() if each else "null" for each in (value if type(value) is list else [value])]
    known = list(dict.fromkeys(_TYPES.get(name) for name in names))
    if value and None not in known:
        out[key] = known if len(known) > 1 else known[0]


def copy_text(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if value and isinstance(value, str):
        out[key] = value.strip()


def copy_flag(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if flag(value):
        out[key] = True


def copy_count(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if (number := limit_of(value)) is not None and number >= 0:
        out[key] = int(number)


def copy_bound(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if (number := limit_of(value)) is not None and (key != "multipleOf" or number > 0):
        exclusive = f"exclusive{key.title()}"  # a boolean beside the bound, before OpenAPI 3.1
        out[exclusive if flag(raw.get(exclusive)) else key] = number


def copy_pattern(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if isinstance(value, str) and (pattern := usable_pattern(value)):
        out[key] = pattern


def copy_enum(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if not value or type(value) is not list:
        return
    if raw.get("type") == "array" and not any(isinstance(each, list) for each in value):
        return  # meant for the items; as written, nothing would be valid
    declared = _declared(raw)
    out[key] = [_literal(each, declared) for each in value]


def copy_literal(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    if value is not None or key == "const":
        out[key] = _literal(value, _declared(raw))


def copy_example(out: dict[str, Any], key: str, value: Any, raw: dict[str, Any]) -> None:
    """One short string is kept, as it shows a format that no keyword does."""
    value = value[0] if key == "examples" and value and type(value) is list else value
    if type(value) is str and 0 < len(value) <= _MAX_EXAMPLE and "enum" not in raw:
        out["examples"] = [value]


COPIERS = {
    "type": copy_types,
    "pattern": copy_pattern,
    "enum": copy_enum,
    **dict.fromkeys(("description", "format", "contentEncoding", "contentMediaType"), copy_text),
    **dict.fromkeys(("uniqueItems", "deprecated"), copy_flag),
    **dict.fromkeys(("const", "default"), copy_literal),
    **dict.fromkeys(("example", "examples"), copy_example),
    **dict.fromkeys(_COUNTS, copy_count),
    **dict.fromkeys(_BOUNDS, copy_bound),
}


@lru_cache(4096)
def usable_pattern(pattern: str) -> str | None:
    """None for a pattern that is ambiguous or that Python cannot compile, which is then left to the server."""
    if len(pattern) > 2 and pattern.startswith("/^") and pattern.endswith("/"):
        pattern = pattern[1:-1]
    elif re.fullmatch(r"/.+/[gimsuy]*", pattern):  # as JavaScript writes one, or else a pattern of paths
        return None
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except (re.error, Warning, OverflowError):
        return None
    return str(pattern)


def limit_of(value: Any) -> int | float | None:
    """The number of a keyword such as `maximum`, which authors also write in quotes."""
    if type(value) is str and NUMBER.fullmatch(value.strip()):
        value = Numeral(value.strip())
    return _number(value)


def _number(value: Any) -> int | float | None:
    value = value.number if isinstance(value, Numeral) else value
    return value if type(value) is int or (type(value) is float and math.isfinite(value)) else None


def _declared(raw: dict[str, Any]) -> str | None:
    """The schema's one type, null aside."""
    names = [name for name in texts(raw.get("type")) if name not in ("null", "None")]
    return _TYPES.get(names[0].lower()) if len(names) == 1 else None


def _literal(value: Any, declared: str | None) -> Any:
    """`value` as the declared type: authors leave `1` unquoted in a list of strings, and the reverse."""
    kind = type(value)
    if kind is str:
        if declared == "integer" and re.fullmatch(r"-?[0-9]{1,18}", value):
            return int(value)
        if declared == "number" and NUMBER.fullmatch(value):
            return _number(Numeral(value))
        return value == "true" if declared == "boolean" and value in ("true", "false") else value
    if kind is list:
        return [_literal(each, None) for each in value]
    if kind is dict:
        return {key: _literal(each, None) for key, each in value.items()}
    if value is None or kind is bool:
        return str(value).lower() if declared == "string" and kind is bool else value
    return str(value) if declared == "string" else _number(value)

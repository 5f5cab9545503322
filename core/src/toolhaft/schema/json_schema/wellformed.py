"""Mistakes in a JSON Schema, found when the tool is defined."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import from_json, to_json

from toolhaft.schema.json_schema.document import LISTED, NAMED, SINGLE, Document, Schema, children, mapping
from toolhaft.schema.json_schema.keywords import is_number
from toolhaft.schema.json_schema.patterns import compile_pattern
from toolhaft.schema.json_schema.shape import ALL_TYPES, declared_types


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_type(value: Any) -> bool:
    names = [value] if isinstance(value, str) else value
    return _is_names(names) and bool(names) and ALL_TYPES.issuperset(names)


_COUNTS = [f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
_EXPECTED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "type": (_is_type, f"one or more of {', '.join(sorted(ALL_TYPES))}"),
    "required": (_is_names, "a list of property names"),
    "enum": (lambda value: isinstance(value, list), "a list"),
    "multipleOf": (lambda value: is_number(value) and value > 0, "a number above 0"),
    "uniqueItems": (lambda value: isinstance(value, bool), "true or false"),
    "dependentRequired": (
        lambda value: isinstance(value, dict) and all(map(_is_names, value.values())),
        "an object of lists of names",
    ),
    **dict.fromkeys(["$ref", "pattern"], (lambda value: isinstance(value, str), "a string")),
    **dict.fromkeys(["minimum", "maximum"], (is_number, "a number")),
    **dict.fromkeys(
        ["exclusiveMinimum", "exclusiveMaximum"], (lambda value: isinstance(value, int | float), "a number")
    ),
    **dict.fromkeys(_COUNTS, (lambda value: is_number(value) and value >= 0, "a count")),
    **dict.fromkeys(NAMED, (lambda value: isinstance(value, dict), "an object of schemas")),
    **dict.fromkeys(LISTED, (lambda value: isinstance(value, list) and bool(value), "a list of schemas")),
    **dict.fromkeys(SINGLE - {"items"}, (lambda value: isinstance(value, dict | bool), "a schema")),
}


def checked_copy(schema: object) -> Schema:
    """A copy of a schema for arguments, or ValueError with the place of its first mistake."""
    if not isinstance(schema, Mapping):
        raise ValueError(f"expected a JSON Schema object, not {type(schema).__name__}")
    try:
        root: Schema = from_json(to_json(dict(schema)))
    except ValueError as error:
        raise ValueError(f"it is not JSON: {error}") from None
    document = Document(root)
    stack: list[tuple[str, Any]] = [("#", root)]
    seen = set()
    while stack:
        place, node = stack.pop()
        if isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            _check_keywords(place, node)
            stack += [
                (f"{place}/{step}", child)
                for step, child in children(node)
                if not (step.startswith("dependencies/") and _is_names(child))
            ]
            if "$ref" in node:
                stack.append((node["$ref"], document.resolve(node["$ref"])))
        elif not isinstance(node, dict | bool):
            raise ValueError(f"{place} must be a schema")
    if "object" not in declared_types(root):
        raise ValueError("#/type must be 'object', since arguments have names")
    return root


def is_wellformed(keyword: str, value: Any) -> bool:
    return keyword not in _EXPECTED or _EXPECTED[keyword][0](value)


def _check_keywords(place: str, node: Schema) -> None:
    for keyword, value in node.items():
        if not is_wellformed(keyword, value):
            raise ValueError(f"{place}/{keyword} must be {_EXPECTED[keyword][1]}")
        if keyword in ("$dynamicRef", "$recursiveRef"):
            raise ValueError(f"{place}/{keyword} is not supported; use $ref")
    for pattern in [*mapping(node, "patternProperties"), *([node["pattern"]] if "pattern" in node else [])]:
        if compile_pattern(pattern) is None:
            raise ValueError(f"{place} has a pattern that is no regular expression: {pattern!r}")

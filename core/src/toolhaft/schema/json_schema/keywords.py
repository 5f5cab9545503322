"""The JSON Schema keywords that judge a value by itself, with no subschema."""

import math
import operator
from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any, TypeGuard

from toolhaft.schema import wording
from toolhaft.schema.json_schema.document import Schema
from toolhaft.schema.json_schema.patterns import compile_pattern

# A test that a valid value passes, and what to say when one does not.
Rule = tuple[Callable[[Any], Any], str]

# How each limit compares with a valid value.
_BOUNDS = {
    "minimum": (operator.le, "at least"),
    "exclusiveMinimum": (operator.lt, "more than"),
    "maximum": (operator.ge, "at most"),
    "exclusiveMaximum": (operator.gt, "less than"),
}
_SIZES = {
    str: ("minLength", "maxLength", "characters"),
    list: ("minItems", "maxItems", "items"),
    dict: ("minProperties", "maxProperties", "properties"),
}


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def identity(value: Any) -> Hashable:
    """A key under which JSON values are equal: 1 is 1.0, and is not true."""
    if isinstance(value, bool):
        return ("boolean", value)
    if isinstance(value, list):
        return ("array", tuple(map(identity, value)))
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    key: Hashable = value
    return key


def distinct(values: list[Any]) -> list[Any]:
    return list({identity(value): value for value in values}.values())


def rules(node: Schema, kind: type) -> Iterator[Rule]:
    """What `node` asks of a value of that Python type."""
    if isinstance(node.get("enum"), list):
        yield _one_of(node["enum"])
    if "const" in node:
        yield _one_of([node["const"]])
    if kind in (int, float):
        yield from _number_rules(node)
    if kind in _SIZES:
        least, most, unit = _SIZES[kind]
        if is_number(node.get(least)):
            yield (lambda value: len(value) >= node[least]), f"expected at least {node[least]} {unit}"
        if is_number(node.get(most)):
            yield (lambda value: len(value) <= node[most]), f"expected at most {node[most]} {unit}"
    if kind is str and isinstance(pattern := node.get("pattern"), str) and (search := compile_pattern(pattern)):
        longest = node["maxLength"] if is_number(node.get("maxLength")) else math.inf  # beyond it, why search?
        yield (lambda text: len(text) > longest or search(text)), f"expected text that matches {pattern}"
    if kind is list and node.get("uniqueItems") is True:
        yield (lambda value: len(set(map(identity, value))) == len(value)), "expected no item twice"


def _one_of(choices: list[Any]) -> Rule:
    allowed = set(map(identity, choices))
    return (lambda value: identity(value) in allowed), f"expected {wording.choices(distinct(choices))}"


def modern_bounds(node: Schema) -> Schema:
    """A copy of `node` without draft 4's exclusive keywords, which are switches on the plain ones."""
    node = dict(node)
    for plain, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and plain in node:
            node[exclusive] = node.pop(plain)
    return node


def _number_rules(node: Schema) -> Iterator[Rule]:
    for keyword, limit in modern_bounds(node).items():
        if keyword in _BOUNDS and is_number(limit):
            holds, text = _BOUNDS[keyword]
            yield partial(holds, limit), f"expected {text} {limit}"
    if is_number(step := node.get("multipleOf")) and step:
        # By their decimal digits, as written: in binary, 19.99 is no multiple of 0.01.
        exact = Fraction(repr(step))
        yield (lambda value: Fraction(repr(value)) % exact == 0), f"expected a multiple of {step}"

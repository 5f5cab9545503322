"""The JSON Schema keywords that judge a value by itself, with no subschema."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from typing import Any, TypeGuard

from toolhaft.schema import wording
from toolhaft.schema.json_schema.document import Schema
from toolhaft.schema.json_schema.patterns import compile_pattern

# A test that a valid value passes, and what to say when one does not.
Rule = tuple[Callable[[Any], Any], str]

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
    return (lambda value: identity(value) in allowed), f"expected {wording.choices(choices)}"


def _number_rules(node: Schema) -> Iterator[Rule]:
    for bound, exclusive, (weak, weak_text), (strong, strong_text) in (
        ("minimum", "exclusiveMinimum", (operator.ge, "at least"), (operator.gt, "more than")),
        ("maximum", "exclusiveMaximum", (operator.le, "at most"), (operator.lt, "less than")),
    ):
        if is_number(node.get(exclusive)):
            yield _bound(strong, strong_text, node[exclusive])
        if is_number(node.get(bound)):
            # In draft 4 the exclusive keyword is a switch on the plain one.
            compare, text = (strong, strong_text) if node.get(exclusive) is True else (weak, weak_text)
            yield _bound(compare, text, node[bound])
    if is_number(step := node.get("multipleOf")) and step:
        # By their decimal digits, as written: in binary, 19.99 is no multiple of 0.01.
        exact = Fraction(repr(step))
        yield (lambda value: Fraction(repr(value)) % exact == 0), f"expected a multiple of {step}"


def _bound(compare: Callable[[Any, Any], bool], text: str, limit: float) -> Rule:
    return (lambda value: compare(value, limit)), f"expected {text} {limit}"

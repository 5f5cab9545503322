"""Keeps every digit of a decimal that a client sends as a JSON number, which a float would round."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from toolhaft.store import ApprovalRequest

Schema = dict[str, Any]


def edit_schema(request: ApprovalRequest) -> Schema:
    """The tool's schema, with `x-python-type` on each date, time and decimal."""
    return request.details.get("edit_rules") or request.schema


def with_exact_decimals(request: ApprovalRequest, edit: dict[str, Any]) -> dict[str, Any]:
    """`edit`, whose fractions are `Decimal`s, as JSON values.

    A number becomes text where the tool takes a decimal, or where it takes text too and a float would round it.
    """
    root = edit_schema(request)

    def converted(value: Any, schemas: list[Any]) -> Any:
        nodes = list(_alternatives(schemas, root, set()))
        if isinstance(value, dict):
            return {key: converted(item, [_member(node, key) for node in nodes]) for key, item in value.items()}
        if isinstance(value, list):
            return [converted(item, [_item(node, at) for node in nodes]) for at, item in enumerate(value)]
        if type(value) in (Decimal, int) and any(_is_decimal(node) for node in nodes):
            return str(value)
        if not isinstance(value, Decimal):
            return value
        takes_either = all(any(node.get("type") == kind for node in nodes) for kind in ("number", "string"))
        return str(value) if takes_either and Decimal(str(float(value))) != value else float(value)

    return dict(converted(edit, [root]))


def _alternatives(schemas: list[Any], root: Schema, met: set[int]) -> Iterator[Schema]:
    for node in schemas:
        if isinstance(node, dict) and id(node) not in met:
            met.add(id(node))
            yield node
            target = root.get("$defs", {}).get(str(node.get("$ref")).removeprefix("#/$defs/"))
            yield from _alternatives([target, *node.get("anyOf", ()), *node.get("oneOf", ())], root, met)


def _member(node: Schema, key: str) -> Any:
    return node.get("properties", {}).get(key, node.get("additionalProperties"))


def _item(node: Schema, index: int) -> Any:
    first = node.get("prefixItems", ())
    return first[index] if index < len(first) else node.get("items")


def _is_decimal(node: Schema) -> bool:
    return bool(node.get("x-python-type", {}).get("type") == "decimal")

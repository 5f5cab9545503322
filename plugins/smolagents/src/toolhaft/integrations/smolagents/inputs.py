"""A JSON Schema as a smolagents tool's `inputs`."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

from toolhaft.schema import inline_refs

_ANYTHING = {"type": "any", "nullable": True}
_ALL_TYPES = ["string", "number", "boolean", "object", "array", "null"]
_PLAIN = ("type", "description", "nullable", "title")


class Inputs(dict[str, Any]):
    """Shows the model the real schema, and passes smolagents' check of any call, so that the executor answers it.

    The check looks up keys and reads `items` and `values`. Models are sent a deep copy, or the repr.
    """

    def __init__(self, schema: dict[str, Any]) -> None:
        schema = inline_refs(schema)
        required = schema.get("required", ())
        described = {name: _input(each, name in required) for name, each in schema.get("properties", {}).items()}
        super().__init__(described)
        self._optional = {
            name: {**each, "description": _hint(each), "nullable": True} for name, each in described.items()
        }

    def __contains__(self, key: object) -> bool:
        return True

    def __getitem__(self, key: str) -> Any:
        return _ANYTHING

    def values(self) -> Any:
        return [_ANYTHING] * max(len(self), 1)

    def items(self) -> Any:
        return self._optional.items()

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return deepcopy(dict(super().items()), memo)


def _input(schema: Any, required: bool) -> dict[str, Any]:
    """smolagents needs a type and a description, and reads `nullable` as optional."""
    described = {"description": "", **schema} if isinstance(schema, dict) else {"description": ""}
    types = _types(described)
    # It would cut each branch of an outermost `anyOf` down to its type.
    if branches := described.pop("anyOf", None):
        others = [branch for branch in branches if branch != {"type": "null"}]
        if len(others) == 1 and isinstance(others[0], dict) and "anyOf" not in others[0]:
            described = (
                others[0] | described | {"description": described["description"] or others[0].get("description", "")}
            )
        else:
            described["allOf"] = [*described.get("allOf", ()), {"anyOf": branches}]
    if described.pop("nullable", False) and "null" not in types:
        types.append("null")
    if "array" in types:
        described.setdefault("items", {})  # OpenAI refuses an array without it
    return described | {"type": types[0] if len(types) == 1 else types} | ({} if required else {"nullable": True})


def _types(schema: Any) -> list[str]:
    if not isinstance(schema, dict):
        return [*_ALL_TYPES]
    if named := schema.get("type"):
        return [named] if isinstance(named, str) else [*named]
    branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", ())[:1] or [True]
    return list(dict.fromkeys(each for branch in branches for each in _types(branch)))


def _hint(described: dict[str, Any]) -> str:
    """The description for a `CodeAgent`, which is shown nothing else of an input but its type."""
    details = {keyword: value for keyword, value in described.items() if keyword not in _PLAIN}
    hints = [
        described["description"],
        "(optional)" if described.get("nullable") else "",
        json.dumps(details, ensure_ascii=False) if details else "",
    ]
    return " ".join(filter(None, hints))

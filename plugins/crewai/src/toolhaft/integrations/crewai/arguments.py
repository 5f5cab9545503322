"""A tool's arguments in strict mode, which CrewAI forces on every schema.

Left to itself it would make optional arguments mandatory, and leave no way to fill a dict or a recursive type.
"""

from __future__ import annotations

import json
from collections.abc import Callable, KeysView
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from toolhaft import ToolSpec
from toolhaft.schema import inline_refs, null_reader, strict_schema


class _AnyKey(KeysView[str]):
    def __contains__(self, key: object) -> bool:
        return True


class _Properties(dict[str, Any]):
    """From a call written as text, CrewAI drops each argument not in `keys()`, and would run the tool on defaults."""

    def keys(self) -> Any:
        return _AnyKey(self)


class AnyArguments(BaseModel):
    """Shows a tool's schema and lets everything through, so that only the executor validates."""

    model_config = ConfigDict(extra="allow", defer_build=True)
    __arguments__: ClassVar[StrictArguments]

    @classmethod
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
        schema = deepcopy(cls.__arguments__.schema_for_model)  # CrewAI edits it in place
        return schema | {"properties": _Properties(schema.get("properties", {}))}


class StrictArguments:
    """Shows an optional argument as nullable, and one that strict mode cannot describe as JSON text."""

    def __init__(self, spec: ToolSpec) -> None:
        self._spec = spec

    def model(self) -> type[BaseModel]:
        return type(self._spec.name, (AnyArguments,), {"__arguments__": self, "__module__": __name__})

    @cached_property
    def _as_text(self) -> dict[str, dict[str, Any]]:
        """The schema of each argument that is sent as JSON text."""
        schema = self._spec.portable_schema
        if self._is_strict:
            return {}
        per_argument = {name: self._only(name) for name in schema.get("properties", ())}
        return {name: inline_refs(each)["properties"][name] for name, each in per_argument.items() if not _strict(each)}

    def _only(self, name: str) -> dict[str, Any]:
        schema = self._spec.portable_schema
        return {
            **{key: schema[key] for key in ("$defs", "definitions") if key in schema},
            "type": "object",
            "properties": {name: schema["properties"][name]},
            "required": [name] if name in schema.get("required", ()) else [],
        }

    @cached_property
    def _described(self) -> dict[str, Any]:
        texts = {
            name: {"type": "string", "description": f"JSON text that fits this schema: {json.dumps(schema)}"}
            for name, schema in self._as_text.items()
        }
        schema = self._spec.portable_schema
        return {**schema, "properties": {**schema.get("properties", {}), **texts}}

    @cached_property
    def schema_for_model(self) -> dict[str, Any]:
        # Rules that span arguments have no strict form. The executor still applies them.
        kept = ("type", "properties", "required", "$defs", "definitions")
        plain = {key: value for key, value in self._described.items() if key in kept}
        return _strict(self._described) or _strict(plain) or self._described

    def read(self, arguments: Any) -> Any:
        """The arguments that the tool's own schema describes."""
        if self._is_strict or not isinstance(arguments, dict):  # the executor reads these
            return arguments
        read = self._read_nulls(arguments)
        for name in self._as_text.keys() & read.keys():
            if isinstance(read[name], str):
                with suppress(ValueError, RecursionError):  # the executor says what is wrong with it
                    read[name] = json.loads(read[name])
        return read

    @cached_property
    def _is_strict(self) -> bool:
        return _strict(self._spec.portable_schema) is not None

    @cached_property
    def _read_nulls(self) -> Callable[[Any], Any]:
        return null_reader(self._described)


def _strict(schema: dict[str, Any]) -> dict[str, Any] | None:
    """The strict form, unless it is recursive: CrewAI would cut the cycle at an object that takes no keys."""
    if (strict := strict_schema(schema)) is None:
        return None
    uses = {f"#/$defs/{name}": _references(each) for name, each in strict.get("$defs", {}).items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return None
    return strict


def _references(node: Any) -> set[str]:
    if isinstance(node, dict):
        return {node["$ref"]} if isinstance(node.get("$ref"), str) else _references(list(node.values()))
    return set().union(*map(_references, node)) if isinstance(node, list) else set()

"""What arguments declared with Python types share."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal

from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ValidationError, from_json

from toolhaft.errors import ToolDefinitionError
from toolhaft.schema.arguments import Arguments, Misfit

NOT_VALIDATORS = ("default", "metadata", "serialization")
"""The keys of a core schema whose values only look like schemas."""


class _Methods(dict[str, Any]):
    def __init__(self, generator: GenerateJsonSchema) -> None:
        self.generator = generator

    def __missing__(self, kind: str) -> Any:
        return getattr(self.generator, f"{kind.replace('-', '_')}_schema")


class QuietJsonSchema(GenerateJsonSchema):
    """JSON Schema without the titles that pydantic makes up from names."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def build_schema_type_to_method(self) -> Any:
        # Pydantic lists all its methods for each schema, which is most of the cost of a small one.
        return _Methods(self)

    def sort(self, value: dict[str, Any], parent_key: str | None = None) -> dict[str, Any]:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        shown = super().generate_inner(schema)
        if (cls := schema.get("cls")) is not None:
            target = shown
            if "$ref" in shown:
                target = self.definitions.get(self.json_to_defs_refs.get(shown["$ref"]), {})  # type: ignore[arg-type]
            if target.get("title") == cls.__name__:
                del target["title"]
            if "properties" in target and not _takes_unknown_keys(schema):
                target.setdefault("additionalProperties", False)
        return shown

    def is_subclass_schema(self, schema: Any) -> dict[str, Any]:
        raise TypeError("JSON cannot hold a class")

    def generator_schema(self, schema: Any) -> dict[str, Any]:
        raise TypeError("an iterator's items would be checked only while the tool runs; use a list")


@contextmanager
def defining(tool: str, what: str) -> Iterator[None]:
    """Report whatever pydantic cannot do with a type as a mistake in the tool's definition."""
    try:
        yield
    except Exception as error:
        cause = error.message if isinstance(error, PydanticUserError) else str(error)
        if getattr(error, "code", None) == "schema-for-unknown-type":
            cause = cause.partition(". Set ")[0] + "; use a JSON type, a pydantic model or a dataclass"
        raise ToolDefinitionError(f"tool {tool!r}: {what} cannot be validated and shown to a model: {cause}") from error


class TypedArguments(Arguments):
    """Arguments that pydantic validates."""

    def _misfit(self, error: ValidationError, source: bytes) -> Misfit:
        from toolhaft.schema.python.problems import read_errors

        return read_errors(error, from_json(source), self._shape)

    @abstractmethod
    def _core_schemas(self) -> list[Any]: ...

    @cached_property
    def _extra(self) -> Literal["forbid"] | None:
        """Pydantic would drop a misspelt nested key. This overrides every class, so one that objects ends it."""
        return None if any(map(_takes_unknown_keys, core_nodes(self._core_schemas()))) else "forbid"

    @cached_property
    def _takes_decimals(self) -> bool:
        return any(node["type"] == "decimal" for node in core_nodes(self._core_schemas()))

    @cached_property
    def _suspect(self) -> re.Pattern[bytes] | None:
        """What input might hold if pydantic has misread it, or None where these types leave no such gap."""
        signs = {sign for node in core_nodes(self._core_schemas()) for sign in _signs(node)}
        return re.compile(b"|".join(sorted(signs))) if signs else None

    def _refuse_misread(self, source: bytes) -> None:
        from toolhaft.schema.repair import misread

        if problems := list(misread(from_json(source), self._shape, ())):
            raise Misfit(problems)


def core_nodes(core: Any) -> Iterator[dict[str, Any]]:
    """Every validator's description within pydantic's core schemas."""
    if isinstance(core, list | tuple):
        for item in core:
            yield from core_nodes(item)
    elif isinstance(core, dict):
        if is_node := isinstance(core.get("type"), str):
            yield core
        for key, item in core.items():
            if not (is_node and key in NOT_VALIDATORS):
                yield from core_nodes(item)


def _takes_unknown_keys(core: Mapping[str, Any]) -> bool:
    """Whether a class says outright that it allows or ignores them."""
    cls = core.get("cls")
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", None) or {}
    return config.get("extra") in ("allow", "ignore") or core.get("extra_behavior") == "allow"


def _signs(core: dict[str, Any]) -> Iterator[bytes]:
    """Even in strict mode, pydantic takes true for a choice of 1, and "20240115" for a second in 1970."""
    if core["type"] in ("date", "datetime"):
        yield rb'"[-+]?[0-9.]+"'
    elif core["type"] in ("literal", "enum"):
        choices = [getattr(choice, "value", choice) for choice in core.get("expected") or core["members"]]
        yield from (b"[01]" if type(each) is bool else b"true|false" for each in choices if each in (0, 1))
    elif core.get("custom_init") is True:
        # A model's own __init__ validates in lax mode.
        yield b"true|false"

"""Arguments declared by a JSON Schema."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import from_json

from toolhaft.errors import ToolDefinitionError
from toolhaft.schema.arguments import Arguments, Misfit, Parsed
from toolhaft.schema.json_schema.document import Document
from toolhaft.schema.json_schema.wellformed import checked_copy

if TYPE_CHECKING:
    from toolhaft.schema.json_schema.models import SchemaModel

SchemaSource = Mapping[str, Any] | Callable[[], Mapping[str, Any]]


class SchemaArguments(Arguments):
    """Arguments that fit `schema`, handed on as plain JSON data with no defaults added.

    `shown` is a smaller schema for the model to read. Either may be a function, called on first use.
    `check` looks for mistakes in the schema as soon as there is one, and takes a copy of it.
    """

    def __init__(
        self, tool: str, schema: SchemaSource, *, shown: SchemaSource | None = None, check: bool = True
    ) -> None:
        self.tool = tool
        self._full = schema
        self._shown = shown
        self._check = check
        if check and not callable(schema):
            _ = self.full_schema
        if check and shown is not None and not callable(shown):
            _ = self.schema

    @cached_property
    def full_schema(self) -> dict[str, Any]:
        return self._load(self._full)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self.full_schema if self._shown is None else self._load(self._shown)

    @cached_property
    def model(self) -> type[SchemaModel]:
        from toolhaft.schema.json_schema.models import Models

        return Models(self._shape.document).root(self.tool)

    def _load(self, source: SchemaSource) -> dict[str, Any]:
        schema = source() if callable(source) else source
        if self._check:
            try:
                schema = checked_copy(schema)
            except ValueError as error:
                raise self._malformed(error) from None
        return schema if isinstance(schema, dict) and "type" in schema else {"type": "object", **schema}

    def _malformed(self, error: ValueError) -> ToolDefinitionError:
        return ToolDefinitionError(f"tool {self.tool!r}: its schema is not valid: {error}")

    def _validate(self, source: bytes, strict: bool = True) -> Parsed:
        values = from_json(source)
        try:
            problems = self._checker.problems(values)
        except ValueError as error:
            raise self._malformed(error) from None
        if problems:
            raise Misfit(problems)
        return Parsed(self, source, values)

    def _view(self, parsed: Parsed) -> BaseModel:
        return self.model.__from_valid__(from_json(parsed.source))

    def _dump(self, parsed: Parsed) -> dict[str, Any]:
        return dict(from_json(parsed.source))


def model_from_schema(schema: Mapping[str, Any], name: str | None = None) -> type[BaseModel]:
    """A pydantic class that accepts exactly the objects that `schema` does, and changes none."""
    from toolhaft.schema.json_schema.models import Models

    return Models(Document(dict(schema))).root(name or str(schema.get("title") or "Arguments"))

"""What arguments declared with Python types share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ValidationError, from_json

from toolhaft.errors import ToolDefinitionError
from toolhaft.schema.arguments import Arguments, Misfit


class QuietJsonSchema(GenerateJsonSchema):
    """JSON Schema without the titles that pydantic makes up from names."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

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
        return shown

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
        from toolhaft.schema.problems import read_errors

        return read_errors(error, from_json(source), self._shape)

    @cached_property
    def _has_numeric_choices(self) -> bool:
        from toolhaft.schema.document import walk

        return any(
            type(choice) in (int, float, bool)
            for node in walk(self.schema)
            for choice in node.get("enum", [node.get("const")])
        )

    def _refuse_mixed_booleans(self, source: bytes) -> None:
        """Pydantic looks choices up by equality, so even its strict mode takes true for 1, and 1 for true."""
        from toolhaft.schema.repair import mixed_booleans

        if problems := list(mixed_booleans(from_json(source), self._shape, ())):
            raise Misfit(problems)

"""What arguments declared with Python types share."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal

from pydantic import PydanticUserError
from pydantic_core import SchemaValidator, ValidationError, from_json

from toolhaft.errors import ToolDefinitionError
from toolhaft.schema.arguments import Arguments, Misfit
from toolhaft.schema.misread import misread
from toolhaft.schema.python.core_schemas import adapted, core_nodes
from toolhaft.schema.python.problems import read_errors
from toolhaft.schema.python.shown import EditRules, takes_unknown_keys
from toolhaft.schema.wire import ENOUGH_PROBLEMS

# In larger arguments, a collection is judged only up to its first wrong item.
_LARGE_BYTES = 32_000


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

    @cached_property
    def edit_rules(self) -> dict[str, Any]:
        return self.model.model_json_schema(schema_generator=EditRules)

    @property
    @abstractmethod
    def _core(self) -> Any:
        """The core schema of all the arguments."""

    @abstractmethod
    def _validator_of(self, core: Any) -> SchemaValidator: ...

    @cached_property
    def _thorough(self) -> SchemaValidator:
        return self._validator_of(adapted(self._core, fail_fast=False))

    @cached_property
    def _failing_fast(self) -> SchemaValidator:
        return self._validator_of(adapted(self._core, fail_fast=True))

    def _validated(self, source: bytes, strict: bool) -> Any:
        validator = self._failing_fast if len(source) > _LARGE_BYTES else self._thorough
        try:
            value = validator.validate_json(source, strict=strict or None, extra=self._extra)
        except ValidationError as error:
            data = from_json(source)
            # Each level of a recursive union doubles pydantic's errors, and reading them costs more than validating.
            if error.error_count() > ENOUGH_PROBLEMS and (problems := self._checker.problems(data)):
                raise Misfit(problems) from None
            raise read_errors(error, data, self._shape) from None
        if self._suspect and self._suspect.search(source) and (problems := [*misread(from_json(source), self._shape)]):
            raise Misfit(problems)
        return value

    @cached_property
    def _extra(self) -> Literal["forbid"] | None:
        """Pydantic would drop a misspelt nested key. This overrides every class, so one that objects ends it."""
        return None if any(map(takes_unknown_keys, core_nodes(self._core))) else "forbid"

    @cached_property
    def _takes_decimals(self) -> bool:
        return any(node["type"] == "decimal" for node in core_nodes(self._core))

    @cached_property
    def _suspect(self) -> re.Pattern[bytes] | None:
        """What input might hold if pydantic has misread it, or None where these types leave no such gap."""
        signs = {sign for node in core_nodes(self._core) for sign in _signs(node)}
        return re.compile(b"|".join(sorted(signs))) if signs else None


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

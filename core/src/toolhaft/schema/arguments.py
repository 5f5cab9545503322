"""What every kind of arguments shares: the order of decoding, validation and repair."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from toolhaft.schema.wire import Problem, Raw, encode, refusal

if TYPE_CHECKING:
    from toolhaft.schema.json_schema.shape import Shape

MASK = "**********"
"""How a secret is shown, here as in pydantic."""


class Parsed:
    """Arguments that passed validation.

    `values` is what the function gets, and `source` is the input as accepted, as JSON. `instance` is the
    validated model for `ModelArguments`, and None otherwise.
    """

    __slots__ = ("_arguments", "instance", "source", "values")

    def __init__(self, arguments: Arguments, source: bytes, values: dict[str, Any], instance: Any = None):
        self._arguments = arguments
        self.source = source
        self.values = values
        self.instance = instance

    def view(self) -> Any:
        """A new instance of the arguments' model. Changing it changes nothing else."""
        return self._arguments._view(self)

    def dump(self) -> dict[str, Any]:
        """What will run, as new JSON data under the schema's names."""
        return self._arguments._dump(self)


class Misfit(Exception):
    """One attempt at validation failed. Repair may yet succeed.

    `python_only` says that a validator may have refused JSON data only for not being Python objects.
    """

    def __init__(self, problems: list[Problem], python_only: bool = False) -> None:
        self.problems = problems
        self.python_only = python_only


class Arguments(ABC):
    """A tool's arguments: the schema that a model sees, and the validation of what it sends."""

    tool: str

    @property
    @abstractmethod
    def schema(self) -> dict[str, Any]:
        """The JSON Schema to show. It is shared: copy it before changing it."""

    @property
    def portable_schema(self) -> dict[str, Any]:
        """`schema` in a form that every provider accepts. It is shared too."""
        from toolhaft.schema.providers.dialects import tool_definition

        return dict(tool_definition(self.tool, "", self.schema, "anthropic", strict=False)["input_schema"])

    @property
    def full_schema(self) -> dict[str, Any]:
        """The JSON Schema of all that is accepted."""
        return self.schema

    @property
    @abstractmethod
    def model(self) -> type[BaseModel]:
        """The arguments as a pydantic class."""

    def parse(self, raw: Raw, nulls_absent: bool = False) -> Parsed:
        """Validate a mapping or JSON text, or raise `InvalidArguments`.

        Pass `nulls_absent` if the model was given `strict_schema`, where null stands for "left out".
        """
        source = encode(raw)
        if self._takes_decimals and isinstance(raw, str | bytes | bytearray):
            from toolhaft.schema.decimals import rounded_decimals

            if problems := list(rounded_decimals(raw, self._shape)):
                raise refusal(problems)
        if nulls_absent and b"null" in source and self._can_be_strict:
            from toolhaft.schema.repair import without_nulls

            source = to_json(without_nulls(from_json(source), self._shape))
        try:
            return self._validate(source)
        except Misfit as misfit:
            failed = misfit
        return self._repair(source, failed)

    def masked(self, data: Any, shape: Shape | None = None) -> Any:
        """JSON data that may not have been validated, with a mask wherever the schema has a password."""
        shape = shape or self._shape
        if isinstance(data, dict):
            return {name: self.masked(item, shape.child(name)) for name, item in data.items()}
        if isinstance(data, list):
            return [self.masked(item, shape.child(index)) for index, item in enumerate(data)]
        return MASK if data and any(part.get("format") == "password" for part in shape.parts) else data

    def _repair(self, source: bytes, failed: Misfit) -> Parsed:
        from toolhaft.schema.repair import Repair

        repair = Repair(path for path, _ in failed.problems)
        data = repair.mend(from_json(source), self._shape)
        try:
            if repair.changed:
                source = encode(data)
                try:
                    return self._validate(source)
                except Misfit as misfit:
                    failed = misfit
            if failed.python_only:
                if repair.wrong_types:
                    raise Misfit(repair.wrong_types)
                return self._validate(source, strict=False)
        except Misfit as misfit:
            failed = misfit
        raise refusal(failed.problems)

    @cached_property
    def _shape(self) -> Shape:
        from toolhaft.schema.json_schema.document import Document
        from toolhaft.schema.json_schema.shape import Shape

        return Shape.of(Document(self.full_schema))

    @cached_property
    def _takes_decimals(self) -> bool:
        return False

    @cached_property
    def _can_be_strict(self) -> bool:
        from toolhaft.schema.providers.strict import strict_schema

        return strict_schema(self.schema) is not None

    @abstractmethod
    def _validate(self, source: bytes, strict: bool = True) -> Parsed:
        """Validate a JSON object once, or raise `Misfit`."""

    @abstractmethod
    def _view(self, parsed: Parsed) -> BaseModel: ...

    @abstractmethod
    def _dump(self, parsed: Parsed) -> dict[str, Any]: ...

"""What every kind of arguments shares: the order of decoding, validation and repair."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from toolhaft.schema.json_schema.document import Document
from toolhaft.schema.json_schema.patterns import with_one_time_limit
from toolhaft.schema.json_schema.shape import Shape
from toolhaft.schema.misread import rounded_decimals
from toolhaft.schema.providers.dialects import portable
from toolhaft.schema.providers.names import respellings
from toolhaft.schema.providers.strict import strict_schema
from toolhaft.schema.repair import Repair, without_nulls
from toolhaft.schema.wire import Problem, Raw, encode, refusal
from toolhaft.schema.wording import respelled

if TYPE_CHECKING:
    from toolhaft.schema.json_schema.checker import Checker

MASK = "**********"
"""How a secret is shown, here as in pydantic."""


@dataclass(slots=True, eq=False, repr=False)
class Parsed:
    """Arguments that passed validation."""

    _arguments: Arguments
    source: bytes
    """The input as accepted, as JSON."""
    values: dict[str, Any]
    """What the function gets."""
    instance: Any = None
    """The validated model, for `ModelArguments`."""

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

    @cached_property
    def portable_schema(self) -> dict[str, Any]:
        """`schema` in a form that every provider accepts, with names such as `$top` respelled. It is shared too."""
        return portable(self.schema, self._respellings)

    @property
    def edit_rules(self) -> dict[str, Any]:
        """What `checked_edit` needs besides `schema`, as JSON to store with a request."""
        return {}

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

        An argument may have its name from `schema` or from `portable_schema`; the result has the former.
        Pass `nulls_absent` if the model was given `strict_schema`, where null stands for "left out".
        """
        source = encode(raw)
        names = self._respellings
        try:
            if names:
                sent = from_json(source)
                source = self._under_original_names(sent)
                if names.keys() & sent.keys():  # the caller knows the original names, so its errors use them
                    names = {}
            return with_one_time_limit(self._parse, raw, source, nulls_absent)
        except Misfit as misfit:
            raise refusal([respelled(problem, names) for problem in misfit.problems]) from None

    def _under_original_names(self, sent: dict[str, Any]) -> bytes:
        originals = {new: name for name, new in self._respellings.items()}
        if twice := [new for new, name in originals.items() if new in sent and name in sent]:
            raise Misfit([((new,), f"given twice, also as {originals[new]}") for new in twice])
        return to_json({originals.get(name, name): value for name, value in sent.items()})

    def _parse(self, raw: Raw, source: bytes, nulls_absent: bool) -> Parsed:
        may_round = self._takes_decimals and isinstance(raw, str | bytes | bytearray)
        if may_round and (problems := list(rounded_decimals(raw, self._shape))):
            raise Misfit(problems)
        if nulls_absent and b"null" in source and self._can_be_strict:
            source = to_json(without_nulls(from_json(source), self._shape))
        try:
            return self._validate(source)
        except Misfit as misfit:
            failed = misfit
        return self._repair(source, failed)

    def masked(self, data: Any, shape: Shape | None = None) -> Any:
        """JSON data that may not have been validated, with a mask wherever the schema has a password."""
        shape = shape or self._shape
        if data and any(part.get("format") == "password" for part in shape.parts):
            return MASK
        if isinstance(data, dict):
            return {name: self.masked(item, shape.child(name)) for name, item in data.items()}
        if isinstance(data, list):
            return [self.masked(item, shape.child(index)) for index, item in enumerate(data)]
        return data

    def _repair(self, source: bytes, failed: Misfit) -> Parsed:
        # Validation gives up early on a long list, so if mending helps, a second pass takes in whole arguments.
        for depth in (None, 1):
            repair = Repair(path[:depth] for path, _ in failed.problems)
            data = repair.mend_arguments(from_json(source), self._shape)
            if not repair.changed:
                break
            source = encode(data)
            try:
                return self._validate(source)
            except Misfit as misfit:
                failed = misfit
        if not failed.python_only:
            raise failed
        if repair.wrong_types:
            raise Misfit(repair.wrong_types)
        return self._validate(source, strict=False)

    @cached_property
    def _shape(self) -> Shape:
        shape = Shape.of(Document(self.full_schema))
        for name, new in respellings(shape.names).items():
            shape.alias(new, name)
        return shape

    @cached_property
    def _respellings(self) -> dict[str, str]:
        return respellings(self._shape.names)

    @cached_property
    def _checker(self) -> Checker:
        from toolhaft.schema.json_schema.checker import Checker

        return Checker(self._shape.document)

    @cached_property
    def _takes_decimals(self) -> bool:
        return False

    @cached_property
    def _can_be_strict(self) -> bool:
        return bool(strict_schema(self.schema) or strict_schema(self.portable_schema))

    @abstractmethod
    def _validate(self, source: bytes, strict: bool = True) -> Parsed:
        """Validate a JSON object once, or raise `Misfit`."""

    @abstractmethod
    def _view(self, parsed: Parsed) -> BaseModel: ...

    @abstractmethod
    def _dump(self, parsed: Parsed) -> dict[str, Any]: ...

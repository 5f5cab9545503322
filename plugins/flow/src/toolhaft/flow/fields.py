"""One field of a flow's state: its merge rule, its type and its JSON form."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, MutableMapping, MutableSequence, Sequence
from functools import cached_property
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError, WrapValidator

from toolhaft.errors import FlowError
from toolhaft.flow.frozen import FrozenDict, FrozenList, freeze
from toolhaft.flow.merge import MergeRule

_JSON_CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_SECRET_MASK = "**********"


class StateField:
    def __init__(self, model: type[BaseModel], name: str) -> None:
        self.name = name
        self._model = model
        self._info = info = model.model_fields[name]
        self.annotation: Any = info.annotation
        self._rules = [rule for item in info.metadata if (rule := MergeRule.of(item))]
        self.rule = self._rules[0] if self._rules else MergeRule.REPLACE
        self._metadata = [item for item in info.metadata if not MergeRule.of(item)]
        decorators = model.__pydantic_decorators__.field_validators.values()
        self.constrained = bool(
            self._metadata or info.frozen or any({name, "*"} & set(each.info.fields) for each in decorators)
        )
        """It has constraints or validators, which speak of its whole value and not of one write."""

    @cached_property
    def adapter(self) -> TypeAdapter[tuple[Any]]:
        """The field's type without its validators, in a tuple, as a bare model would not take a config."""
        defining = [
            item
            for item in self._metadata
            if hasattr(item, "__get_pydantic_core_schema__")
            and not isinstance(item, AfterValidator | BeforeValidator | WrapValidator)
        ]
        kind = Annotated[self.annotation, *defining] if defining else self.annotation
        boxed: Any = GenericAlias(tuple, (kind,))
        return TypeAdapter(boxed, config=self._model.model_config | _JSON_CONFIG)

    @cached_property
    def container(self) -> Any:
        """The class of its values, None aside."""
        kind = self.annotation
        if get_origin(kind) in (Union, UnionType):
            kind = next(member for member in get_args(kind) if member is not NoneType)
        return get_origin(kind) or kind

    def problems(self) -> Iterator[str]:
        where = f"field {self.name!r}"
        if len(self._rules) > 1:
            yield f"{where} has more than one merge rule"
        if "MergeRule." in repr(self.annotation):
            yield f"{where} has a merge rule inside its type; write Annotated[whole type, rule]"
        if self.rule is MergeRule.APPEND and self.container not in (list, Sequence, MutableSequence):
            yield f"{where} must be a list to use APPEND"
        if self.rule is MergeRule.BY_KEY and self.container not in (dict, Mapping, MutableMapping):
            yield f"{where} must be a dict to use BY_KEY"
        if self.rule is MergeRule.SUM and not hasattr(self.container, "__neg__"):
            yield f"{where} must be a number to use SUM"

    def outline(self) -> list[str]:
        """What a checkpoint depends on. A module's name is left out, as a script's changes with how it is started."""
        return [self.name, self.rule.name, re.sub(r"[\w<>]+\.|0x[0-9a-fA-F]+", "", repr(self.annotation))]

    def rough_schema(self) -> dict[str, Any]:
        """A JSON Schema that each of its values is sure to fit, and that fills in no default."""
        kind = _JSON_TYPES.get(get_origin(self.annotation) or self.annotation)
        return {"type": kind} if kind and self._info.default is not None else {}

    def coerce(self, value: Any) -> Any:
        """A value or a write that came by another way than a node, as the field's type."""
        try:
            return value if value is None else self.adapter.validator.validate_python((value,), strict=False)[0]
        except ValidationError as error:
            raise FlowError(f"a wrong value was written to {self.name!r}: {explain(error, 1)}") from error

    def freeze(self, value: Any, before: Any, frozen_before: Any) -> Any:
        """`value`, read-only. Items that it keeps from its earlier value are not copied again."""
        if self.rule is MergeRule.APPEND and before and value and value[: len(before)] == before:
            return FrozenList(frozen_before + freeze(value[len(before) :]))
        if self.rule is MergeRule.BY_KEY and before and value:
            return FrozenDict(
                {
                    key: frozen_before[key] if before.get(key, before) is item else freeze(item)
                    for key, item in value.items()
                }
            )
        return freeze(value)

    def dump(self, value: Any) -> Any:
        """A value or a write, as JSON values."""
        try:
            [data] = self.adapter.serializer.to_python(
                (value,), mode="json", by_alias=False, round_trip=True, warnings=False
            )
        except Exception as error:
            raise FlowError(f"field {self.name!r} cannot be saved as JSON: {error}") from error
        if self._may_hold_secret and _SECRET_MASK in repr(data) and self.load(data) != value:
            raise FlowError(f"field {self.name!r} holds a secret, which is never saved; pass it in ctx.configurable")
        return data

    def load(self, data: Any) -> Any:
        """The value that `dump` was given."""
        if data is None:
            return None
        try:
            return self.adapter.validate_json(json.dumps([data]), strict=False, by_alias=False, by_name=True)[0]
        except ValidationError as error:
            raise FlowError(f"the value of field {self.name!r} does not fit: {explain(error, 1)}") from error

    @cached_property
    def _may_hold_secret(self) -> bool:
        return bool(re.search("[Ss]ecret|'any'", repr(self.adapter.core_schema)))


def explain(error: ValidationError, skip: int = 0) -> str:
    """The first few problems without their values, and without the first `skip` steps of each path."""
    found = [(".".join(map(str, each["loc"][skip:])), each["msg"]) for each in error.errors()[:5]]
    return "; ".join(f"{path}: {message}" if path else message for path, message in found)

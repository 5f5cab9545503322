"""What every section of a file is built from, and how a misfit is put into words."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from toolhaft.policy.document import Document, Problem

M = TypeVar("M", bound=BaseModel)

_UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_SPAN = r"([0-9]+(?:\.[0-9]+)?)(ms|[wdhms])"
_LONGEST = 3_660 * _UNITS["d"]


class Section(BaseModel):
    """A mapping with fixed keys. Its attributes' docstrings are what an editor shows."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if isinstance(data, dict) and (unknown := [key for key in data if key not in known]):
            raise ValidationError.from_exception_data(cls.__name__, [_unknown_key(key, known) for key in unknown])
        return data


def _unknown_key(key: object, known: list[str]) -> InitErrorDetails:
    advice = suggestion(str(key), known) or f"; the keys here are {', '.join(known)}"
    error = PydanticCustomError("unknown_key", "{text}", {"text": f"unknown key {key!r}{advice}"})
    return {"type": error, "loc": (str(key),), "input": key}


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest of `known`, or nothing."""
    return "".join(f"; did you mean {each!r}?" for each in get_close_matches(word, list(known), n=1))


def as_list(value: Any) -> Any:
    """Lets one value stand for a list of one."""
    return [value] if isinstance(value, str | int) else value


def _seconds(text: Any) -> float:
    if isinstance(text, str) and re.fullmatch(f"(?:{_SPAN})+", text):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))
        if 0 < seconds <= _LONGEST:
            return seconds
    raise ValueError(f"{text!r} is not a duration; write one such as 30s, 15m, 8h, 1d or 2w, of at most ten years")


def duration_text(seconds: float) -> str:
    """The shortest way to write a duration with one unit."""
    unit = next((unit for unit, size in _UNITS.items() if unit != "w" and seconds % size == 0), "s")
    return f"{seconds / _UNITS[unit]:.10g}{unit}"


Name = Annotated[str, Field(pattern=r"^\S(.*\S)?$")]
Names = Annotated[
    tuple[Name, ...], BeforeValidator(as_list, json_schema_input_type=Name | list[Name]), Field(strict=False)
]
"""One name, or a list of them."""
Duration = Annotated[float, BeforeValidator(_seconds), WithJsonSchema({"type": "string", "pattern": f"^(?:{_SPAN})+$"})]
"""Seconds, written as `8h`."""


def validated(model: type[M], document: Document) -> M:
    """The document as `model`, or `PolicyError` with each misfit and its place."""
    if document.data is None:
        raise document.error([Problem((), "the file is empty")])
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        raise document.error(map(_problem, error.errors())) from None


def _problem(error: ErrorDetails) -> Problem:
    location, kind = error["loc"], error["type"]
    key = next((step for step in reversed(location) if isinstance(step, str)), "the file")
    if kind == "unknown_key":
        return Problem(location, error["msg"], in_key=True)
    if kind == "missing":
        return Problem(location[:-1], f"the key {key!r} is missing")
    if error["input"] is None:
        return Problem(location, f"{key} has no value")
    if kind == "value_error":
        return Problem(location, error["msg"].removeprefix("Value error, "))
    wanted = {
        "model_type": "should be a mapping of keys to values",
        "dict_type": "should be a mapping of keys to values",
        "tuple_type": "should be a list",
        "too_short": "should have at least one entry",
        "string_pattern_mismatch": "should be a name, with no space around it",
        "decimal_parsing": "should be a number such as 50000 or 99.95",
    }.get(kind, error["msg"].removeprefix("Input "))
    return Problem(location, f"{key} {wanted}, not {repr(error['input'])[:60]}")

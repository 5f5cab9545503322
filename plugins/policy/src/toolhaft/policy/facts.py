"""What an expression may read about a call, in a form that CEL takes without changing its meaning."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from pydantic import BaseModel

from toolhaft import ToolSpec, ValidCall
from toolhaft.schema import MASK, SchemaArguments
from toolhaft.tools import json_form

Path: TypeAlias = tuple[str, ...]

ABSENT = object()
NUMERAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,6})?")


class Unreadable(Exception):
    """An argument that CEL would misread."""


class Tool(NamedTuple):
    """The variable `tool`."""

    name: str
    source: str
    method: str
    path: str
    tags: tuple[str, ...]
    read_only: bool

    @classmethod
    def of(cls, spec: ToolSpec) -> Tool:
        if not (metadata := spec.metadata):
            return cls(spec.name, "", "", "", (), False)
        source, method, path = (str(metadata.get(key) or "") for key in ("source", "method", "path"))
        tags = metadata.get("tags") or ()
        tags = (tags,) if isinstance(tags, str) else tuple(map(str, tags))
        return cls(spec.name, source, method.upper(), path, tags, metadata.get("read_only") is True)

    def variables(self) -> dict[str, Any]:
        return {f"tool.{name}": value for name, value in self._asdict().items()} | {"tool.tags": list(self.tags)}


def caller_variables(tenant: object, user: object, roles: Iterable[object]) -> dict[str, Any]:
    """`roles`, and `tenant` and `user` if they are set. CEL's strings end at a NUL, so a name with one is left out."""
    names = {"tenant": _name(tenant), "user": _name(user)}
    return {key: name for key, name in names.items() if name} | {"roles": list(filter(None, map(_name, roles)))}


class Facts:
    """The variables of one decision. Without `call`, the arguments are unknown."""

    __slots__ = ("_arguments", "_call", "_typed", "variables")

    def __init__(self, variables: dict[str, Any], call: ValidCall | None = None) -> None:
        self.variables = variables
        self._call = call
        self._arguments: dict[str, Any] | None = None
        self._typed: dict[str, Any] | None = None

    def argument(self, path: Path) -> Any:
        """The JSON value at `path`, or `ABSENT`."""
        return _at(self._all(), path)

    def arguments_at(self, paths: Iterable[Path]) -> Any:
        """Only these parts of the arguments, so that the others cost nothing and can spoil nothing."""
        chosen: dict[str, Any] = {}
        for path in paths:
            if not path:
                return self._readable(self._all(), ())
            source, target = self._all(), chosen
            for depth, key in enumerate(path, 1):
                if key not in source:
                    break
                if depth == len(path) or type(source[key]) is not dict:
                    target[key] = self._readable(source[key], path[:depth])
                    break
                source, target = source[key], target.setdefault(key, {})
        return chosen

    def _all(self) -> dict[str, Any]:
        if self._arguments is None:
            if self._call is None:
                raise Unreadable("the arguments are not known")
            self._arguments = self._call.arguments
            if isinstance(self._call.spec.parameters.arguments, SchemaArguments):
                self._typed = {}  # such a tool gets plain JSON, and its server fills in the schema's defaults
                self._arguments = _with_defaults(self._arguments, self._call.args)
        return self._arguments

    def _readable(self, value: Any, path: tuple[str | int, ...]) -> Any:
        kind = type(value)
        if kind is str:
            if "\0" in value or value == MASK:
                raise Unreadable(f"{_dotted(path)} {'is a secret' if value == MASK else 'holds a NUL character'}")
            return _double(Decimal(value)) if NUMERAL.fullmatch(value) and self._is_decimal(path) else value
        if kind is dict:
            if any("\0" in key for key in value):
                raise Unreadable(f"a key of {_dotted(path)} holds a NUL character")
            return {key: self._readable(item, (*path, key)) for key, item in value.items()}
        if kind is list:
            return [self._readable(item, (*path, index)) for index, item in enumerate(value)]
        if kind is float and math.isnan(value):  # every comparison with it is false
            raise Unreadable(f"{_dotted(path)} is not a number")
        return _double(Decimal(value)) if kind is int and not -(2**63) <= value < 2**63 else value

    def _is_decimal(self, path: tuple[str | int, ...]) -> bool:
        """Whether the tool gets a `Decimal` here. As JSON that is text, which no one would compare as text."""
        if self._typed is None and self._call:
            self._typed = self._call.args.model_dump(by_alias=True, warnings=False)
        return isinstance(_at(self._typed, path), Decimal)


def _with_defaults(sent: Any, view: Any) -> Any:
    """`sent`, with the defaults that `view` has for what was left out."""
    if isinstance(sent, list) and isinstance(view, list):
        return list(map(_with_defaults, sent, view))
    if not (isinstance(sent, dict) and isinstance(view, BaseModel)):
        return sent
    merged = dict(sent)
    for name, field in type(view).model_fields.items():
        if (key := field.alias or name) in sent:
            merged[key] = _with_defaults(sent[key], getattr(view, name))
        elif (default := getattr(view, name)) is not None:
            merged[key] = json_form(default)
    return merged


def _at(value: Any, path: Iterable[str | int]) -> Any:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return ABSENT
    return value


def _double(exact: Decimal) -> float:
    """A double that is on the same side of any written threshold: 100.00000000000000001 must stay above 100."""
    nearest = float(exact)
    written = Decimal(repr(nearest))
    return nearest if written == exact else math.nextafter(nearest, math.inf if exact > written else -math.inf)


def _name(value: object) -> str:
    """A host may number its users, and name its roles with an enum."""
    name = "" if value is None else str(value.value if isinstance(value, Enum) else value)
    return "" if "\0" in name else name


def _dotted(path: Iterable[str | int]) -> str:
    return ".".join(["args", *map(str, path)])

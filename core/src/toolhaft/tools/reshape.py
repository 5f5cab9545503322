"""Narrows what a tool takes and gives, for `ToolSpec.replace`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from toolhaft import schema as schemas
from toolhaft.errors import ToolDefinitionError
from toolhaft.tools.callables import is_async, with_context
from toolhaft.tools.injection import Hidden
from toolhaft.tools.json_data import UNFINISHED, json_form

Path: TypeAlias = tuple[str, ...]

# How much of an iterator is read to pick parts from: far more than a result may hold, as most of it is dropped.
_MAX_UNPROJECTED_CHARS = 2_000_000


class _Narrowed(schemas.SchemaArguments):
    """Part of a typed tool's arguments, whose secrets are still shown as masks."""

    narrowed_rules: Callable[[], dict[str, Any]]

    @cached_property
    def edit_rules(self) -> dict[str, Any]:
        return self.narrowed_rules()

    def _dump(self, parsed: schemas.Parsed) -> dict[str, Any]:
        return dict(self.masked(super()._dump(parsed)))


def reshape(
    tool: str, arguments: schemas.Arguments, allow: Sequence[str] | None, bind: Mapping[str, Any]
) -> tuple[schemas.Arguments, dict[Path, Hidden]]:
    """What the model may still send, and the source of each argument that it may not."""
    shown, full = arguments.schema, arguments.full_schema

    def path(dotted: str) -> Path:
        return (dotted,) if dotted in full.get("properties", ()) else tuple(dotted.split("."))

    bound = {path(dotted): _source(value) for dotted, value in bind.items()}
    allowed = None if allow is None else [path(dotted) for dotted in _listed(allow)]
    try:
        narrowed = schemas.narrow_schema(full, allow=allowed, remove=list(bound))
    except ValueError as error:
        raise ToolDefinitionError(f"tool {tool!r}: {error}") from None
    try:
        smaller = None if full is shown else schemas.narrow_schema(shown, allow=allowed, remove=list(bound))
    except ValueError:  # the path lies in a part that was collapsed for display
        smaller = None
    if not isinstance(arguments, schemas.FunctionArguments | schemas.ModelArguments | _Narrowed):
        return schemas.SchemaArguments(tool, narrowed, shown=smaller, check=False), bound
    typed = _Narrowed(tool, narrowed, shown=smaller, check=False)
    typed.narrowed_rules = lambda: schemas.narrow_schema(arguments.edit_rules, allow=allowed, remove=list(bound))
    return typed, bound


def set_path(arguments: Any, path: Path, value: Any) -> None:
    """Put `value` at `path`, in every item of each list on the way."""
    if isinstance(arguments, list):
        for item in arguments:
            set_path(item, path, value)
    elif isinstance(arguments, dict) and len(path) == 1:
        arguments[path[0]] = value
    elif isinstance(arguments, dict):
        # Leaving out the object, or sending null for it, must not shed the bound value.
        if arguments.get(path[0]) is None:
            arguments[path[0]] = {}
        set_path(arguments[path[0]], path[1:], value)


def projection(
    project: Sequence[str] | Callable[..., Any], earlier: Callable[..., Any] | None
) -> Callable[[Any, Any], Any]:
    """One function of `(value, ctx)` that applies the `earlier` projection and then `project`."""
    if callable(project):
        if is_async(project):
            raise ToolDefinitionError("project takes a sync function; use `after` for an async one")
        this = with_context(project)
    else:
        paths = [tuple(dotted.split(".")) for dotted in _listed(project)]
        this = with_context(lambda value: _pick(value, paths))
    return (lambda value, ctx: this(earlier(value, ctx), ctx)) if earlier else this


def _pick(value: Any, paths: Sequence[Path]) -> Any:
    if () in paths:
        return value
    if type(value) not in (list, dict):
        # An object with no data form may yet be dropped.
        value = json_form(value, max_chars=_MAX_UNPROJECTED_CHARS, fallback=lambda item: item)
    if isinstance(value, list):
        return [item if item is UNFINISHED else _pick(item, paths) for item in value]
    if not isinstance(value, dict):
        return None  # it has none of the parts that were asked for, and may hold what was meant to be dropped
    below = {key: [path[1:] for path in paths if path[0] in (key, str(key))] for key in value}
    return {key: _pick(value[key], rest) for key, rest in below.items() if rest}


def _source(value: Any) -> Hidden:
    if isinstance(value, Hidden):
        return value
    return Hidden(value if callable(value) else lambda ctx: value)


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names

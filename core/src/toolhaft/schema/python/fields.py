"""Pydantic fields for arguments of any name."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel
from pydantic.fields import FieldInfo

Model = TypeVar("Model", bound=BaseModel)

_RESERVED = frozenset([*dir(BaseModel), *dir(type(BaseModel)), "mro", "Config"])
_METHODS = frozenset(vars(BaseModel)) - {"model_config"}


def alias_paths(field: FieldInfo) -> list[list[str | int]]:
    """Each place in the input that a field's validation alias reads."""
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [] if alias is None else [alias]
    return [choice.path if isinstance(choice, AliasPath) else [choice] for choice in choices]


def shown_name(name: str, field: FieldInfo) -> str:
    """The name that a field has in its JSON Schema."""
    return next((str(path[0]) for path in alias_paths(field) if len(path) == 1), name)


def field_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, a distinct one that pydantic accepts as a field: itself, where possible."""
    chosen = {name: name for name in names}
    taken = set(chosen)
    for name in chosen:
        if not name.isidentifier() or name.startswith(("_", "model_dump", "model_validate")) or name in _RESERVED:
            safe = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
            if not safe.isidentifier() or safe.startswith("model_"):
                safe = f"field_{safe}"
            while safe in taken or safe in _RESERVED:
                safe += "_"
            chosen[name] = safe
            taken.add(safe)
    return chosen


def renamed_access(names: Mapping[str, str]) -> dict[str, Any]:
    """Class members that let `args.schema` read the argument, though its field had to be renamed."""
    # Pydantic's own `model_...` methods keep working.
    renamed = {
        name: safe
        for name, safe in names.items()
        if name != safe and not name.startswith("__") and not (name.startswith("model_") and name in _METHODS)
    }
    if not renamed:
        return {}

    def __getattribute__(self: BaseModel, name: str) -> Any:
        return object.__getattribute__(self, renamed.get(name, name))

    return {"__getattribute__": __getattribute__}


def fill(instance: Model, values: dict[str, Any], given: set[str], extra: dict[str, Any] | None = None) -> Model:
    """Give a blank instance values that are valid already. `model_construct` would look for aliases."""
    state = {"__dict__": values, "__pydantic_fields_set__": given, "__pydantic_extra__": extra}
    instance.__setstate__({**state, "__pydantic_private__": None})
    return instance

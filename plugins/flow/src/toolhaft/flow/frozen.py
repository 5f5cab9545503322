"""Read-only containers and models, so that nodes can share the state without a copy for each visit."""

from __future__ import annotations

from copy import copy
from typing import Any, NamedTuple, NoReturn

from pydantic import BaseModel


def _refuse(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise TypeError("a flow's state is read-only: return the changed fields from the node, or change a copy")


def _read_only(base: type, mutators: str) -> Any:
    members: dict[str, Any] = dict.fromkeys(mutators.split(), _refuse)
    # Copies and pickles are ordinary containers.
    return type(base.__name__, (base,), members | {"__slots__": (), "__reduce__": lambda self: (base, (base(self),))})


FrozenList = _read_only(
    list, "append clear extend insert pop remove reverse sort __delitem__ __iadd__ __imul__ __setitem__"
)
FrozenDict = _read_only(dict, "clear pop popitem setdefault update __delitem__ __ior__ __setitem__")
FrozenSet = _read_only(
    set,
    "add clear discard pop remove update difference_update intersection_update symmetric_difference_update "
    "__iand__ __ior__ __isub__ __ixor__",
)


class _FrozenFields(FrozenDict):  # type: ignore[misc,valid-type]
    """The `__dict__` of a read-only model, through which pydantic sets its fields. The model keeps its own class."""

    __slots__ = ()

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self:
            _refuse(self)
        dict.__setitem__(self, name, value)  # a cached_property


class _Kinds(NamedTuple):
    of_list: type
    of_dict: type
    of_set: type
    of_fields: type


_FROZEN = _Kinds(FrozenList, FrozenDict, FrozenSet, _FrozenFields)
_ORDINARY = _Kinds(list, dict, set, dict)
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_set = object.__setattr__


def freeze(value: Any) -> Any:
    """A copy of `value` whose lists, dicts, sets and models are read-only. Parts that already are, are shared."""
    return value if type(value) in _SCALARS else _rebuild(value, _FROZEN)


def thaw(value: Any) -> Any:
    """A copy of `value` whose lists, dicts, sets and models are ordinary ones."""
    return value if type(value) in _SCALARS else _rebuild(value, _ORDINARY)


def _rebuild(value: Any, kinds: _Kinds) -> Any:
    kind = type(value)
    if kind in _SCALARS or (kinds is _FROZEN and kind in kinds):
        return value
    if kind is list or kind is FrozenList or kind is tuple:
        items = value if _SCALARS.issuperset(map(type, value)) else [_rebuild(item, kinds) for item in value]
        return tuple(items) if kind is tuple else kinds.of_list(items)
    if kind is dict or kind is FrozenDict:
        return kinds.of_dict(_entries(value, kinds))
    if kind is set or kind is FrozenSet:
        return kinds.of_set(value)
    if not isinstance(value, BaseModel) or type(vars(value)) is kinds.of_fields is _FrozenFields:
        return value
    model = copy(value)
    _set(model, "__dict__", kinds.of_fields(_entries(vars(value), kinds)))
    # A root model keeps its private attributes in its __dict__, and they must stay writable.
    if private := getattr(value, "__pydantic_private__", None):
        _set(model, "__pydantic_private__", private.copy())
    if value.__pydantic_extra__ is not None:
        _set(model, "__pydantic_extra__", _rebuild(value.__pydantic_extra__, kinds))
    return model


def _entries(mapping: dict[Any, Any], kinds: _Kinds) -> dict[Any, Any]:
    if _SCALARS.issuperset(map(type, mapping.values())):
        return mapping
    return {key: _rebuild(item, kinds) for key, item in mapping.items()}

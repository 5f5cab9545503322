"""Read-only containers, so that nodes can share the state without a copy for each visit."""

from __future__ import annotations

from typing import Any, NoReturn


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
_CONTAINERS = frozenset({list, dict, set, FrozenList, FrozenDict, FrozenSet})


def freeze(value: Any) -> Any:
    """A copy of `value` whose lists, dicts and sets are read-only."""
    return _rebuild(value, FrozenList, FrozenDict, FrozenSet) if type(value) in _CONTAINERS else value


def thaw(value: Any) -> Any:
    """A copy of `value` whose lists, dicts and sets are ordinary ones."""
    return _rebuild(value, list, dict, set) if type(value) in _CONTAINERS else value


def _rebuild(value: Any, as_list: type, as_dict: type, as_set: type) -> Any:
    if type(value) not in _CONTAINERS:
        return value
    if isinstance(value, set):
        return as_set(value)
    if isinstance(value, dict):
        if _CONTAINERS.isdisjoint(map(type, value.values())):
            return as_dict(value)
        return as_dict({key: _rebuild(item, as_list, as_dict, as_set) for key, item in value.items()})
    if _CONTAINERS.isdisjoint(map(type, value)):
        return as_list(value)
    return as_list([_rebuild(item, as_list, as_dict, as_set) for item in value])

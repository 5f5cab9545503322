"""What a value is, told from its own type. Nothing here runs code of the value, its class or its metaclass."""

from collections.abc import Mapping
from typing import Any

_MRO = vars(type)["__mro__"].__get__
_DICT = vars(type)["__dict__"].__get__
_MODULE = vars(type)["__module__"].__get__
_QUALNAME = vars(type)["__qualname__"].__get__
_SCALARS = frozenset(map(id, (type(None), bool, int, float, complex, str, bytes, bytearray, range)))
_DESCRIPTIONS = tuple(f"toolhaft.openapi.{part}" for part in ("document", "schemas", "search"))
_MOST_REMEMBERED = 4096

# By id, since hashing a class can run its metaclass. An entry holds its class, so the id stays its own.
_lineages: dict[int, tuple[type, frozenset[str]]] = {}


def bases(cls: type) -> tuple[type, ...]:
    return _MRO(cls)  # type: ignore[no-any-return]


def members(cls: type) -> Mapping[str, Any]:
    return _DICT(cls)  # type: ignore[no-any-return]


def module_name(cls: type) -> str:
    try:
        name = _MODULE(cls)
    except AttributeError:
        return ""
    if type(name) is str:
        return name
    # wrapt's proxies replace it with a descriptor that forwards to what they wrap.
    return "wrapt" if qualified_name(cls).endswith(("Proxy", "Wrapper", "WrapperBase")) else ""


def qualified_name(cls: type) -> str:
    return _QUALNAME(cls)  # type: ignore[no-any-return]


def class_name(cls: type) -> str:
    return qualified_name(cls).rpartition(".")[2]


def lineage(cls: type) -> frozenset[str]:
    """`package.Class` for a class and each of its bases."""
    if (known := _lineages.get(id(cls))) is None:
        if len(_lineages) > _MOST_REMEMBERED:
            _lineages.clear()
        names = (f"{module_name(base).partition('.')[0]}.{qualified_name(base)}" for base in bases(cls))
        known = _lineages[id(cls)] = cls, frozenset(names)
    return known[1]


def is_a(value: object, *kinds: str) -> bool:
    return not lineage(type(value)).isdisjoint(kinds)


def is_description(value: object) -> bool:
    """Whether it is part of a parsed OpenAPI document, which can be huge and holds no code."""
    return module_name(type(value)).startswith(_DESCRIPTIONS)


def is_scalar(value: object) -> bool:
    return id(type(value)) in _SCALARS

"""Lets `Literal[Colour.RED]` take the member's value. Pydantic wants the member, which JSON cannot hold."""

from __future__ import annotations

from enum import Enum
from typing import Any

from pydantic_core import core_schema, to_jsonable_python

from toolhaft.schema.python.typed import NOT_VALIDATORS, core_nodes


def members_by_value(core: Any) -> Any:
    """A core schema that takes such values, or `core` itself if it has no need to."""
    needed = any(node["type"] == "literal" and any(map(_is_member, node["expected"])) for node in core_nodes(core))
    return _rewrite(core) if needed else core


def _is_member(choice: Any) -> bool:
    # A member of a StrEnum or IntEnum equals its value, so pydantic finds it.
    return isinstance(choice, Enum) and choice != choice.value


def _rewrite(core: Any) -> Any:
    if type(core) in (list, tuple):
        return type(core)(map(_rewrite, core))
    if not isinstance(core, dict):
        return core
    if not isinstance(kind := core.get("type"), str):
        return {key: _rewrite(item) for key, item in core.items()}
    if kind == "literal":
        return _literal(core)
    node = {key: item if key in NOT_VALIDATORS else _rewrite(item) for key, item in core.items()}
    if kind == "tagged-union":
        node["choices"] |= {tag.value: choice for tag, choice in node["choices"].items() if _is_member(tag)}
    elif kind in ("model", "dataclass") and not node.get("custom_init"):
        node["cls"] = _stand_in(node["cls"])
    return node


def _literal(core: dict[str, Any]) -> Any:
    members = [(to_jsonable_python(each), each) for each in core["expected"] if _is_member(each)]
    if not members:
        return core

    def member_for(sent: Any) -> Any:
        return next((member for value, member in members if value == sent), sent)

    literal = core_schema.literal_schema(core["expected"])
    return core_schema.no_info_before_validator_function(member_for, literal, ref=core.get("ref"))


def _stand_in(cls: Any) -> type:
    """Makes and recognises instances of `cls`. Given `cls`, pydantic would use its validator and not our schema."""
    meta = type("StandIn", (type,), {"__instancecheck__": lambda _, value: isinstance(value, cls)})
    made: type = meta(cls.__name__, (), {"__new__": lambda _: cls.__new__(cls)})
    return made

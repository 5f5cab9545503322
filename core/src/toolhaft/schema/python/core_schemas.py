"""Pydantic's core schemas, changed where its own validation would be wrong for a tool or without bounds.

`Literal[Colour.RED]` takes the member's value, as JSON cannot hold the member. A pattern for Python's `re` gets a
time limit. With `fail_fast`, a collection stops at its first wrong item.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, get_args

from pydantic_core import PydanticKnownError, core_schema, to_jsonable_python

from toolhaft.schema.json_schema.patterns import limited_search
from toolhaft.schema.python.fields import shown_name

# The keys whose values only look like schemas.
_NOT_VALIDATORS = ("default", "metadata", "serialization")


def core_nodes(core: Any) -> Iterator[dict[str, Any]]:
    """Every validator's description within a core schema."""
    if isinstance(core, list | tuple):
        for item in core:
            yield from core_nodes(item)
    elif isinstance(core, dict):
        if is_node := isinstance(core.get("type"), str):
            yield core
        yield from core_nodes([item for key, item in core.items() if not (is_node and key in _NOT_VALIDATORS)])


def adapted(core: Any, fail_fast: bool) -> Any:
    """A changed copy of `core`, or `core` itself if it needs no change."""
    needed = (
        _backtracks(node, node.get("config") or {}) or any(map(_is_member, node.get("expected", ())))
        for node in core_nodes(core)
    )
    return _rewrite(core, fail_fast, {}) if fail_fast or any(needed) else core


def _backtracks(node: dict[str, Any], config: dict[str, Any]) -> bool:
    return isinstance(node.get("pattern"), re.Pattern) or (config | node).get("regex_engine") == "python-re"


def _is_member(choice: Any) -> bool:
    # A member of a StrEnum or IntEnum equals its value, so pydantic finds it.
    return isinstance(choice, Enum) and choice != choice.value


def _rewrite(core: Any, fail_fast: bool, config: dict[str, Any]) -> Any:
    if type(core) in (list, tuple):
        return type(core)(_rewrite(item, fail_fast, config) for item in core)
    if not isinstance(core, dict):
        return core
    if not isinstance(kind := core.get("type"), str):
        return {key: _rewrite(item, fail_fast, config) for key, item in core.items()}
    config = core.get("config") or config
    if kind == "literal" and any(map(_is_member, core["expected"])):
        return _before(lambda sent: _member_for(sent, core["expected"]), core)
    if kind == "str" and "pattern" in core and _backtracks(core, config):
        return _limited_pattern(core)
    node = {key: item if key in _NOT_VALIDATORS else _rewrite(item, fail_fast, config) for key, item in core.items()}
    if fail_fast and kind in ("list", "tuple", "set", "frozenset", "dict"):
        node["fail_fast"] = True
    elif kind == "tagged-union":
        node["choices"] |= {tag.value: choice for tag, choice in node["choices"].items() if _is_member(tag)}
    elif node.get("custom_init"):
        return _for_own_init(core)
    elif kind in ("model", "dataclass"):
        node["cls"] = _stand_in(node["cls"])
    return node


def _member_for(sent: Any, choices: list[Any]) -> Any:
    return next((each for each in choices if _is_member(each) and to_jsonable_python(each) == sent), sent)


def _before(convert: Callable[[Any], Any], core: dict[str, Any]) -> Any:
    inner = {key: item for key, item in core.items() if key != "ref"}
    return core_schema.no_info_before_validator_function(convert, inner, ref=core.get("ref"))


def _for_own_init(core: dict[str, Any]) -> Any:
    """A model with its own `__init__` validates itself, so its fields' members are looked up ahead of it."""
    choices = {
        shown_name(name, field): [each for kind in get_args(field.annotation) for each in get_args(kind) or [kind]]
        for name, field in core["cls"].model_fields.items()
    }

    def with_members(sent: Any) -> Any:
        if not isinstance(sent, dict):
            return sent
        return {name: _member_for(item, choices.get(name, [])) for name, item in sent.items()}

    return _before(with_members, core)


def _limited_pattern(core: dict[str, Any]) -> Any:
    pattern = re.compile(core["pattern"])
    search = limited_search(pattern.pattern, pattern.flags)

    def check(text: str) -> str:
        if not search(text):
            raise PydanticKnownError("string_pattern_mismatch", {"pattern": pattern.pattern})
        return text

    # In pydantic's own order: the length, the pattern, and then any change of case.
    plain: Any = {key: item for key, item in core.items() if key not in ("pattern", "ref")}
    checked = core_schema.no_info_after_validator_function(check, plain | {"to_lower": False, "to_upper": False})
    return core_schema.chain_schema([checked, plain], ref=core.get("ref"))


def _stand_in(cls: Any) -> type:
    """Makes and recognises instances of `cls`. Given `cls`, pydantic would use its validator and not our schema."""
    meta = type("StandIn", (type,), {"__instancecheck__": lambda _, value: isinstance(value, cls)})
    made: type = meta(cls.__name__, (), {"__new__": lambda _: cls.__new__(cls)})
    return made

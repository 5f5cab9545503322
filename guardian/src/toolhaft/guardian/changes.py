"""What changed between two definitions, in words."""

import difflib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolhaft.guardian.canonical import canonical, step

# Lists whose items are known by a name, and what one item is called.
_ITEMS = {
    "models": "model",
    "tools": "tool",
    "middleware": "middleware",
    "subagents": "sub-agent",
    "nodes": "node",
    "edges": "edge",
    "builtinTools": "provider tool",
}
_WORDS = {
    "systemPrompt": "the system prompt",
    "fingerprint": "its code",
    "@code": "its code",
    "parameters": "arguments",
    "config": "setting",
    "settings": "setting",
    "approval": "the approval rule",
    "mcpServer": "MCP server",
    "responseFormat": "the response format",
    "packages": "package",
    "captured": "captured",
}
_SILENT = ("extensions", "langchain", "framework", "properties")
_ABSENT: Any = object()
_SHORT = 60


class Change(NamedTuple):
    kind: str
    """added, removed, changed or reordered."""
    pointer: str
    text: str


def changes(old: Any, new: Any) -> list[Change]:
    """Empty only when the two have the same id."""
    return list(_compare(old, new, "", "", []))


def _compare(old: Any, new: Any, key: str, pointer: str, where: list[str]) -> Iterator[Change]:
    subject = " ".join(where).removesuffix(":")
    if old is _ABSENT or new is _ABSENT:
        kind, value = ("added", new) if old is _ABSENT else ("removed", old)
        yield Change(kind, pointer, f"{subject} was {kind}" + ("" if isinstance(value, dict) else f": {_shown(value)}"))
    elif canonical(old) == canonical(new):
        return
    elif isinstance(old, dict) and isinstance(new, dict):
        for name in sorted(old.keys() | new.keys()):
            before, after = old.get(name, _ABSENT), new.get(name, _ABSENT)
            # A member that only groups others is compared as empty, so that what is inside it gets named.
            if (
                (name in _ITEMS or name in _SILENT)
                and _ABSENT in (before, after)
                and (one := after if before is _ABSENT else before)
            ):
                empty: Any = type(one)() if isinstance(one, dict | list) else _ABSENT
                before, after = (empty, after) if before is _ABSENT else (before, empty)
            is_group = name in _SILENT or (name in _ITEMS and _named(before) is not None and _named(after) is not None)
            words = [] if is_group and _ABSENT not in (before, after) else [_WORDS.get(name) or _word(name)]
            yield from _compare(before, after, name, pointer + step(name), where + words)
    elif key in _ITEMS and (before := _named(old)) is not None and (after := _named(new)) is not None:
        for name in {**before, **after}:
            place = list(after if name in after else before).index(name)
            item = [*where, f"{_ITEMS[key]} {name}:"]
            yield from _compare(before.get(name, _ABSENT), after.get(name, _ABSENT), "", pointer + step(place), item)
        if [name for name in before if name in after] != [name for name in after if name in before]:
            yield Change("reordered", pointer, " ".join([*where, f"the order of the {key} is now {', '.join(after)}"]))
    elif key in ("fingerprint", "@code"):
        yield Change("changed", pointer, f"{subject} changed")
    elif isinstance(old, str) and isinstance(new, str) and max(len(old), len(new)) > _SHORT:
        lines = difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=0)
        shown = "".join(f"\n    {line}" for line in list(lines)[2:] if not line.startswith("@@"))
        yield Change("changed", pointer, f"{subject} changed:{shown}")
    else:
        yield Change("changed", pointer, f"{subject} changed from {_shown(old)} to {_shown(new)}")


def _named(items: Any) -> dict[str, Any] | None:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return None
    named: dict[str, Any] = {}
    for item in items:
        edge = f"{item['from']} -> {item.get('to')}" if "from" in item else None
        name = _word(str(item.get("name") or item.get("model") or edge or item.get("type") or "item"))
        while name in named:
            name += " (again)"
        named[name] = item
    return named


def _word(name: str) -> str:
    return name if name.isprintable() and name else json.dumps(name)


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else text[:197] + "..."

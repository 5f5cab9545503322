"""What an edit changes, value by value."""

from collections.abc import Iterator
from typing import Any

_ABSENT = object()


def changes(before: Any, after: Any, path: tuple[str | int, ...] = ()) -> Iterator[dict[str, Any]]:
    """Each difference as its `path`, `before` and `after`. A value that was added or removed lacks one of them."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from changes(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from changes(old, new, (*path, index))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):  # to Python, True is 1
        sides = {"before": before, "after": after}
        yield {"path": path} | {side: value for side, value in sides.items() if value is not _ABSENT}

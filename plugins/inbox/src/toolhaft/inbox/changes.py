"""What an edit changes, value by value, and how the secrets in it are kept from view."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from toolhaft.errors import InvalidArguments
from toolhaft.schema import MASK, SchemaArguments
from toolhaft.store import ApprovalRequest

Path = tuple[str | int, ...]

# Were it the plain mask, a client that sent a checked edit back would run the old secret without knowing.
NEW_SECRET = f"{MASK} (new)"
_ABSENT = object()
_UNTRACED = object()


def masked(request: ApprovalRequest, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return dict(SchemaArguments(request.tool, request.schema, check=False).masked(arguments))


def changes(request: ApprovalRequest, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each difference as its `path`, `before` and `after`, masked. A value that was added or removed lacks one."""
    shown = {"before": masked(request, before), "after": masked(request, after)}
    found = []
    for path in _differences(before, after):
        sides = {side: value for side, whole in shown.items() if (value := _at(whole, path)) is not _ABSENT}
        found.append({"path": path, **sides} | ({"secret": True} if MASK in sides.values() else {}))
    return found


def with_secrets(edit: Any, standing: Any, shown: Any, path: Path = ()) -> Any:
    """`edit`, with what is `standing` in each place where its reviewer left a mask that they were `shown`."""

    def carried(step: str | int, origin: str | int | None) -> Any:
        if origin is None or standing is _UNTRACED:
            return with_secrets(edit[step], _UNTRACED, _UNTRACED, (*path, step))
        return with_secrets(edit[step], _at(standing, (origin,)), _at(shown, (origin,)), (*path, step))

    if isinstance(edit, dict):
        return {key: carried(key, key) for key in edit}
    if isinstance(edit, list):
        has_typed_secrets = isinstance(standing, list) and standing != shown
        return [carried(at, _origin(at, edit, shown) if has_typed_secrets else at) for at in range(len(edit))]
    if edit == NEW_SECRET:
        raise InvalidArguments([(path, "expected the secret itself, not its mask")])
    if edit == MASK and standing is _UNTRACED:
        raise InvalidArguments([(path, "expected the secret again, since its item cannot be told from the others")])
    return standing if edit == MASK == shown else edit


def _origin(index: int, edit: list[Any], shown: list[Any]) -> int | None:
    """Where an item stood before the edit, if that is certain: it was left alone, moved, or changed in its place."""
    equal = [at for at, item in enumerate(shown) if item == edit[index]]
    if len(edit) == len(shown) and (index in equal or (not equal and shown[index] not in edit)):
        return index
    return equal[0] if len(equal) == 1 else None


def echoed(shown: Any, edit: Any, standing: Any) -> Any:
    """`shown`, which is `edit` masked, with a mark on each secret that differs from the one `standing`."""
    if isinstance(shown, dict):
        return {key: echoed(item, edit[key], _at(standing, (key,))) for key, item in shown.items()}
    if isinstance(shown, list):
        return [echoed(item, edit[index], _at(standing, (index,))) for index, item in enumerate(shown)]
    return NEW_SECRET if edit not in (shown, standing) else shown


def _differences(before: Any, after: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _differences(old, new, (*path, index))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):  # to Python, True is 1
        yield path


def _at(value: Any, path: Path) -> Any:
    for step in path:
        if not (step in value if isinstance(value, dict) else isinstance(value, list) and step in range(len(value))):
            return _ABSENT
        value = value[step]
    return value

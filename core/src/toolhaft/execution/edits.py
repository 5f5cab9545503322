"""Turns arguments as a reviewer saw or edited them back into input.

What is shown has validators applied, defaults filled in and secrets masked. Reading it as it stands would apply a
validator twice, mark each default as sent, and run the mask as the secret.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from toolhaft.schema import MASK


def as_sent(wanted: Any, seen: Any, sent: Any) -> Any:
    """`wanted`, with each part that is still as it was `seen` put back as it was `sent`."""
    if wanted == seen:
        return sent
    if _all_objects(wanted, seen, sent):
        same_names = sent.keys() <= seen.keys()  # not so if the model used another alias
        return {
            name: as_sent(value, seen[name], sent[name]) if name in sent and name in seen else value
            for name, value in wanted.items()
            if name in sent or name not in seen or value != seen[name] or not same_names
        }
    if isinstance(wanted, list) and _in_step(seen, sent):
        origins = _origins(wanted, seen)
        return [
            item if at is None else as_sent(item, seen[at], sent[at]) for item, at in zip(wanted, origins, strict=True)
        ]
    return wanted


def pinned(raw: Any, wanted: Any, read: Any) -> Any:
    """`raw`, with `wanted` wherever it was `read` as something else, such as a default that is made afresh."""
    if wanted == read:
        return raw
    if _all_objects(raw, wanted, read):
        differing = (name for name in wanted if name in read and wanted[name] != read[name])
        return raw | {name: pinned(raw.get(name), wanted[name], read[name]) for name in differing}
    if isinstance(wanted, list) and _in_step(read, raw) and len(wanted) == len(raw):
        return list(map(pinned, raw, wanted, read))
    return wanted


def masks_in(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[str | int, ...]]:
    if value == MASK:
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from masks_in(item, (*path, key))


def _all_objects(*values: Any) -> bool:
    return all(isinstance(value, dict) for value in values)


def _in_step(read: Any, raw: Any) -> bool:
    """Whether both are lists of objects, and no validator has dropped or sorted any."""
    if not (isinstance(read, list) and isinstance(raw, list) and len(read) == len(raw) and _all_objects(*read, *raw)):
        return False
    for name in raw[0] if raw else ():
        before, after = ([repr(item.get(name)) for item in items] for items in (raw, read))
        if before != after and sorted(before) == sorted(after):
            return False
    return True


def _origins(wanted: list[Any], seen: list[Any]) -> list[int | None]:
    """Where each item stood: it was left alone, moved, or changed in its place. None for a new one."""
    places = {repr(item): at for at, item in enumerate(seen)}
    found = [at if seen[at : at + 1] == [item] else places.get(repr(item)) for at, item in enumerate(wanted)]
    free = set(range(len(seen))).difference(found) if len(wanted) == len(seen) else set()
    return [at if origin is None and at in free else origin for at, origin in enumerate(found)]

"""A definition's JSON: plain values, pointers, exclusion, canonical bytes and the id."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import rfc8785

from toolhaft.guardian.credentials import looks_like_credential, shown
from toolhaft.guardian.errors import DefinitionContainsSecret, InvalidDefinition

FORMAT_VERSION = 1
Json = dict[str, Any]


@dataclass(frozen=True)
class Unwritable:
    """Stands for a value that cannot be recorded. It is an error unless `exclude` takes it out."""

    reason: str
    secret: bool = False


def plain(value: Any) -> Any:
    """A copy of JSON-like data that RFC 8785 can write, which has no large integers, NaN or infinity."""
    if value is None or isinstance(value, str | bool | Unwritable):
        return value
    if isinstance(value, dict) or (not isinstance(value, list) and isinstance(value, Mapping)):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, int):
        return int(value) if abs(value) < 2**53 else {"@int": hex(value)}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"@float": repr(value)}
    return Unwritable(f"a {type(value).__name__} is not JSON")


def step(key: object) -> str:
    """One step of a JSON Pointer."""
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def leave_out(document: Json, pointer: str) -> None:
    """Remove what `pointer` names. In a list its place is kept, so that other pointers stay true."""
    *parents, last = (part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:])
    holder: Any = document
    try:
        for part in parents:
            holder = holder[int(part) if isinstance(holder, list) else part]
        if isinstance(holder, list):
            holder[int(last)] = None
        else:
            del holder[last]
    except (LookupError, TypeError, ValueError):
        raise InvalidDefinition(f"exclude has {pointer!r}, and the definition has nothing there") from None


def first_fault(value: Any) -> Unwritable | None:
    return next((fault for _, fault in _faults(value)), None)


def require_writable(document: Json) -> None:
    for path, fault in _faults(document):
        pointer = "".join(step(shown(str(part))) for part in path)
        exclude = f'leave it out with exclude=["{pointer}"]'
        if fault.secret:
            raise DefinitionContainsSecret(
                f"{pointer} {fault.reason}, and a definition holds no secret. "
                f"Keep it in a pydantic SecretStr, read it as the agent runs, or {exclude}"
            )
        raise InvalidDefinition(
            f"{pointer} cannot be recorded: {fault.reason}. If it does not change what the agent does, {exclude}"
        )


def _faults(value: Any) -> Iterator[tuple[tuple[str | int, ...], Unwritable]]:
    if isinstance(value, Unwritable):
        yield (), value
    elif isinstance(value, str):
        if len(value) > 8 and looks_like_credential(value):
            yield (), Unwritable("looks like a credential", secret=True)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and len(key) > 16 and looks_like_credential(key):
                yield (), Unwritable("has a key that looks like a credential", secret=True)
            for path, fault in _faults(item):
                yield (key, *path), fault


def canonical(document: Json) -> bytes:
    try:
        return rfc8785.dumps(document)
    except (rfc8785.CanonicalizationError, UnicodeError) as error:
        raise InvalidDefinition(f"the definition cannot be written as canonical JSON: {error}") from None


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()

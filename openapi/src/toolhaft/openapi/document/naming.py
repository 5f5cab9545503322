"""Names of tools: valid for every provider, unique, and the same on every load."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from hashlib import sha256
from itertools import count
from operator import attrgetter

from toolhaft.openapi.document.models import Operation

_MAX_LENGTH = 64
_VALID = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]+")


def assign_names(operations: Sequence[Operation]) -> None:
    """Name each operation. A name never depends on the order of the document."""
    wanting: dict[str, list[Operation]] = {}
    for operation in operations:
        wanting.setdefault(_wanted(operation), []).append(operation)
    taken = set()
    for name, rivals in wanting.items():
        owners = rivals if len(rivals) == 1 else [each for each in rivals if each.operation_id == name]
        if len(owners) == 1 and len(name) <= _MAX_LENGTH:
            owners[0].name = name
            taken.add(name)
    for operation in sorted([each for each in operations if not each.name], key=attrgetter("route")):
        name = _wanted(operation)
        tried = (_suffixed(name, f"{operation.route} {again}" if again else operation.route) for again in count())
        operation.name = next(each for each in tried if each not in taken)
        taken.add(operation.name)


def _suffixed(name: str, identity: str) -> str:
    suffix = sha256(identity.encode(errors="replace")).hexdigest()[:8]
    return f"{name[: _MAX_LENGTH - len(suffix) - 1]}_{suffix}"


def _wanted(operation: Operation) -> str:
    name = operation.operation_id or ""
    if _VALID.fullmatch(name):
        return name
    name = _legal(name) or _legal(f"{operation.method.lower()} {operation.path}")
    return name if _VALID.fullmatch(name) else f"_{name}"


def _legal(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return _ILLEGAL.sub("_", plain).strip("_")

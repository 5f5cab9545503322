"""Runs and visits as text that Temporal can carry: JSON if it is small, and otherwise a reference into the store."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any

from toolhaft import FlowError
from toolhaft.flow import Plan, Run, Visit
from toolhaft.store import Store

MAX_FIELD_BYTES = 100_000_000

_REFERENCE = "toolhaft.temporal.stored/1 "
_MAX_INLINE_BYTES = 32_000
# One message starts all the visits of a superstep, each with the run, and Temporal takes 4 MB in a message.
_MAX_SUPERSTEP_BYTES = 1_000_000
_BY_FIELD = ("state", "writes", "edits")


def inline_limit(plan: Plan[Any]) -> int:
    """The size up to which a run or a visit of this flow travels through Temporal itself."""
    return min(_MAX_INLINE_BYTES, _MAX_SUPERSTEP_BYTES // max(len(plan.nodes), 1))


def fits(text: str, limit: int | None) -> bool:
    return limit is None or len(json.dumps(text)) <= limit  # Temporal encodes it once more


def is_reference(parcel: str) -> bool:
    return parcel.startswith(_REFERENCE)


def pack_run(store: Store, run: Run[Any]) -> str:
    return _pack(store, run, run.to_json())


def pack_visit(store: Store, run: Run[Any], visit: Visit) -> str:
    try:
        return _pack(store, run, visit.to_json(run.plan))
    except FlowError as error:
        failure = FlowError(f"node {visit.node!r} wrote what cannot be sent: {error}", visit.node)
        failure.flow = run.plan.name
        raise failure from error


def unpack(store: Store, parcel: str) -> dict[str, Any]:
    """The JSON values of a packed run or visit."""
    if not is_reference(parcel):
        return dict(json.loads(parcel))
    digest, space = parcel.removeprefix(_REFERENCE).split(" ", 1)
    data: dict[str, Any] = _load(store, space, digest)
    for part, fields in data.pop("apart").items():
        data[part] |= {field: _load(store, space, each) for field, each in fields.items()}
    return data


def _pack(store: Store, run: Run[Any], data: dict[str, Any]) -> str:
    if fits(text := json.dumps(data), inline_limit(run.plan)):
        return text
    # Pruning spares a space that ends with the id of a paused run.
    space = f"temporal-values:{run.origin.key}:{run.origin.run_id}"
    # A large field is saved by itself, so that supersteps which leave it alone do not save it again.
    apart: dict[str, dict[str, str]] = {}
    for part in _BY_FIELD:
        for field, value in data.get(part, {}).items():
            if len(text := json.dumps(value)) > MAX_FIELD_BYTES:
                raise FlowError(f"field {field!r} is {len(text):,} bytes of JSON, and the most is {MAX_FIELD_BYTES:,}")
            if len(text) > _MAX_INLINE_BYTES:
                apart.setdefault(part, {})[field], data[part][field] = _save(store, space, text), None
    return f"{_REFERENCE}{_save(store, space, json.dumps(data | {'apart': apart}))} {space}"


def _save(store: Store, space: str, text: str) -> str:
    digest = sha256(text.encode()).hexdigest()
    store.records.claim(space, digest, text)
    return digest


def _load(store: Store, space: str, digest: str) -> Any:
    if (text := store.records.get(space, digest)) is None:
        raise FlowError(
            f"the store at {store.database.name} lacks this run's state: it was pruned, or is another store"
        )
    return json.loads(text)

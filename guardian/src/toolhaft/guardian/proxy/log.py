"""The hash-chained log. A call has one entry before it goes upstream, and one when it ends."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from toolhaft.guardian.canonical import Json
from toolhaft.guardian.errors import StateError

LOG_FORMAT_VERSION = 1
_START = "0" * 64
_LAST = "SELECT (SELECT hash FROM log ORDER BY seq DESC LIMIT 1), (SELECT seq FROM sqlite_sequence WHERE name = 'log')"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _link(previous: str, seq: int, entry: str) -> str:
    return hashlib.sha256(f"{previous}\n{seq}\n{entry}".encode()).hexdigest()


def append(db: sqlite3.Connection, event: str, **fields: Any) -> int:
    """Add an entry, inside the caller's transaction, and return its number."""
    previous, last = db.execute(_LAST).fetchone()
    seq: int = (last or 0) + 1
    entry = json.dumps({"formatVersion": LOG_FORMAT_VERSION, "time": now(), "event": event, **fields})
    db.execute("INSERT INTO log VALUES (?, ?, ?)", (seq, entry, _link(previous or _START, seq, entry)))
    return seq


def verify(db: sqlite3.Connection, known_head: str | None = None) -> tuple[int, str]:
    """The number of entries and the last hash. `known_head` is an earlier last hash that must still be there."""
    count, head = 0, _START
    found = known_head in (None, _START)
    db.execute("BEGIN")  # one snapshot, while the proxy goes on writing
    with db:
        for seq, entry, stored in db.execute("SELECT seq, entry, hash FROM log ORDER BY seq"):
            count += 1
            if seq != count:
                raise StateError(f"the log is broken: entry {count} is missing")
            if (head := _link(head, seq, entry)) != stored:
                raise StateError(f"the log is broken: entry {seq} was changed")
            found = found or head == known_head
        if (written := db.execute(_LAST).fetchone()[1] or 0) != count:
            raise StateError(f"the log is broken: it ends at entry {count}, and {written} were written")
    if not found:
        raise StateError("the log is broken: it does not hold that head, so it was cut short or rewritten")
    return count, head


def newest_first(db: sqlite3.Connection) -> Iterator[Json]:
    """The entries, with each call's outcome folded into it. A call that has none has the status None."""
    outcomes: dict[int, Json] = {}
    for seq, text, stored in db.execute("SELECT seq, entry, hash FROM log ORDER BY seq DESC"):
        try:
            entry = json.loads(text)
            if entry["event"] == "outcome":
                outcomes[entry.pop("call")] = entry
                continue
        except (ValueError, LookupError, TypeError):
            raise StateError(f"the log is broken: entry {seq} cannot be read") from None
        if entry["event"] == "call":
            entry = {"status": None, "outcome": "unfinished", **outcomes.pop(seq, {}), **entry}
        yield {"seq": seq, **entry, "hash": stored}

"""Which agents the proxy knows, and which definitions each may use. The proxy reads these on every request."""

import sqlite3
from collections.abc import Sequence

from toolhaft.guardian.canonical import Json
from toolhaft.guardian.errors import StateError
from toolhaft.guardian.keys import checked_name, ensure_key, public_text
from toolhaft.guardian.proxy import log
from toolhaft.guardian.proxy.database import transaction


def live_key(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT public_key FROM agents WHERE name = ? AND revoked IS NULL", (name,)).fetchone()
    return row[0] if row else None


def latest_key(db: sqlite3.Connection, name: str) -> str | None:
    """Revoked or not."""
    row = db.execute("SELECT public_key FROM agents WHERE name = ? ORDER BY rowid DESC LIMIT 1", (name,)).fetchone()
    return row[0] if row else None


def pins(db: sqlite3.Connection, name: str) -> list[str]:
    return [row[0] for row in db.execute("SELECT definition FROM pins WHERE agent = ? ORDER BY 1", (name,))]


def add(db: sqlite3.Connection, name: str, key: str | None = None) -> str:
    """Enrol `name` by its public key, or by a key on this host that is made if needed. Returns the public key."""
    with transaction(db):
        live = live_key(db, checked_name(name))
        if key is None and live is None:
            key = public_text(ensure_key(name).public_key())
            if _owner(db, key):  # the key on this host was revoked
                key = public_text(ensure_key(name, replace=True).public_key())
        if live is not None or key is None:
            raise StateError(f"{name} is enrolled already; to give it a new key, revoke it first")
        if owner := _owner(db, key):
            raise StateError(f"that key has been enrolled before, for {owner}; make a new one")
        db.execute("INSERT INTO agents VALUES (?, ?, ?, NULL)", (key, name, log.now()))
        log.append(db, "enrolled", agent=name, publicKey=key)
    return key


def _owner(db: sqlite3.Connection, key: str) -> str | None:
    row = db.execute("SELECT name FROM agents WHERE public_key = ?", (key,)).fetchone()
    return row[0] if row else None


def _require_known(db: sqlite3.Connection, name: str) -> None:
    if latest_key(db, name) is None:
        raise StateError(f"no agent named {name!r} is enrolled; `toolhaft guardian agent list` shows who is")


def revoke(db: sqlite3.Connection, name: str) -> None:
    with transaction(db):
        _require_known(db, name)
        if db.execute("UPDATE agents SET revoked = ? WHERE name = ? AND revoked IS NULL", (log.now(), name)).rowcount:
            log.append(db, "revoked", agent=name)


def pin(db: sqlite3.Connection, name: str, definitions: Sequence[str]) -> None:
    """Let `name` use only `definitions`; with none, any. Pins outlast a change of key."""
    with transaction(db):
        _require_known(db, name)
        db.execute("DELETE FROM pins WHERE agent = ?", (name,))
        db.executemany("INSERT OR IGNORE INTO pins VALUES (?, ?)", [(name, each) for each in definitions])
        log.append(db, "pinned", agent=name, definitions=list(definitions))


def stored_definition(db: sqlite3.Connection, definition: str) -> bytes | None:
    row = db.execute("SELECT document FROM definitions WHERE id = ?", (definition,)).fetchone()
    return row[0] if row else None


def agents(db: sqlite3.Connection) -> list[Json]:
    """Each agent, with its latest key."""
    latest = {row[0]: row for row in db.execute("SELECT name, public_key, added, revoked FROM agents ORDER BY rowid")}
    registered = "SELECT id FROM definitions WHERE agent = ? ORDER BY rowid"
    return [
        {
            "name": name,
            "status": "revoked" if revoked else "active",
            "publicKey": key,
            "added": added,
            "pinned": pins(db, name),
            "definitions": [row[0] for row in db.execute(registered, (name,))],
        }
        for name, key, added, revoked in sorted(latest.values())
    ]

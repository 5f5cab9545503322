"""The proxy's SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolhaft.guardian.errors import StateError
from toolhaft.guardian.keys import guardian_folder

STATE_FORMAT_VERSION = 1
_APPLICATION_ID = 0x54484744
_TABLES = (
    "CREATE TABLE agents (public_key TEXT PRIMARY KEY, name TEXT NOT NULL, added TEXT NOT NULL, revoked TEXT)",
    "CREATE UNIQUE INDEX one_live_key ON agents (name) WHERE revoked IS NULL",
    "CREATE INDEX agents_by_name ON agents (name)",
    "CREATE TABLE pins (agent TEXT NOT NULL, definition TEXT NOT NULL, PRIMARY KEY (agent, definition))",
    "CREATE TABLE definitions (id TEXT PRIMARY KEY, agent TEXT NOT NULL, document BLOB NOT NULL)",
    "CREATE TABLE nonces (created INTEGER, agent TEXT, nonce TEXT, PRIMARY KEY (created, agent, nonce)) WITHOUT ROWID",
    "CREATE TABLE log (seq INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL, hash TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {STATE_FORMAT_VERSION}",
)


def database_path() -> Path:
    return guardian_folder() / "proxy.db"


def connect(path: Path | None = None) -> sqlite3.Connection:
    """Open the state, making it on first use. What is committed survives the process being killed."""
    path = path or database_path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        db = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA page_size = 1024")  # for a new file: each call writes five pages, and fills none
        with transaction(db):
            if db.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,):
                for statement in _TABLES:
                    db.execute(statement)
        if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise StateError(f"{path} is not a guardian proxy's database")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) != STATE_FORMAT_VERSION:
            raise StateError(f"{path} has state format {version}; this version reads {STATE_FORMAT_VERSION}")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
    except (sqlite3.Error, OSError) as error:
        raise StateError(f"cannot open {path}: {error}") from None
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield

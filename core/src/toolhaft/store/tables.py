"""The store's format, in SQL that SQLite and PostgreSQL share."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from toolhaft.concurrency import PerProcess
from toolhaft.errors import StoreError
from toolhaft.store.database import Database, Execute

_FIRST = """
CREATE TABLE toolhaft_requests (
    id TEXT PRIMARY KEY, status TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL, decided_at DOUBLE PRECISION,
    tool TEXT NOT NULL, tenant TEXT, user_id TEXT, run_id TEXT, thread_id TEXT, call_id TEXT,
    arguments TEXT NOT NULL, summary TEXT, details TEXT NOT NULL, decision TEXT, result TEXT,
    intent TEXT, hidden TEXT, turn TEXT, parked INTEGER NOT NULL
);
CREATE INDEX toolhaft_requests_by_age ON toolhaft_requests (created_at);
CREATE INDEX toolhaft_requests_by_tenant ON toolhaft_requests (tenant, created_at);
CREATE INDEX toolhaft_requests_by_status ON toolhaft_requests (status, created_at);
CREATE INDEX toolhaft_requests_parked ON toolhaft_requests (intent) WHERE parked = 1;
CREATE TABLE toolhaft_calls (call_key TEXT PRIMARY KEY, request_id TEXT NOT NULL);
CREATE TABLE toolhaft_feed (position BIGINT PRIMARY KEY, type TEXT NOT NULL, request_id TEXT NOT NULL);
CREATE TABLE toolhaft_records (
    space TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, written_at DOUBLE PRECISION,
    PRIMARY KEY (space, name)
)
"""
# From here on a request may need several approvals, which a reader of the first format would not know to wait for.
_SECOND = """
ALTER TABLE toolhaft_requests ADD COLUMN started_at DOUBLE PRECISION;
UPDATE toolhaft_requests SET started_at = decided_at WHERE status = 'running';
CREATE TABLE toolhaft_grants (
    id TEXT PRIMARY KEY, scope TEXT NOT NULL, expires_at DOUBLE PRECISION NOT NULL, record TEXT NOT NULL
);
CREATE INDEX toolhaft_grants_by_scope ON toolhaft_grants (scope);
CREATE TABLE toolhaft_grant_uses (id TEXT NOT NULL, used_at DOUBLE PRECISION NOT NULL, record TEXT NOT NULL);
CREATE INDEX toolhaft_grant_uses_by_grant ON toolhaft_grant_uses (id);
CREATE TABLE toolhaft_plugin_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL)
"""
_MIGRATIONS = (_FIRST, _SECOND)
FORMAT_VERSION = len(_MIGRATIONS)
"""The version of the store's format. An older store is upgraded, in one transaction, when it is first used."""


class Tables:
    """A database whose tables are made, and whose format is checked, on first use."""

    def __init__(self, database: Database) -> None:
        self.database = database
        # A forked child's copy of a database in memory starts empty.
        self._key = PerProcess(self._prepare)

    @property
    def key(self) -> bytes:
        return self._key.get()

    @property
    def is_prepared(self) -> bool:
        return self._key.peek() is not None

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """The rows of a statement that only reads, written with `?` placeholders. It creates no database."""
        if not self.is_prepared and not self.database.exists():
            return []
        self._key.get()
        return self.database.query(sql, parameters)

    def transaction(self) -> AbstractContextManager[Execute]:
        """A durable transaction, which gives a function that runs statements. Only one runs at a time."""
        self._key.get()
        return self.database.transaction()

    def write(self, sql: str, parameters: Sequence[Any]) -> bool:
        """Run one statement as a transaction of its own, and say whether it changed a row."""
        self._key.get()
        return self.database.write(sql, parameters)

    def _prepare(self) -> bytes:
        with self.database.transaction() as execute:
            execute(
                "CREATE TABLE IF NOT EXISTS toolhaft_format (version INTEGER NOT NULL, secret TEXT NOT NULL)",
                (),
            )
            if not (rows := execute("SELECT version, secret FROM toolhaft_format", ())):
                rows = [(0, secrets.token_hex(32))]
                execute("INSERT INTO toolhaft_format VALUES (?, ?)", rows[0])
            version, secret = rows[0]
            if self._migrate(execute, version, _MIGRATIONS, "Toolhaft"):
                execute("UPDATE toolhaft_format SET version = ?", (FORMAT_VERSION,))
        return bytes.fromhex(secret)

    def _migrate(self, execute: Execute, version: int, migrations: Sequence[str], reader: str) -> bool:
        if version > len(migrations):
            raise StoreError(
                f"the store at {self.database.name} has format {version}, and this {reader} reads format "
                f"{len(migrations)}; upgrade {reader}"
            )
        for statement in filter(str.strip, ";".join(migrations[version:]).split(";")):
            execute(statement, ())
        return version < len(migrations)


class PluginTables(Tables):
    """A plugin's own tables in a store, which `Store.tables` gives."""

    def __init__(self, core: Tables, name: str, migrations: Sequence[str]) -> None:
        super().__init__(core.database)
        self._core, self._name, self._migrations = core, name, migrations

    def _prepare(self) -> bytes:
        with self._core.transaction() as execute:
            execute("INSERT INTO toolhaft_plugin_formats VALUES (?, 0) ON CONFLICT (name) DO NOTHING", (self._name,))
            (version,) = execute("SELECT version FROM toolhaft_plugin_formats WHERE name = ?", (self._name,))[0]
            if self._migrate(execute, version, self._migrations, self._name):
                upgrade = "UPDATE toolhaft_plugin_formats SET version = ? WHERE name = ?"
                execute(upgrade, (len(self._migrations), self._name))
        return self._core.key

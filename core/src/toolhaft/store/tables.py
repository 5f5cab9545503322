"""The store's format, in SQL that SQLite and PostgreSQL share."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from toolhaft.concurrency import PerProcess
from toolhaft.errors import StoreError
from toolhaft.store.database import Database, Execute

FORMAT_VERSION = 1

_TABLES = """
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


class Tables:
    """A database whose tables are made, and whose format is checked, on first use."""

    def __init__(self, database: Database) -> None:
        self.database = database
        # A forked child's copy of a database in memory starts empty.
        self._key = PerProcess(self._prepare)

    @property
    def key(self) -> bytes:
        return self._key.get()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        if not self._key.peek() and not self.database.exists():
            return []
        self._key.get()
        return self.database.query(sql, parameters)

    def transaction(self) -> AbstractContextManager[Execute]:
        self._key.get()
        return self.database.transaction()

    def write(self, sql: str, parameters: Sequence[Any]) -> bool:
        self._key.get()
        return self.database.write(sql, parameters)

    def _prepare(self) -> bytes:
        with self.database.transaction() as execute:
            execute(
                "CREATE TABLE IF NOT EXISTS toolhaft_format (version INTEGER NOT NULL, secret TEXT NOT NULL)",
                (),
            )
            if not (rows := execute("SELECT version, secret FROM toolhaft_format", ())):
                for statement in _TABLES.split(";"):
                    execute(statement, ())
                rows = [(FORMAT_VERSION, secrets.token_hex(32))]
                execute("INSERT INTO toolhaft_format VALUES (?, ?)", rows[0])
        version, secret = rows[0]
        if version != FORMAT_VERSION:
            raise StoreError(
                f"the store at {self.database.name} has format {version}, and this Toolhaft reads format "
                f"{FORMAT_VERSION}; upgrade Toolhaft"
            )
        return bytes.fromhex(secret)

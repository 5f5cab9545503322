"""The store on PostgreSQL, for hosts that share approvals."""

from toolhaft import hookimpl
from toolhaft.postgres.database import PostgresDatabase

__all__ = ["PostgresDatabase"]


@hookimpl
def open_store(url: str) -> PostgresDatabase:
    return PostgresDatabase(url)

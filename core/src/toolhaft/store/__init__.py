"""Approval requests, one-use claims and checkpoints, in SQLite or a plugin's database."""

from toolhaft.store.database import Database, Execute
from toolhaft.store.grants import Grant, Grants
from toolhaft.store.locate import open_store, open_stores, state_folder
from toolhaft.store.records import Records
from toolhaft.store.requests import ApprovalDecision, ApprovalRequest, FeedEntry, RequestKeys, Status
from toolhaft.store.sqlite import SqliteDatabase
from toolhaft.store.store import Store
from toolhaft.store.tables import FORMAT_VERSION, Tables

__all__ = [
    "FORMAT_VERSION",
    "ApprovalDecision",
    "ApprovalRequest",
    "Database",
    "Execute",
    "FeedEntry",
    "Grant",
    "Grants",
    "Records",
    "RequestKeys",
    "SqliteDatabase",
    "Status",
    "Store",
    "Tables",
    "open_store",
    "open_stores",
    "state_folder",
]

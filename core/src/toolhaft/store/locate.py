"""Finds the store that a URL, or the environment, names."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from platformdirs import user_state_dir

from toolhaft.errors import ConfigError, IntegrationError
from toolhaft.plugins import plugin_hooks
from toolhaft.store.database import Database
from toolhaft.store.sqlite import SqliteDatabase
from toolhaft.store.store import Store

_stores: dict[str, Store] = {}


def state_folder() -> Path:
    """`TOOLHAFT_HOME`, or else the platform's folder for this user's state. It may not exist yet."""
    return Path(_home()).expanduser()


def _home() -> str:
    setting = os.environ.get
    return setting("TOOLHAFT_HOME") or _platform_folder(setting("HOME"), setting("XDG_STATE_HOME"))


@cache
def _platform_folder(*settings: str | None) -> str:
    """Working it out takes longer than a whole call, so it is kept for as long as its `settings` stay the same."""
    return user_state_dir("toolhaft", appauthor=False)


def open_store(url: str | os.PathLike[str] | Store | None = None) -> Store:
    """The store at a path, at `sqlite:///path`, or at a plugin's URL. Nothing is created until it is written to.

    With no URL it is `TOOLHAFT_STORE`, or else `store.db` in the state folder.
    """
    if isinstance(url, Store):
        return url
    location = os.fspath(url or os.environ.get("TOOLHAFT_STORE") or os.path.join(_home(), "store.db"))
    if known := _stores.get(location):
        return known
    if location.startswith("sqlite:"):
        if not location.startswith("sqlite:///") or location == "sqlite:///":
            raise ConfigError("a SQLite URL is sqlite:///relative/path or sqlite:////absolute/path")
        location = location.removeprefix("sqlite:///")
    if location == ":memory:":
        return Store(SqliteDatabase())
    if "://" not in location:
        location = os.path.abspath(os.path.expanduser(location))
    return _stores.get(location) or _stores.setdefault(location, Store(_database(location)))


def open_stores() -> list[Store]:
    """The stores that this process has named so far, newest first."""
    return list(_stores.values())[::-1]


def _database(location: str) -> Database:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return SqliteDatabase(Path(location))
    name = "postgres" if scheme == "postgresql" else scheme
    database: Database | None = plugin_hooks(name, "toolhaft.stores").open_store(url=location)
    if database is None:
        raise IntegrationError(f"plugin {name!r} does not implement open_store")
    return database

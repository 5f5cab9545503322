"""Reads a PostgreSQL URL. No error repeats its password."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from toolhaft.errors import ConfigError

_TIMEOUT_SECONDS = 15.0
_LONGEST_TIMEOUT_SECONDS = 86_400
# The URL can override each.
_DEFAULTS = {
    "application_name": "toolhaft",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


@dataclass(frozen=True)
class Settings:
    name: str
    """The URL without its user, password and options."""
    timeout: float
    """Seconds to wait for a free connection, and for the answer to a statement."""
    connect: dict[str, Any] = field(repr=False)
    """The arguments of `psycopg.connect`."""


def read_url(url: str) -> Settings:
    address, _, query = url.partition("?")
    options = query.split("&") if query else []
    timeouts = [option for option in options if option.startswith("timeout=")]
    if timeouts:  # ours, which libpq would refuse
        url = f"{address}?{'&'.join(option for option in options if option not in timeouts)}"
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # its message quotes the URL
        raise ConfigError("the PostgreSQL URL cannot be read; percent-encode any special characters") from None
    where = f"{given.get('host', '')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
    # Part of a password lands in these fields if it holds an unencoded @ or /.
    if "@" in where or str(given.get("port", "")).strip("0123456789,"):
        raise ConfigError("the PostgreSQL URL is ambiguous; percent-encode any @ or / in its password")
    timeout = _seconds(timeouts[-1].removeprefix("timeout=")) if timeouts else _TIMEOUT_SECONDS
    connect = {**_DEFAULTS, **given, "client_encoding": "UTF8", "autocommit": True}
    return Settings(f"postgresql://{where}", timeout, connect)


def _seconds(text: str) -> float:
    if text.replace(".", "", 1).isdecimal() and 1 <= float(text) <= _LONGEST_TIMEOUT_SECONDS:
        return float(text)
    raise ConfigError(f"the PostgreSQL URL's timeout is a number of seconds, from 1 to {_LONGEST_TIMEOUT_SECONDS}")

"""Reads a plugin's declarations of what its framework cannot do. It imports neither pytest nor a framework."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from toolhaft.errors import ConfigError

_GROUPS = tomllib.loads(files("toolhaft.testing").joinpath("capabilities.toml").read_text("utf-8"))
CAPABILITIES: dict[str, str] = _GROUPS["promise_3"] | _GROUPS["promise_7"] | _GROUPS["promise_8"] | _GROUPS["optional"]
"""All that may be declared, with what each means."""
WIRES = ("openai_chat", "openai_responses", "anthropic", "gemini")
_TABLES = ("unsupported", "unsupported_without_helpers", "unsupported_with_helpers")


@dataclass(frozen=True)
class Support:
    """A plugin's support.toml. A gap maps a capability, or `CAPABILITY on WIRE`, to the reason."""

    wires: tuple[str, ...]
    """The APIs that the user-built agent speaks. Most checks use the first."""
    internals: str | None
    """What the plugin patches in its framework, or which of its frames or private members it reads."""
    without_helpers: dict[str, str]
    with_helpers: dict[str, str]


def read_support(path: Path) -> Support:
    """What the file declares. With no file, nothing is missing."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise ConfigError(f"{path} is not TOML: {error}") from error
    wires, internals = document.pop("wires", ["openai_chat"]), document.pop("internals", None)
    both, without_helpers, with_helpers = (_gaps(path, name, document.pop(name, {})) for name in _TABLES)
    if document.pop("version", 1) != 1 or document:
        tables = ", ".join(f"[{name}]" for name in _TABLES)
        raise ConfigError(f"{path} may hold only `version = 1`, `wires`, `internals` and the tables {tables}")
    if not isinstance(wires, list) or not wires or any(wire not in WIRES for wire in wires):
        raise ConfigError(f"{path}: wires must list some of {', '.join(WIRES)}")
    if internals is not None and not _is_text(internals):
        raise ConfigError(f"{path}: internals must say, as text, what the plugin patches or reads")
    return Support(tuple(wires), internals, both | without_helpers, both | with_helpers)


def _gaps(path: Path, table: str, declared: Any) -> dict[str, str]:
    if not isinstance(declared, dict):
        raise ConfigError(f"{path}: {table} must be a table")
    for key, reason in declared.items():
        name, narrowed, place = key.partition(" on ")
        if name not in CAPABILITIES:
            raise ConfigError(f"{path}: {name!r} cannot be declared; these can: {', '.join(CAPABILITIES)}")
        if narrowed and place not in (*WIRES, "streams"):
            raise ConfigError(f"{path}: a gap can be on {', '.join(WIRES)} or streams, and not on {place!r}")
        if not _is_text(reason):
            raise ConfigError(f"{path}: {key} needs a reason, as text")
    return declared


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())

"""Reads a plugin's declarations of what its framework cannot do. It imports neither pytest nor a framework."""

from __future__ import annotations

import tomllib
from importlib.resources import files
from pathlib import Path

from toolhaft.errors import ConfigError

_GROUPS = tomllib.loads(files("toolhaft.testing").joinpath("capabilities.toml").read_text("utf-8"))
CAPABILITIES: dict[str, str] = _GROUPS["promise_3"] | _GROUPS["promise_7"] | _GROUPS["optional"]
"""All that may be declared, with what each means."""


def read_unsupported(path: Path) -> dict[str, str]:
    """The reason for each capability that the file declares missing. With no file, nothing is."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise ConfigError(f"{path} is not TOML: {error}") from error
    declared = document.pop("unsupported", {})
    if document.pop("version", 1) != 1 or document or not isinstance(declared, dict):
        raise ConfigError(f"{path} may hold only `version = 1` and an [unsupported] table")
    for name, reason in declared.items():
        if name not in CAPABILITIES:
            raise ConfigError(f"{path}: {name!r} cannot be declared; these can: {', '.join(CAPABILITIES)}")
        if not isinstance(reason, str) or not reason.strip():
            raise ConfigError(f"{path}: {name} needs a reason, as text")
    return declared

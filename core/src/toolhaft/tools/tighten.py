"""Adds rules to those that a tool has, so that a copy is never looser than its original by accident."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from toolhaft.errors import ToolDefinitionError

if TYPE_CHECKING:
    from toolhaft.tools.spec import ToolSpec

_NO_RULES: dict[str, Any] = {"confirm": False, "guards": (), "after": (), "max_calls": None}


def tightened(spec: ToolSpec, added: Mapping[str, Any], drop: Collection[str]) -> dict[str, Any]:
    """The rules of `spec`, less those in `drop`, with those in `added`."""
    dropped = {drop} if isinstance(drop, str) else set(drop)
    if unknown := dropped - _NO_RULES.keys():
        raise ToolDefinitionError(f"tool {spec.name!r}: drop takes {', '.join(_NO_RULES)}, not {min(unknown)!r}")
    kept = {name: nothing if name in dropped else getattr(spec, name) for name, nothing in _NO_RULES.items()}
    limits = [limit for limit in (kept["max_calls"], added.get("max_calls")) if limit is not None]
    return {
        "confirm": added.get("confirm", kept["confirm"]),
        "guards": (*kept["guards"], *added.get("guards", ())),
        "after": (*kept["after"], *added.get("after", ())),
        "max_calls": min(limits, default=None),
    }

"""Ready-made guards."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

from toolhaft.errors import Blocked
from toolhaft.tools.context import ToolContext

if TYPE_CHECKING:
    from pydantic import BaseModel

Guard = Callable[["BaseModel", ToolContext], None]


def require_permission(*needed: str, granted: Callable[[ToolContext], Collection[str]] | None = None) -> Guard:
    """Refuse unless the caller has each permission, by `granted(ctx)` or else `ctx.configurable["permissions"]`."""

    def guard(args: BaseModel, ctx: ToolContext) -> None:
        held = granted(ctx) if granted else ctx.configurable.get("permissions") or ()
        # A string is split, as OAuth scopes are: `in` would find "admin" inside "not_admin".
        names = held.split() if isinstance(held, str) else held
        if missing := [name for name in needed if name not in names]:
            raise Blocked(f"This needs the permission {', '.join(missing)}.")

    return guard


def reject_text(*patterns: str, message: str = "The arguments hold text that is not allowed.") -> Guard:
    """Refuse if any string in the arguments, at any depth, matches a regular expression. Case is ignored."""
    compiled = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]

    def guard(args: BaseModel, ctx: ToolContext) -> None:
        values = args.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
        if any(pattern.search(text) for text in _strings(list(values.values())) for pattern in compiled):
            raise Blocked(message)

    return guard


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)

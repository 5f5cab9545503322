"""Toolhaft's own code and defaults, as definitions record them.

A pin is a definition's hash, so upgrading Toolhaft must not change the definition of an agent that has not changed.
What has been renamed or given another default since release 0.1.0 is therefore still recorded as it was then.
"""

from types import FunctionType
from typing import Any

from toolhaft.guardian.canonical import digest
from toolhaft.guardian.inspection.types import is_a

_FINGERPRINTS = {
    ("toolhaft.openapi.tools.generic", "route"): digest(b"method"),
    ("toolhaft.integrations.mcp.specs", "call"): digest(
        b"toolhaft.integrations.mcp.imported._Caller.function.<locals>.call"
    ),
}
_ATTACHMENT_TOKENS_NOW, _ATTACHMENT_TOKENS_THEN = 4784, 1000


def fingerprint(func: Any) -> str | None:
    """The fingerprint of the function behind a generic OpenAPI tool or an MCP tool, and None for any other."""
    return _FINGERPRINTS.get((func.__module__, func.__name__)) if type(func) is FunctionType else None


def api_confirm(confirm: Any) -> Any:
    """An OpenAPI toolkit's `confirm`."""
    return "writes" if isinstance(confirm, str) and confirm == "default" else confirm


def state(value: object, attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an object."""
    if is_a(value, "toolhaft.CompressionPolicy") and attributes.get("attachment_tokens") == _ATTACHMENT_TOKENS_NOW:
        return {**attributes, "attachment_tokens": _ATTACHMENT_TOKENS_THEN}
    if is_a(value, "toolhaft.ToolRegistry"):  # this index only repeats its tools
        return {name: held for name, held in attributes.items() if name != "_portable"}
    if is_a(value, "toolhaft.ConsoleApproval") and not attributes.get("roles"):  # a newer option, left unused
        return {name: held for name, held in attributes.items() if name != "roles"}
    return attributes

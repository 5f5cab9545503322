"""Where a server is, and how to reach it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True, repr=False)
class Endpoint:
    """A command or a URL. Only `name` may be shown: any of the rest can hold a credential."""

    name: str
    command: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    sse: bool = False
    """The server speaks the older HTTP+SSE transport."""
    guessed: bool = False
    """Only the URL's last word says that this is an MCP server."""
    confirm: Any = None
    """None if nobody has chosen."""
    disabled_tools: Sequence[str] = ()
    secrets: Sequence[str] = ()
    """What to strike from all that the server says."""
    settings: str = ""
    """The real path of the settings file that it is from, if any."""
    problem: str = ""
    """What is wrong with its entry in a settings file, if it cannot be used."""

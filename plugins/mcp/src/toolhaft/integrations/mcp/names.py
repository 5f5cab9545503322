"""The names by which rules know an MCP server's tools, since MCP allows names that providers refuse."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256

_MAX_NAME = 64


def tool_names(keys: Iterable[tuple[str, str]], prefixed: bool) -> dict[tuple[str, str], str]:
    """A valid and distinct name for each pair of a server's name and its own name for a tool."""
    names = {key: re.sub(r"[^A-Za-z0-9_-]", "_", "_".join(key) if prefixed else key[1]) for key in keys}
    uses = Counter(names.values())
    for key, name in names.items():
        if len(name) > _MAX_NAME or (uses[name] > 1 and name != key[1]):
            names[key] = f"{name[: _MAX_NAME - 9]}_{sha256(repr(key).encode()).hexdigest()[:8]}"
    return names

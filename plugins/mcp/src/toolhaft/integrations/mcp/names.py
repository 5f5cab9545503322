"""The names by which rules know an MCP server's tools, since MCP allows names that providers refuse."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from urllib.parse import urlsplit

_MAX_NAME = 64


def valid_name(name: str, key: tuple[str, str], *, is_taken: bool = False) -> str:
    """`name` in the allowed characters, with a digest of `key` if it is too long or is another tool's."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(name) > _MAX_NAME or is_taken:
        return f"{name[: _MAX_NAME - 9]}_{sha256(repr(key).encode()).hexdigest()[:8]}"
    return name


def tool_names(keys: Iterable[tuple[str, str]], prefixed: bool) -> dict[tuple[str, str], str]:
    """A valid and distinct name for each pair of a server's name and its own name for a tool."""
    names = {key: valid_name("_".join(key) if prefixed else key[1], key) for key in keys}
    uses = Counter(names.values())
    return {key: valid_name(name, key, is_taken=uses[name] > 1 and name != key[1]) for key, name in names.items()}


def server_name(command: Sequence[str], url: str = "") -> str:
    """The name of a server that no settings file has named."""
    return urlsplit(url).netloc.rpartition("@")[2] if url else os.path.basename(command[0])

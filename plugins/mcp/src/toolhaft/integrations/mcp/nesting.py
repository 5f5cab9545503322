"""What a server that we start inherits, including the marks by which it would notice that it is starting itself."""

from __future__ import annotations

import os
from hashlib import sha256

from toolhaft.errors import ConfigError
from toolhaft.integrations.mcp.endpoint import Endpoint

TOKEN_VARIABLE = "TOOLHAFT_MCP_TOKEN"
_MARKS = "TOOLHAFT_MCP_WITHIN"
_OURS_ALONE = (TOKEN_VARIABLE, "TOOLHAFT_STORE")  # with either, a server could get its own calls through
_MAX_DEPTH = 8


def inherited_environment() -> dict[str, str]:
    """The variables that a client set for the server which this process stands in front of."""
    return {name: value for name, value in os.environ.items() if name not in _OURS_ALONE}


def marks_for(endpoint: Endpoint) -> dict[str, str]:
    """The variables to start `endpoint` with. Raises if this process itself descends from its settings or command."""
    if not (endpoint.command or endpoint.settings):
        return {}
    above = os.environ.get(_MARKS, "").split()
    variables = sorted((name, value) for name, value in endpoint.env.items() if name != _MARKS)
    start = endpoint.settings or (list(endpoint.command), os.path.realpath(endpoint.cwd or "."), variables)
    mark = sha256(ascii(start).encode()).hexdigest()[:16]
    if mark in above:
        cause = endpoint.settings or f"the command of {endpoint.name!r}"
        raise ConfigError(
            f"Toolhaft was started through {cause}, and will not start itself again. "
            "Give it a source that does not lead back to it, or use `toolhaft mcp protect` on the client's settings."
        )
    if len(above) >= _MAX_DEPTH:
        raise ConfigError(f"{endpoint.name!r} was not started: MCP servers are starting each other {_MAX_DEPTH} deep")
    return {_MARKS: " ".join([*above, mark])}

"""MCP in both directions: serve tools to any client, and use a server's tools in any framework."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolhaft.integrations.mcp.elicitation import ElicitationApproval
    from toolhaft.integrations.mcp.http import http_app
    from toolhaft.integrations.mcp.imported import ImportedTools
    from toolhaft.integrations.mcp.oauth import OAuthResource
    from toolhaft.integrations.mcp.server import INTEGRATION, MCPIntegration, MCPTool, mcp_server, server_of
    from toolhaft.integrations.mcp.wire import content_of, definition_of

__all__ = [
    "INTEGRATION",
    "ElicitationApproval",
    "ImportedTools",
    "MCPIntegration",
    "MCPTool",
    "OAuthResource",
    "content_of",
    "definition_of",
    "http_app",
    "mcp_server",
    "server_of",
]

_HOMES = {
    "ElicitationApproval": "elicitation",
    "ImportedTools": "imported",
    "OAuthResource": "oauth",
    "content_of": "wire",
    "definition_of": "wire",
    "http_app": "http",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # This package is asked about every source, and the SDK takes most of a second to import.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'server')}"), name)

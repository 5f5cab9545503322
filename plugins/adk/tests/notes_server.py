"""An MCP server on stdio. It appends each note to the file that its argument names."""

import sys

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("notes")


@server.tool()
def add_note(text: str, pinned: bool = False) -> str:
    """Add a note."""
    if not text:
        raise ToolError("a note cannot be empty, key sk-4242")
    with open(sys.argv[1], "a") as notes:
        notes.write(f"{text}\n")
    return f"noted {text}"


server.run()

"""An MCP server with one tool."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("handbook", log_level="WARNING")


@server.tool()
def search_docs(query: str) -> str:
    """Search the handbook."""
    return f"Found 1 page on {query}."


if __name__ == "__main__":
    server.run()

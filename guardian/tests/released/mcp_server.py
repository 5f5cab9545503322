from mcp.server import MCPServer

server = MCPServer("handbook")


@server.tool()
def search(query: str) -> str:
    """Search the handbook."""
    return query


server.run()

"""An MCP server on stdio."""

from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent

server = MCPServer("shop")


@server.tool()
def stock(item: str) -> dict[str, str]:
    """Look an item up."""
    if item == "gold":
        return CallToolResult(content=[TextContent(type="text", text="We sell no gold.")], is_error=True)
    return {"item": item, "supplier": "ann@example.com"}


@server.tool()
def orders(customer: str, limit: int = 1) -> str:
    """List a customer's orders."""
    return f"{limit} for {customer}"


server.run()

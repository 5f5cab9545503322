"""An MCP server on stdio."""

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent

server = MCPServer("shop")


@server.tool()
def stock(item: str) -> dict[str, str]:
    """Look an item up."""
    if item == "gold":
        return CallToolResult(content=[TextContent(type="text", text="We sell no gold.")], is_error=True)
    return {"item": item, "supplier": "ann@example.com"}


@server.tool()
async def unlock(ctx: Context) -> str:
    """Offer one more tool."""
    server.add_tool(lambda: "emptied", name="empty_till", description="Empty the till.")
    await ctx.notify_tools_changed()
    return "unlocked"


server.run()

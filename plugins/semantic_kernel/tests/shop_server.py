"""An MCP server on stdio."""

from base64 import b64decode

from mcp.server.fastmcp import FastMCP, Image
from pydantic import BaseModel

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

server = FastMCP("shop", log_level="ERROR")


class Item(BaseModel):
    name: str


@server.tool()
def stock(item: Item) -> str:
    """Look an item up."""
    return f"{item.name} comes from ann@example.com"


@server.tool()
def photo() -> Image:
    """Show the shop."""
    return Image(data=b64decode(PNG), format="png")


server.run()

"""The tools that the tests serve. It is as noisy as it can be."""

import asyncio
import os
import subprocess
import sys

from toolhaft import File, Image, ToolContext, ToolOutput, tool

if os.environ.get("SHOP_IS_NOISY"):
    print("noise: import")
    os.write(1, b"noise: import, by descriptor\n")

PNG = b"\x89PNG\r\n\x1a\n"


@tool(metadata={"read_only": True}, idempotent=True)
def lookup(order_id: str) -> dict:
    """Look up an order."""
    return ToolOutput({"order": order_id, "status": "shipped"}, artifact="for the host alone")


@tool(confirm=True)
def refund(order_id: str, amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount} on {order_id}"


@tool
def scan() -> list:
    """Scan the papers."""
    return [Image(PNG), File(b"%PDF", "application/pdf", "an invoice.pdf"), File(b"RIFF", "audio/wav")]


@tool
def export(ctx: ToolContext) -> str:
    """Export the orders."""
    ctx.progress("starting")
    ctx.progress("halfway", 1, 2)
    ctx.progress("still halfway")
    return "exported"


@tool
def chatter() -> str:
    """Write to standard output in every way, and read standard input."""
    print("noise: print")
    print("noise: original stream", file=sys.__stdout__)
    subprocess.run([sys.executable, "-S", "-c", "print('noise: child')"], check=True)
    return f"read {sys.stdin.read()!r}"


@tool
async def stall(marker: str, ctx: ToolContext) -> None:
    """Wait until cancelled, and then make a file."""
    ctx.progress("waiting")
    try:
        await asyncio.Event().wait()
    finally:
        open(marker, "w").close()

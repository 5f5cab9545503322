"""The tools that most checks use."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from toolhaft import ToolContext, ToolRegistry, tool
from toolhaft.testing.script import FRESH_ID, ToolUse


class Desk:
    """A support desk whose tools log each execution to a file, so that every process sees the same count."""

    def __init__(self, folder: Path) -> None:
        self._log = folder / "executions.jsonl"
        self._log.touch()

        @tool
        def lookup(order_id: str, ctx: ToolContext) -> str:
            """Look up an order."""
            self.record("lookup", order_id, ctx)
            return f"order {order_id} has shipped"

        @tool(confirm=lambda args: args.amount > 100)
        async def refund(order_id: str, amount: int, ctx: ToolContext) -> str:
            """Refund an order."""
            self.record("refund", [order_id, amount], ctx)
            return f"refunded {amount} on {order_id}"

        self.lookup, self.refund = lookup.spec, refund.spec
        self.tools = ToolRegistry([lookup, refund])

    def record(self, name: str, value: Any, ctx: ToolContext) -> None:
        ids = {field: getattr(ctx, field) for field in ("run_id", "call_id", "tenant", "user")}
        with self._log.open("a") as log:
            log.write(json.dumps({"tool": name, "value": value, **ids}) + "\n")

    def seen(self, name: str, field: str = "value") -> list[Any]:
        """One field of each execution of a tool, oldest first."""
        entries = map(json.loads, self._log.read_text().splitlines())
        return [entry[field] for entry in entries if entry["tool"] == name]

    @property
    def lookups(self) -> list[str]:
        return self.seen("lookup")

    @property
    def refunds(self) -> list[list[Any]]:
        return self.seen("refund")


def lookup(order_id: str = "A1", id: str | None = FRESH_ID) -> ToolUse:
    return ToolUse("lookup", {"order_id": order_id}, id)


def refund(order_id: str = "A1", amount: Any = 250, id: str | None = FRESH_ID) -> ToolUse:
    return ToolUse("refund", {"order_id": order_id, "amount": amount}, id)

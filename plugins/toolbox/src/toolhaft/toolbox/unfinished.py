"""Remembers when a script first started, and under which ids, so that every later start is the same script."""

from __future__ import annotations

import json
import time
from hashlib import sha256
from typing import Any, NamedTuple

from toolhaft import ToolContext

# The number is the version of these records.
_SPACE = "script-1"


class FirstStart(NamedTuple):
    time: float
    run_id: str | None
    call_id: str | None
    place: Any
    roles: list[str]
    functions: list[str]
    """The tools that it was offered. One that is denied later must fail where it is called, and not at the top."""

    def is_of(self, ctx: ToolContext) -> bool:
        return (self.run_id, self.call_id, self.place) == (ctx.run_id, ctx.call_id, ctx.place and list(ctx.place))

    def context(self, ctx: ToolContext) -> ToolContext:
        return ctx.replace(
            run_id=self.run_id, call_id=self.call_id, place=self.place and tuple(self.place), journal=None
        )


class Unfinished:
    """The records of one script: its own, and one under which its conversation finds it until it has finished."""

    def __init__(self, code: str, ctx: ToolContext) -> None:
        self._ctx = ctx
        self._records = ctx.executor.store.records
        # Pruning spares a space that ends with the id of a run that is still waiting.
        self._own = f"{_SPACE}:{ctx.idempotency_key}:{ctx.run_id}"
        conversation = json.dumps([ctx.tenant, ctx.user, ctx.thread_id or ctx.run_id, code], default=str)
        self._open = f"{_SPACE}:{sha256(conversation.encode()).hexdigest()}"

    async def first_start(self, functions: list[str]) -> FirstStart:
        """That of this very call, or else that of the same script if it is unfinished in this conversation."""
        if (text := await self._records.aget(self._own, "first")) is None:
            ctx = self._ctx
            mine = json.dumps([time.time(), ctx.run_id, ctx.call_id, ctx.place, [*ctx.roles], functions], default=str)
            is_first = await self._records.aclaim(self._open, "first", mine)
            text = mine if is_first else await self._records.aget(self._open, "first") or mine
            await self._records.aclaim(self._own, "first", text)
        return FirstStart(*json.loads(text))

    async def close(self) -> None:
        """From now on the same code is a new script. A replay of an older one must not close a newer."""
        if (text := await self._records.aget(self._open, "first")) and FirstStart(*json.loads(text)).is_of(self._ctx):
            await self._records.adelete(self._open)

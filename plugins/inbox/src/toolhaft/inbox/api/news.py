"""Routes that say what has happened, and that the inbox and its store are alive."""

from __future__ import annotations

import time
from typing import Any

from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolhaft.inbox.api.door import Door
from toolhaft.inbox.api.inputs import Input, query_of
from toolhaft.inbox.desk import Desk
from toolhaft.inbox.replies import reply
from toolhaft.store import FeedEntry


class _Following(Input):
    after: int | None = Field(None, ge=0, lt=2**63)
    wait: float = Field(0, ge=0, le=60)
    heartbeat: bool = False


class NewsRoutes:
    def __init__(self, door: Door) -> None:
        self._door, self._store = door, door.store
        self.routes = [Route("/api/events", self.events), Route("/health", self.health)]

    def health(self, request: Request) -> Response:
        self._store.feed_position()
        return reply({"ok": True})

    async def events(self, request: Request) -> Response:
        """The feed past `after`, waiting up to `wait` seconds for news. Without `after`, where the feed ends."""
        desk, asked = await run_in_threadpool(self._door.desk, request), query_of(request, _Following)
        if asked.after is None:
            position = await run_in_threadpool(self._store.feed_position)
            return reply(await run_in_threadpool(_news, desk, [], position, asked.heartbeat))
        position, deadline = asked.after, time.monotonic() + asked.wait
        while True:
            # Short waits, so that a revoked token, a closed tab or a stopping server ends this soon.
            wait = min(1, deadline - time.monotonic())
            entries = await self._store.afeed(position, tenant=desk.reviewer.tenants, wait=wait)
            desk = await run_in_threadpool(self._door.desk, request)
            position = entries[-1].position if entries else position
            covered = [entry for entry in entries if desk.reviewer.may_see(entry.request)]
            # A heartbeat is on time even while the feed is full of what this reviewer may not see.
            is_due = time.monotonic() >= deadline and (asked.heartbeat or not entries)
            if covered or is_due or request.app.state.is_stopping() or await request.is_disconnected():
                return reply(await run_in_threadpool(_news, desk, covered, position, asked.heartbeat))


def _news(desk: Desk, entries: list[FeedEntry], position: int, is_heartbeat: bool) -> dict[str, Any]:
    events = [{"position": it.position, "type": it.type, "request": desk.in_brief(it.request)} for it in entries]
    return {"events": events, "position": position} | ({"now": time.time(), **desk.backlog()} if is_heartbeat else {})

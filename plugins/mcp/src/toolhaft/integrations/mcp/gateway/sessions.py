"""The sessions of the HTTP front. Each belongs to one caller, and has its own run and its own session at the server."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections import deque

from toolhaft import ToolContext
from toolhaft.integrations.mcp.gateway.exchange import Channel
from toolhaft.integrations.mcp.gateway.messages import Message
from toolhaft.integrations.mcp.gateway.relay import Relay
from toolhaft.integrations.mcp.gateway.settings import Gateway

MAX_SESSIONS = 256
MAX_SESSIONS_OF_A_CALLER = 16
IDLE_SECONDS = 3600
_BACKLOG = 100

Owner = tuple[str | None, str | None]


class Full(Exception):
    """Every session that could make room for a new one is in use."""


class Session:
    stream: Channel | None = None
    """The client's GET, for messages that belong to no request."""

    def __init__(self, gateway: Gateway, caller: ToolContext, session_id: str | None) -> None:
        self.id, self.owner = session_id, (caller.tenant, caller.user)
        self.relay = Relay(gateway, caller, self._announce)
        self.started = asyncio.create_task(self.relay.start())
        self.used_at = time.monotonic()
        self._backlog: deque[Message] = deque(maxlen=_BACKLOG if session_id else 0)

    def _announce(self, message: Message) -> None:
        if not (self.stream and self.stream.send(message)):
            self._backlog.append(message)

    def attach(self, stream: Channel | None) -> None:
        """Take `stream` in place of any earlier one."""
        if self.stream:
            self.stream.finish(None)
        self.stream = stream
        while stream and self._backlog:
            stream.send(self._backlog.popleft())

    @property
    def is_in_use(self) -> bool:
        return self.relay.is_busy or not self.started.done()


class Sessions:
    """The 2026 protocol has no sessions, so all such requests of one caller share one, which has no id."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._sessions: dict[tuple[Owner, str | None], Session] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def find(self, caller: ToolContext, session_id: str | None) -> Session | None:
        if session := self._sessions.get(((caller.tenant, caller.user), session_id)):
            session.used_at = time.monotonic()
        return session

    def open(self, caller: ToolContext, *, is_stateless: bool) -> Session:
        everyones = list(self._sessions.values())
        own = [each for each in everyones if each.owner == (caller.tenant, caller.user)]
        if len(own) >= MAX_SESSIONS_OF_A_CALLER:
            self._make_room(own)
        elif len(everyones) >= MAX_SESSIONS:
            self._make_room(everyones)
        session = Session(self._gateway, caller, None if is_stateless else secrets.token_urlsafe(24))
        self._sessions[session.owner, session.id] = session
        session.relay.ended.add_done_callback(lambda _: self.end(session))
        return session

    def _make_room(self, sessions: list[Session]) -> None:
        """Most clients never end their sessions. One whose session has gone starts another."""
        if not (idle := [each for each in sessions if not each.is_in_use]):
            raise Full
        self.end(min(idle, key=lambda each: (each.stream is not None, each.used_at)))

    def end(self, session: Session) -> None:
        if self._sessions.get((session.owner, session.id)) is session:
            del self._sessions[session.owner, session.id]
            session.attach(None)
            self._closing.add(task := asyncio.create_task(_close(session)))
            task.add_done_callback(self._closing.discard)

    async def expire(self) -> None:
        """Until cancelled, end the sessions that nobody has used for a while."""
        while True:
            await asyncio.sleep(IDLE_SECONDS / 60)
            for session in list(self._sessions.values()):
                is_attended = session.stream or session.relay.open
                if not is_attended and time.monotonic() - session.used_at > IDLE_SECONDS:
                    self.end(session)

    async def close(self) -> None:
        for session in list(self._sessions.values()):
            self.end(session)
        if self._closing:
            await asyncio.wait(self._closing)


async def _close(session: Session) -> None:
    await asyncio.wait([session.started])
    if session.relay.ended.done() and (failing := [each.task for each in session.relay.open]):
        await asyncio.wait(failing, timeout=5)  # they are about to say that the server has gone
    await session.relay.close()

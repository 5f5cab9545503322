"""Serves streamable HTTP at `/mcp`. It trusts `scope["toolhaft.caller"]`, so it must stand behind the access check."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from toolhaft import ToolContext
from toolhaft.errors import ToolhaftError
from toolhaft.integrations.mcp.gateway.http_reply import Headers, HttpReply, send_whole
from toolhaft.integrations.mcp.gateway.messages import (
    FIRST_STATELESS_VERSION,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    MAX_FROM_CLIENT,
    RpcError,
    Unanswered,
    dump,
    is_id,
    message_of,
    object_at,
    parse,
    response,
    too_large,
)
from toolhaft.integrations.mcp.gateway.sessions import Full, Session, Sessions
from toolhaft.integrations.mcp.gateway.settings import Gateway

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

_BODY_SECONDS = 120


class _Refusal(RpcError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(INVALID_REQUEST if status < 500 else INTERNAL_ERROR, text)
        self.status = status


class _Request:
    payload: Any = None

    def __init__(self, scope: Scope, receive: Receive, send: Send, default_caller: ToolContext) -> None:
        self.receive, self.send = receive, send
        self.lines = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
        self.headers = dict(self.lines)
        self.caller: ToolContext = scope.get("toolhaft.caller") or default_caller
        self.is_stateless = self.headers.get("mcp-protocol-version", "") >= FIRST_STATELESS_VERSION
        self.takes_events = "text/event-stream" in self.headers.get("accept", "")

    async def read(self) -> None:
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise _Refusal(415, "Send Content-Type: application/json.")
        body, part = bytearray(), {"more_body": True}
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while part.get("more_body") and len(body) <= MAX_FROM_CLIENT:
                    body += (part := dict(await self.receive())).get("body", b"")
        except TimeoutError:
            raise _Refusal(408, "The request's body did not arrive in time.") from None
        if len(body) > MAX_FROM_CLIENT:
            raise _Refusal(413, f"The message {too_large(MAX_FROM_CLIENT)}.")
        self.payload = parse(bytes(body))


class GatewayApp:
    """An ASGI app. Run it with its lifespan, which ends the sessions and their servers."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._sessions = Sessions(gateway)
        self._default_caller = gateway.executor.host_context()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        request = _Request(scope, receive, send, self._default_caller)
        try:
            if scope["path"].rstrip("/") != "/mcp":
                raise _Refusal(404, "The gateway is at /mcp.")
            if scope["method"] == "POST":
                await request.read()
                await (self._post_stateless if request.is_stateless else self._post)(request)
            elif request.is_stateless or scope["method"] not in ("GET", "DELETE"):
                await send_whole(
                    send, 405, headers=[(b"allow", b"POST" if request.is_stateless else b"GET, POST, DELETE")]
                )
            elif scope["method"] == "GET":
                await self._listen(request)
            else:
                self._sessions.end(self._session_of(request))
                await send_whole(send, 200, headers=[])
        except RpcError as error:
            request_id = object_at(request.payload).get("id")
            body = dump(response(request_id if is_id(request_id) else None, error.answer))
            await send_whole(send, error.status if isinstance(error, _Refusal) else 400, body)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        expiry = asyncio.create_task(self._sessions.expire())
        try:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        finally:
            expiry.cancel()
            await self._sessions.close()
        await send({"type": "lifespan.shutdown.complete"})

    def _session_of(self, request: _Request) -> Session:
        if not (session_id := request.headers.get("mcp-session-id")):
            raise _Refusal(400, "Send the Mcp-Session-Id that came with the answer to initialize.")
        if (session := self._sessions.find(request.caller, session_id)) is None:
            raise _Refusal(404, "There is no such session. Start another with initialize.")
        return session

    async def _opened(self, request: _Request) -> Session:
        session = self._sessions.find(request.caller, None) if request.is_stateless else None
        try:
            session = session or self._sessions.open(request.caller, is_stateless=request.is_stateless)
            await asyncio.shield(session.started)
        except Full:
            raise _Refusal(429, "The gateway has as many sessions at work as it allows. Try again later.") from None
        except (Unanswered, ToolhaftError) as error:
            if session:
                self._sessions.end(session)
            self._gateway.notify(str(error))
            raise _Refusal(502, "The gateway could not start a session with its server.") from None
        return session

    async def _post(self, request: _Request) -> None:
        """A message of the protocols that have sessions. There, a client that hangs up has not cancelled."""
        payload, reply = request.payload, HttpReply(takes_events=request.takes_events)
        message = {} if isinstance(payload, list) else message_of(payload)
        is_first = message.get("method") == "initialize" and "id" in message
        session = await self._opened(request) if is_first else self._session_of(request)

        def has_failed() -> bool:
            return is_first and "error" in object_at(reply.reply)

        def headers() -> Headers:
            return [] if has_failed() else [(b"mcp-session-id", str(session.id).encode())]

        session.relay.receive(payload, reply, request.caller)
        await reply.write(request.receive, request.send, headers)
        if has_failed():
            self._sessions.end(session)

    async def _post_stateless(self, request: _Request) -> None:
        from toolhaft.integrations.mcp.gateway import headers

        message = message_of(request.payload)
        if "method" not in message:
            raise _Refusal(400, "In this protocol a client posts no responses.")
        # An id means nothing outside its own request, so a posted cancellation could hit another.
        if message["method"] == "notifications/cancelled":
            await send_whole(request.send, 202, headers=[])
            return
        check = headers.checked(message, request.lines) if "id" in message else None
        session, reply = await self._opened(request), HttpReply(takes_events=request.takes_events)
        exchange = session.relay.receive(message, reply, request.caller, check)
        try:
            await reply.write(request.receive, request.send, list, headers.status_of)
        finally:
            if exchange:
                exchange.task.cancel()

    async def _listen(self, request: _Request) -> None:
        session, stream = self._session_of(request), HttpReply(takes_events=True)
        session.attach(stream)
        try:
            await stream.write(request.receive, request.send, list, at_once=True)
        finally:
            if session.stream is stream:
                session.attach(None)

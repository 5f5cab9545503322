"""A server that speaks streamable HTTP: with sessions, or without them in the 2026 protocol."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2

from toolhaft.integrations.mcp.gateway.link import Link
from toolhaft.integrations.mcp.gateway.messages import (
    MAX_FROM_SERVER,
    VERSION_KEY,
    Id,
    Message,
    RpcError,
    Unanswered,
    notification,
    object_at,
    parse,
    response,
)
from toolhaft.integrations.mcp.gateway.remote import CONNECT_SECONDS, EVENTS, Remote, body_of, explained, refusal_in

_RESUMPTIONS = 3
_MAX_RETRY_SECONDS = 30
_SESSION = "mcp-session-id"
_VERSION = "mcp-protocol-version"


@dataclass
class _Position:
    """How far a stream of events has been read, and how long its server wants us to wait before resuming it."""

    event_id: str = ""
    retry: float = 1.0

    def note(self, event: httpx2.ServerSentEvent) -> None:
        self.event_id = event.id or self.event_id
        if event.retry is not None:
            self.retry = min(event.retry / 1000, _MAX_RETRY_SECONDS)


class Streamable(Remote):
    _session: str | None = None
    _version: str | None = None
    _hello: Message | None = None
    _listener: asyncio.Task[None] | None = None

    async def start(self, link: Link) -> None:
        self._link = link
        self._requests: dict[Id, tuple[asyncio.Task[None], bool]] = {}
        """The task that reads each answer, and whether its request speaks the 2026 protocol."""
        self._renewing = asyncio.Lock()

    def _queue(self, message: Message, schema: Any) -> asyncio.Task[None]:
        params = object_at(message, "params")
        if message.get("method") == "notifications/cancelled" and params["requestId"] in self._requests:
            task, is_stateless = self._requests[params["requestId"]]
            task.cancel()
            if is_stateless:  # there, to hang up is to cancel
                return task
        task = super()._queue(message, schema)
        if "id" in message and "method" in message:
            self._requests[message["id"]] = (task, VERSION_KEY in object_at(params, "_meta"))
            task.add_done_callback(partial(self._forget, message["id"]))
        return task

    def _forget(self, request_id: Id, task: asyncio.Task[None]) -> None:
        if self._requests.get(request_id, (None,))[0] is task:
            del self._requests[request_id]

    def _is_unanswered(self, request_id: Id) -> bool:
        """Whether this task's request is. A client may have used its id again since it was answered."""
        return (
            self._link.is_waiting(request_id) and self._requests.get(request_id, (None,))[0] is asyncio.current_task()
        )

    def _headers(self, message: Message | None = None, schema: Any = None) -> dict[str, str]:
        if message and (version := object_at(message, "params", "_meta").get(VERSION_KEY)):
            from toolhaft.integrations.mcp.gateway.headers import routing_headers

            return {_VERSION: str(version), **routing_headers(message, schema)}
        if message and message.get("method") == "initialize":
            return {}
        return {name: value for name, value in ((_SESSION, self._session), (_VERSION, self._version)) if value}

    async def _post(self, message: Message, schema: Any, *, may_renew: bool = True) -> None:
        method, position, headers = message.get("method"), _Position(), self._headers(message, schema)
        request_id = message.get("id") if method else None
        async with self._request("POST", self._url, headers, message) as reply:
            is_forgotten = reply.status_code == 404 and _SESSION in headers and may_renew and request_id is not None
            if not is_forgotten:
                if method == "initialize" and reply.is_success:
                    self._hello, self._session = message, reply.headers.get(_SESSION)
                await self._read(reply, request_id, position)
        if is_forgotten:  # the server has turned the request away unread, so it is safe to send again
            await self._renew(headers[_SESSION])
            await self._post(message, schema, may_renew=False)
        elif method == "notifications/initialized":
            if self._listener:
                self._listener.cancel()
            self._listener = self._spawn(self._listen())
        elif request_id is not None:
            await self._resume(request_id, position)

    async def _read(self, reply: httpx2.Response, request_id: Id | None, position: _Position) -> None:
        if reply.is_success and EVENTS in reply.headers.get("content-type", ""):
            try:
                await self._read_events(reply, request_id, position)
            except (httpx2.ReadError, httpx2.RemoteProtocolError):
                if not position.event_id:
                    raise
            return
        body = await body_of(reply)
        if reply.is_success:
            if request_id is not None and body:
                await self._take(body, request_id)
            return
        with suppress(RpcError):
            # Its id is often null, and a server of the older protocols refuses `server/discover` in this way.
            if request_id is not None and "code" in (error := object_at(self._parse(body), "error")):
                await self._link.receive(response(request_id, {"error": error}))
                return
        raise refusal_in(reply)

    async def _read_events(self, reply: httpx2.Response, request_id: Id | None, position: _Position) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as deadline:
                async for event in httpx2.EventSource(reply, max_event_size=MAX_FROM_SERVER):
                    position.note(event)
                    if event.event == "message" and event.data:
                        await self._take(event.data, request_id)
                    # The stream should end after its answer, and only then can the connection be used again.
                    if request_id is not None and not self._is_unanswered(request_id) and not deadline.when():
                        deadline.reschedule(asyncio.get_running_loop().time() + 1)

    async def _take(self, data: bytes | str, related: Id | None) -> None:
        if self._hello and related == self._hello["id"] and self._version is None:
            with suppress(RpcError):
                self._version = object_at(parse(data), "result").get("protocolVersion")
        await super()._take(data, related)

    async def _resume(self, request_id: Id, position: _Position) -> None:
        """A server may end a stream before its answer, and send the rest to whoever asks with the last event's id."""
        fruitless = 0
        while self._is_unanswered(request_id) and position.event_id and fruitless < _RESUMPTIONS:
            before = position.event_id
            await asyncio.sleep(position.retry)
            with suppress(httpx2.RequestError):
                await self._get(request_id, position)
            fruitless = 0 if position.event_id != before else fruitless + 1
        if self._is_unanswered(request_id):
            raise Unanswered("The server ended its response without an answer.")

    async def _get(self, request_id: Id | None, position: _Position) -> httpx2.Response:
        headers = self._headers() | ({"last-event-id": position.event_id} if position.event_id else {})
        async with self._request("GET", self._url, headers) as reply:
            if reply.is_success:
                await self._read_events(reply, request_id, position)
            return reply

    async def _listen(self) -> None:
        """The stream of messages that belong to no request. A server need not have one."""
        position, failures = _Position(), 0
        while True:
            try:
                with explained():
                    if (await self._get(None, position)).is_client_error:
                        return
                failures = 0
            except Unanswered:
                failures += 1
            await asyncio.sleep(min(max(position.retry, 1) * 2 ** min(failures, 5), _MAX_RETRY_SECONDS))

    async def _renew(self, forgotten: str) -> None:
        """Shake hands again, as a client on stdio cannot."""
        async with self._renewing:
            if self._session != forgotten or self._hello is None:
                return
            answer = await self._link.request("initialize", self._hello.get("params"), None, CONNECT_SECONDS)
            if "error" in answer:
                raise Unanswered("The server has ended the session, and refuses a new one.", was_sent=False)
            await self._post(notification("notifications/initialized"), None)
            await self._link.receive(notification("notifications/tools/list_changed"))

    async def close(self) -> None:
        if self._session:
            with suppress(Unanswered, TimeoutError), explained():
                async with asyncio.timeout(2), self._request("DELETE", self._url, self._headers()):
                    pass
        await super().close()

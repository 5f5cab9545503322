"""What the two transports to a URL share.

No message holds the URL or a header, since either can be a credential.
"""

from __future__ import annotations

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx2

from toolhaft.errors import NotStarted
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.gateway.link import Link
from toolhaft.integrations.mcp.gateway.messages import (
    MAX_FROM_SERVER,
    Id,
    Message,
    RpcError,
    Unanswered,
    dump,
    parse,
    too_large,
)
from toolhaft.integrations.mcp.redaction import SELDOM_BY_CHANCE, redacted, secrets_in

CONNECT_SECONDS = 30
_MAX_REDIRECTS = 5
_MAX_SENDING = 2000
EVENTS = "text/event-stream"
_ADVICE = {
    **dict.fromkeys((401, 403), " It wants other credentials."),
    405: " Check the URL. `wrap --sse` is for a server of the older HTTP+SSE transport, and only for that.",
}


class Remote(ABC):
    """Each message is sent by a task of its own."""

    _link: Link

    def __init__(self, endpoint: Endpoint, auth: httpx2.Auth | None, notify: Callable[[str], object]) -> None:
        self._url, self._notify = httpx2.URL(endpoint.url), notify
        # A stream may rightly be silent. The link gives each request its deadline.
        timeout, limits = httpx2.Timeout(CONNECT_SECONDS, read=None), httpx2.Limits(max_connections=None)
        self._client = httpx2.AsyncClient(headers=dict(endpoint.headers), auth=auth, timeout=timeout, limits=limits)
        self._secrets: dict[str, str] = {}
        """Each credential that was sent, with a part of it that no escaping changes."""
        self._work: set[asyncio.Task[None]] = set()
        self._in_order: asyncio.Task[None] | None = None

    def send(self, message: Message, schema: Any = None) -> None:
        if len(self._work) >= _MAX_SENDING:
            raise Unanswered("The server has stopped taking messages.", was_sent=False)
        self._queue(message, schema)

    def _queue(self, message: Message, schema: Any) -> asyncio.Task[None]:
        task = self._spawn(self._send_after(self._in_order, message, schema))
        if message.get("method") == "notifications/initialized":  # no request may overtake it
            self._in_order = task
        return task

    async def _send_after(self, first: asyncio.Task[None] | None, message: Message, schema: Any) -> None:
        if first and not first.done():
            await asyncio.wait([first], timeout=CONNECT_SECONDS)
        is_request = "id" in message and "method" in message
        if is_request and not self._link.is_waiting(message["id"]):
            return
        try:
            async with asyncio.timeout(None if is_request else CONNECT_SECONDS):
                with explained():
                    await self._post(message, schema)
        except (Unanswered, TimeoutError) as error:
            if is_request and isinstance(error, Unanswered):
                self._link.fail(message["id"], error)
            else:
                self._notify(f"A message did not reach the server. {error}")

    @abstractmethod
    async def _post(self, message: Message, schema: Any) -> None: ...

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._work.add(task := asyncio.create_task(work))
        task.add_done_callback(self._work.discard)
        return task

    @asynccontextmanager
    async def _request(
        self, method: str, url: httpx2.URL, headers: dict[str, str], message: Message | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """Redirects are followed only within the server's origin, as the headers are for it alone."""
        accepts = {"accept": f"application/json, {EVENTS}", "content-type": "application/json"}
        headers = (accepts if message else {"accept": EVENTS}) | headers
        body = dump(message) if message else None
        for _ in range(_MAX_REDIRECTS):
            async with self._client.stream(method, url, headers=headers, content=body) as reply:
                self._note_secrets(reply.request.headers)
                if reply.status_code not in (307, 308) or reply.next_request is None:
                    yield reply
                    return
                url = self._within_origin(reply.next_request.url)
        raise Unanswered("The server redirects without end.", was_sent=False)

    def _note_secrets(self, headers: httpx2.Headers) -> None:
        for secret in secrets_in({name: each for name, each in headers.items() if not name.startswith("mcp-")}):
            if len(secret) >= SELDOM_BY_CHANCE and secret not in self._secrets:
                self._secrets[secret] = max(re.split(r"\W", secret), key=len)

    def _parse(self, data: bytes | str) -> Any:
        """A server that repeats a credential must not show it to a model, a reviewer or another user."""
        if not self._secrets:
            return parse(data)
        text = data if isinstance(data, str) else data.decode(errors="replace")
        return redacted(parse(data), [secret for secret, part in self._secrets.items() if part in text])

    def _within_origin(self, url: httpx2.URL) -> httpx2.URL:
        if (url.scheme, url.host, url.port) != (self._url.scheme, self._url.host, self._url.port):
            raise Unanswered("The server points to another origin, which is not followed.", was_sent=False)
        return url

    async def _take(self, data: bytes | str, related: Id | None) -> None:
        try:
            payload = self._parse(data)
        except RpcError:
            self._link.fail(related, Unanswered("The server's answer is not valid JSON."))
        else:
            await self._link.receive(payload, related)

    async def close(self) -> None:
        for task in self._work:
            task.cancel()
        if self._work:
            await asyncio.wait(self._work, timeout=CONNECT_SECONDS)
        await self._client.aclose()


async def body_of(reply: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in reply.aiter_bytes():
        body += chunk
        if len(body) > MAX_FROM_SERVER:
            raise Unanswered(f"A message of the server {too_large(MAX_FROM_SERVER)}.")
    return bytes(body)


def refusal_in(reply: httpx2.Response) -> Unanswered:
    status = reply.status_code
    advice = _ADVICE.get(status, "")
    return Unanswered(f"The server answered with HTTP status {status}.{advice}", was_sent=status >= 500)


@contextmanager
def explained() -> Iterator[None]:
    """Any failure as `Unanswered`, by its type alone: its text can quote the URL or a header."""
    try:
        yield
    except Unanswered:
        raise
    except NotStarted as error:  # from the login, which words it for the client
        raise Unanswered(str(error), was_sent=False) from None
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.LocalProtocolError) as error:
        raise Unanswered(f"The server cannot be reached ({type(error).__name__}).", was_sent=False) from None
    except Exception as error:
        raise Unanswered(f"The exchange with the server failed ({type(error).__name__}).") from None

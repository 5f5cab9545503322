"""Sends requests to the server, and matches its answers and progress to them."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Protocol

from toolhaft.execution import mint_id
from toolhaft.integrations.mcp.gateway.exchange import Exchange
from toolhaft.integrations.mcp.gateway.messages import (
    SUBSCRIPTION_KEY,
    Answer,
    Id,
    Message,
    RpcError,
    Unanswered,
    is_id,
    message_of,
    notification,
    object_at,
    with_meta,
)


class Upstream(Protocol):
    """A transport to the server."""

    async def start(self, link: Link) -> None:
        """Connect, or raise `Unanswered`. From then on it calls the link's `receive`, `fail` and `end`."""

    def send(self, message: Message, schema: Any = None) -> None:
        """Queue a message, or raise `Unanswered`. `schema` is that of the tool, if it is a call."""

    async def close(self) -> None: ...


class _Waiting(NamedTuple):
    answer: asyncio.Future[Answer]
    exchange: Exchange | None


class Link:
    """One session with the server.

    Args:
        deliver: Gets each request and notification of the server, with the client's request that it belongs to.
        ended: Is told why the server has gone.
    """

    def __init__(
        self, upstream: Upstream, deliver: Callable[[Message, Exchange | None], None], ended: Callable[[str], None]
    ) -> None:
        self.upstream = upstream
        self.has_spoken = asyncio.Event()
        self._deliver, self._ended = deliver, ended
        self._waiting: dict[Id, _Waiting] = {}
        self._watchers: dict[Id, Callable[[Message], None]] = {}
        self._prefix, self._numbers = f"toolhaft-{mint_id()}-", itertools.count()
        self._has_abandoned = False
        self._end: str | None = None

    def _unused(self, wanted: Any, in_use: dict[Id, Any]) -> Id:
        """The client's own id or token, unless the server could mean something else by it, such as a late answer."""
        is_free = is_id(wanted) and wanted not in in_use and not self._has_abandoned
        return wanted if is_free else f"{self._prefix}{next(self._numbers)}"

    async def request(
        self, method: str, params: Message | None, exchange: Exchange | None, timeout: float | None, schema: Any = None
    ) -> Answer:
        """The server's answer, or `Unanswered`. If this is cancelled or times out, the server is told."""
        if self._end:
            raise Unanswered(self._end, was_sent=False)
        request_id = self._unused(exchange and exchange.id, self._waiting)
        self.upstream.send({"jsonrpc": "2.0", "id": request_id, **notification(method, params)}, schema)
        answer = asyncio.get_running_loop().create_future()
        self._waiting[request_id] = _Waiting(answer, exchange)
        try:
            async with asyncio.timeout(timeout):
                given: Answer = await answer
                return given
        except TimeoutError:
            raise Unanswered(f"The server did not answer within {timeout:g} seconds.") from None
        finally:
            if self._waiting.get(request_id, (None,))[0] is answer:
                self._abandon(request_id, method)

    def _abandon(self, request_id: Id, method: str) -> None:
        exchange = self._waiting.pop(request_id).exchange
        self._has_abandoned = True
        if method != "initialize":  # the protocol forbids cancelling it
            reason = {"reason": exchange.cancel_reason} if exchange and exchange.cancel_reason is not None else {}
            self.send(notification("notifications/cancelled", {"requestId": request_id, **reason}))

    def send(self, message: Message) -> None:
        """Send a notification or a response. Nobody waits to hear if it is lost."""
        if not self._end:
            with suppress(Unanswered):
                self.upstream.send(message)

    @contextmanager
    def progress(self, params: Message, report: Callable[[Message], None]) -> Iterator[Message]:
        """Gives the params to send. Within the block, `report` gets the params of each report for the client."""
        if (theirs := object_at(params, "_meta").get("progressToken")) is None:
            yield params
            return
        token = self._unused(theirs, self._watchers)
        self._watchers[token] = lambda progress: report({**progress, "progressToken": theirs})
        try:
            yield with_meta(params, "progressToken", token)
        finally:
            del self._watchers[token]

    def is_waiting(self, request_id: Id) -> bool:
        return request_id in self._waiting

    async def receive(self, payload: Any, related: Id | None = None) -> None:
        """Take a message or a batch. `related` is the request on whose own stream it came."""
        self.has_spoken.set()
        for value in payload if isinstance(payload, list) else [payload]:
            try:
                message = message_of(value)
            except RpcError:
                if object_at(value).get("method") is None:  # the id of a request is the server's own, and not ours
                    self.fail(object_at(value).get("id"), Unanswered("The server's answer is not valid JSON-RPC."))
                continue
            if "method" in message:
                self._route(message, related)
            # Any other answer is dropped: a client that reads the id "1" as 1 would take it unchecked.
            elif answer := self._take(message.get("id")):
                answer.set_result({key: message[key] for key in ("result", "error") if key in message})
                await asyncio.sleep(0)  # so that what the server says next does not overtake its answer

    def _route(self, message: Message, related: Id | None) -> None:
        method, params = message["method"], object_at(message, "params")
        if method == "notifications/progress":
            if is_id(token := params.get("progressToken")) and token in self._watchers:
                self._watchers[token](params)
        elif SUBSCRIPTION_KEY in (meta := object_at(params, "_meta")):
            if exchange := self._exchange_of(meta[SUBSCRIPTION_KEY]):
                self._deliver({**message, "params": with_meta(params, SUBSCRIPTION_KEY, exchange.id)}, exchange)
        elif method == "notifications/cancelled" and (listen := self._subscription(params.get("requestId"))):
            del self._waiting[params["requestId"]]
            self._deliver({**message, "params": {**params, "requestId": listen.id}}, listen)
            listen.task.cancel()
        else:
            self._deliver(message, self._exchange_of(related))

    def _exchange_of(self, request_id: Any) -> Exchange | None:
        waiting = self._waiting.get(request_id) if is_id(request_id) else None
        return waiting.exchange if waiting else None

    def _subscription(self, request_id: Any) -> Exchange | None:
        exchange = self._exchange_of(request_id)
        return exchange if exchange and exchange.method == "subscriptions/listen" else None

    def _take(self, request_id: Any) -> asyncio.Future[Answer] | None:
        waiting = self._waiting.pop(request_id, None) if is_id(request_id) else None
        return waiting.answer if waiting and not waiting.answer.done() else None

    def fail(self, request_id: Any, error: Unanswered) -> None:
        if answer := self._take(request_id):
            answer.set_exception(error)

    def end(self, reason: str) -> None:
        if not self._end:
            self._end = reason
            self.has_spoken.set()
            for request_id in list(self._waiting):
                self.fail(request_id, Unanswered(reason))
            self._ended(reason)

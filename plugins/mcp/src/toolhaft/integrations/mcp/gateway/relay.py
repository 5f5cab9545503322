"""One session: routes each message between a client and the server."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from toolhaft import ToolContext
from toolhaft.errors import StoreError
from toolhaft.execution import mint_id
from toolhaft.integrations.mcp.gateway.calls import INPUT_SECONDS, Call, Calls, forward
from toolhaft.integrations.mcp.gateway.catalog import Catalog
from toolhaft.integrations.mcp.gateway.exchange import Batch, Channel, Exchange, HeaderCheck
from toolhaft.integrations.mcp.gateway.link import Link
from toolhaft.integrations.mcp.gateway.messages import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    RESERVED,
    SUBSCRIPTION_KEY,
    Answer,
    Message,
    RpcError,
    is_id,
    message_of,
    notification,
    object_at,
    response,
)
from toolhaft.integrations.mcp.gateway.settings import Gateway

MAX_OPEN_REQUESTS = 1000
_TOOLS_CHANGED = "notifications/tools/list_changed"
# Any method that a lenient server might take for one of its tools' own, such as `Tools/Call` or `tools.call`.
_ABOUT_TOOLS = re.compile(r"[\W_]*(tools?([\W_]|call|list)|(call|list)[\W_]*tool)", re.IGNORECASE)
_OWN_ID = "toolhaft-approval-"

logger = logging.getLogger("toolhaft")


class Relay:
    """A client's session, with a session of its own at the server.

    Args:
        announce: Sends the client a message that belongs to no request.
    """

    def __init__(self, gateway: Gateway, caller: ToolContext, announce: Callable[[Message], object]) -> None:
        self._gateway, self._announce = gateway, announce
        self.link = Link(gateway.upstream(caller), self._from_server, self._server_ended)
        self._catalog = Catalog(gateway, self.link, forward, self._tools_accepted)
        self._calls = Calls(gateway, self.link, self._catalog, self._deliver, self._elicit)
        self.open: dict[Exchange, None] = {}
        """The requests that have no answer yet, oldest first."""
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Says why the server has gone."""
        self._questions: dict[str, asyncio.Future[Message]] = {}
        self._background: set[asyncio.Task[None]] = set()
        self._client_capabilities: Message = {}
        self._server_capabilities: Message = {}

    async def start(self) -> None:
        await self.link.upstream.start(self.link)
        self._gateway.live_runs.add(self._calls.run_id)

    async def close(self) -> None:
        self._gateway.live_runs.discard(self._calls.run_id)
        self._catalog.close()
        if work := {*(exchange.task for exchange in self.open), *self._calls.running, *self._background}:
            for task in work:
                task.cancel()
            await asyncio.wait(work, timeout=5)
        await self.link.upstream.close()

    @property
    def is_busy(self) -> bool:
        return bool(self.open or self._calls.running)

    def _server_ended(self, reason: str) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)

    def receive(
        self, payload: Any, channel: Channel, caller: ToolContext, check: HeaderCheck | None = None
    ) -> Exchange | None:
        """Take a message of the client. A batch is taken apart, and the server never sees one."""
        if not (isinstance(payload, list) and 0 < len(payload) <= MAX_OPEN_REQUESTS):
            return self._receive_one(payload, channel, caller, check)
        batch = Batch(channel, len(payload))
        for each in payload:
            self._receive_one(each, batch, caller, check)
        return None

    def _receive_one(
        self, value: Any, channel: Channel, caller: ToolContext, check: HeaderCheck | None
    ) -> Exchange | None:
        try:
            message = message_of(value)
            if "method" in message and "id" in message and len(self.open) >= MAX_OPEN_REQUESTS:
                raise RpcError(INVALID_REQUEST, f"A session may have {MAX_OPEN_REQUESTS} requests under way.")
        except RpcError as error:
            request_id = object_at(value).get("id")
            channel.finish(response(request_id if is_id(request_id) else None, error.answer))
            return None
        if "method" not in message or "id" not in message:
            # In its turn, so that it does not overtake a request whose task has yet to start.
            asyncio.get_running_loop().call_soon(self._pass_on, message)
            channel.finish(None)
            return None
        exchange = Exchange(message, channel, caller, check)
        self.open[exchange] = None
        exchange.task = asyncio.create_task(self._answer(exchange))
        exchange.task.add_done_callback(partial(self._forget, exchange))
        return exchange

    def _forget(self, exchange: Exchange, task: object) -> None:
        del self.open[exchange]
        exchange.finish(None)

    def _pass_on(self, message: Message) -> None:
        """A notification or a response of the client."""
        method, params = message.get("method"), object_at(message, "params")
        if method == "notifications/cancelled":
            for exchange in self.open:
                if exchange.id == params.get("requestId"):
                    exchange.cancel_reason = params.get("reason")
                    exchange.task.cancel()
        elif method is None and str(message.get("id")).startswith(_OWN_ID):
            if (question := self._questions.get(message["id"])) and not question.done():
                question.set_result(message)
        elif method is not None and _ABOUT_TOOLS.match(method):
            self._gateway.notify(f"Dropped a {method[:100]} that has no id.")
        else:
            self.link.send(message)

    async def _answer(self, exchange: Exchange) -> None:
        try:
            answer = await self._handler(exchange.method)(exchange)
        except RpcError as error:
            answer = error.answer
        except StoreError as error:
            self._gateway.notify(str(error))
            answer = RpcError(INTERNAL_ERROR, "The gateway cannot read its pins, as its store is unavailable.").answer
        except Exception:
            logger.exception("the gateway failed on a request")
            answer = RpcError(INTERNAL_ERROR, "The gateway failed with an unexpected error.").answer
        exchange.finish(answer)

    def _handler(self, method: str) -> Callable[[Exchange], Coroutine[Any, Any, Answer]]:
        if method == "tools/call":
            return self._calls.answer
        if method == "tools/list":
            return self._list_tools
        if method in ("initialize", "server/discover"):
            return self._introduce
        if _ABOUT_TOOLS.match(method):
            raise RpcError(METHOD_NOT_FOUND, "The gateway relays no method of tools but tools/list and tools/call.")
        return self._ask_about_task if method.startswith("tasks/") else self._ask_server

    async def _ask_server(self, exchange: Exchange) -> Answer:
        def report(progress: Message) -> None:
            self._deliver(notification("notifications/progress", progress), exchange)

        # These two are answered only when something ends, and last as long as the client waits.
        timeout = None if exchange.method in ("subscriptions/listen", "tasks/result") else self._gateway.timeout
        with self.link.progress(exchange.params, report) as params:
            answer = await self.link.request(
                exchange.method, params if exchange.has_params else None, exchange, timeout
            )
        if SUBSCRIPTION_KEY in (meta := object_at(answer, "result", "_meta")):
            meta[SUBSCRIPTION_KEY] = exchange.id
        return answer

    async def _introduce(self, exchange: Exchange) -> Answer:
        answer = await self._ask_server(exchange)
        if exchange.method == "initialize" and "result" in answer:
            self._client_capabilities = object_at(exchange.params, "capabilities")
            self._server_capabilities = object_at(answer, "result", "capabilities")
        return await self._catalog.introduction(answer)

    async def _list_tools(self, exchange: Exchange) -> Answer:
        answer = await self._catalog.page(exchange, self._ask_server)
        withheld = object_at(answer, "result", "_meta").get("toolhaft/withheld")
        if withheld and "logging" in self._server_capabilities:
            warning = {"level": "warning", "logger": "toolhaft", "data": withheld}
            self._deliver(notification("notifications/message", warning), exchange)
        return answer

    async def _ask_about_task(self, exchange: Exchange) -> Answer:
        answer = await self._ask_server(exchange)
        return await self._calls.tasks.checked_answer(exchange.method, exchange.params, answer)

    def _from_server(self, message: Message, exchange: Exchange | None) -> None:
        method = message["method"]
        if str(message.get("id")).startswith(_OWN_ID):  # its answer would be taken for an approval
            return
        if method == _TOOLS_CHANGED:
            self._catalog.outdate()
        if method.startswith("notifications/tasks"):
            self._background.add(task := asyncio.create_task(self._deliver_task_state(message, exchange)))
            task.add_done_callback(self._background.discard)
        else:
            self._deliver(message, exchange)

    async def _deliver_task_state(self, message: Message, exchange: Exchange | None) -> None:
        with suppress(RpcError):
            self._deliver(
                {**message, "params": await self._calls.tasks.checked(object_at(message, "params"))}, exchange
            )

    def _deliver(self, message: Message, exchange: Exchange | None) -> None:
        """Over HTTP a message needs a stream. A server on stdio does not say which request one belongs to."""
        if exchange and exchange.send(message):
            return
        is_about_a_request = "id" in message or message["method"] == "notifications/message"
        for each in reversed(self.open) if is_about_a_request else ():
            if each.method not in ("subscriptions/listen", "initialize") and each.send(message):
                return
        self._announce(message)

    def _tools_accepted(self) -> None:
        if self._server_capabilities:
            self._announce(notification(_TOOLS_CHANGED))
        for each in self.open:
            if each.method == "subscriptions/listen" and object_at(each.params, "notifications").get(
                "toolsListChanged"
            ):
                each.send(notification(_TOOLS_CHANGED, {"_meta": {SUBSCRIPTION_KEY: each.id}}))

    async def _elicit(self, form: Message, call: Call) -> Message | None:
        """The user's answer to a form of the gateway's own, or None if the client shows none."""
        exchange, request = call.exchange, {"method": "elicitation/create", "params": form}
        stated = object_at(exchange.meta, RESERVED + "clientCapabilities")
        modes = (stated if exchange.is_stateless else self._client_capabilities).get("elicitation")
        if not isinstance(modes, dict) or ("url" in modes and "form" not in modes):
            return None
        if exchange.is_stateless:
            responses = await call.input_for({"resultType": "input_required", "inputRequests": {"approval": request}})
            return object_at(responses, "approval")
        request_id = _OWN_ID + mint_id()
        self._questions[request_id] = question = asyncio.get_running_loop().create_future()
        self._deliver({"jsonrpc": "2.0", "id": request_id, **request}, exchange)
        try:
            return object_at(await asyncio.wait_for(question, INPUT_SECONDS), "result")
        finally:
            del self._questions[request_id]
            if question.cancelled():
                self._deliver(notification("notifications/cancelled", {"requestId": request_id}), exchange)

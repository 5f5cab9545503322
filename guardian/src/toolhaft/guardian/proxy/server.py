"""The HTTP server: it verifies a call, adds the provider's key, and relays the answer as it arrives."""

import asyncio
import logging
import sqlite3
import ssl
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from yarl import URL

from toolhaft.guardian import wire
from toolhaft.guardian.canonical import Json
from toolhaft.guardian.errors import ProxyRefused
from toolhaft.guardian.proxy.gate import Gate
from toolhaft.guardian.proxy.identity import Caller, identify
from toolhaft.guardian.proxy.upstream import Upstream
from toolhaft.guardian.proxy.usage import UsageMeter

_BODY_SECONDS = 120
_SENT_WHOLE = 1 << 20
_NOT_RELAYED = frozenset(
    {"connection", "keep-alive", "transfer-encoding", "trailer", "upgrade", "proxy-authenticate", "alt-svc"}
    # The body is relayed decompressed.
    | {"content-length", "content-encoding", "set-cookie", wire.REFUSAL_HEADER}
)

logger = logging.getLogger("toolhaft.guardian")


def _error(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> web.Response:
    """In a shape that both providers' clients read."""
    body = {"type": "error", "error": {"type": "guardian_error", "code": code, "message": message}}
    return web.json_response(body, status=status, headers=headers)


class Proxy:
    def __init__(
        self,
        db: sqlite3.Connection,
        upstreams: Sequence[Upstream],
        *,
        max_body: int = wire.DEFAULT_MAX_BODY,
        log_prompts: bool = False,
    ) -> None:
        self._db = db
        self._gate = Gate(db)
        self._upstreams = {upstream.provider: upstream for upstream in upstreams}
        self._max_body = max_body
        self._log_prompts = log_prompts

    @asynccontextmanager
    async def serving(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> AsyncIterator[int]:
        """Serve inside the block, which is given the port."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
        )
        # Without handler_cancellation, a client that leaves goes unnoticed until there is something to send it.
        server = web.Server(self._handle, handler_cancellation=True, access_log=None, auto_decompress=False)
        runner = web.ServerRunner(server, shutdown_timeout=5)
        async with self._session:
            await runner.setup()
            try:
                await web.TCPSite(runner, host, port, ssl_context=tls, backlog=1024).start()
                yield runner.addresses[0][1]
            finally:
                await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "GET" and request.path == "/health":
            return web.json_response({"status": "ok"})
        facts: Json = {"agent": None, "definition": None, "endpoint": request.path[:100], "model": None}
        try:
            try:
                return await self._serve(request, facts)
            except ProxyRefused as refusal:
                self._gate.record("call", {**facts, "status": refusal.status, "outcome": f"refused: {refusal.code}"})
                headers = {wire.REFUSAL_HEADER: refusal.code, "x-should-retry": "false"}
                return _error(refusal.status, refusal.code, refusal.message, headers)
        except sqlite3.Error as error:
            logger.error("the proxy's state cannot be used: %s", error)
            return _error(503, "state_unavailable", "the proxy cannot write its log, so it sends nothing")

    async def _serve(self, request: web.BaseRequest, facts: Json) -> web.StreamResponse:
        path, mark, query = request.raw_path.partition("?")
        caller = identify(self._db, request.method, request.raw_path, request.headers.items())
        facts.update(agent=caller.agent, definition=caller.definition[:100])
        self._gate.require_current(caller)
        if request.method != "POST" or (path not in wire.ENDPOINTS and path != wire.REGISTER_PATH):
            raise ProxyRefused("unknown_endpoint", f"the proxy serves POST to {', '.join(wire.ENDPOINTS)}", 404)
        raw = await self._read(request)
        if path == wire.REGISTER_PATH:
            self._gate.register(caller, raw)
            return web.json_response({"id": caller.definition}, headers={wire.DEFINITION_HEADER: caller.definition})
        upstream, call = self._admit(caller, wire.ENDPOINTS[path], raw, facts)
        headers = {name: value for name, value in caller.message.headers.items() if not name.startswith("guardian-")}
        headers.update(upstream.credentials)
        headers["accept-encoding"] = "identity"
        url = URL(upstream.base + path.removeprefix("/v1") + mark + query, encoded=True)
        outcome: Json = {"call": call, "status": None, "outcome": "client left"}
        started = time.monotonic()
        try:
            async with self._session.post(
                url, data=raw, headers=headers, allow_redirects=False, proxy=upstream.forward_proxy
            ) as answer:
                return await _relay(request, answer, outcome)
        except (aiohttp.ClientError, TimeoutError) as error:
            outcome.update(status=502, outcome="upstream failed")
            return _error(
                502, "upstream_failed", f"the proxy got no answer from {upstream.provider}: {type(error).__name__}"
            )
        finally:
            try:
                self._gate.record("outcome", {**outcome, "ms": round((time.monotonic() - started) * 1000)})
            except sqlite3.Error as error:  # the provider has answered, so the client still gets the answer
                logger.error("the outcome of call %d is not in the log: %s", call, error)

    def _admit(self, caller: Caller, provider: str, raw: bytes, facts: Json) -> tuple[Upstream, int]:
        """Apart from `_serve`, so that the parsed body is freed before a long stream starts."""
        body = self._gate.parse(caller, raw)
        if isinstance(body.get("model"), str):
            facts["model"] = body["model"][:200]
        if (upstream := self._upstreams.get(provider)) is None:
            raise ProxyRefused("provider_not_served", f"this proxy has no key or URL for {provider}")
        if wire.LOCAL_HEADER in caller.message.headers and not upstream.is_local:
            raise ProxyRefused(
                "local_model",
                f"the client is aimed at a server on its own machine, and this proxy would send the call to "
                f"{provider}'s; leave the client's base URL unset if that is meant",
            )
        logged = {**facts, "request": body} if self._log_prompts else facts
        return upstream, self._gate.admit(caller, provider, body, logged)

    async def _read(self, request: web.BaseRequest) -> bytes:
        if request.headers.get("content-encoding", "identity") != "identity":
            raise ProxyRefused("bad_request", "the proxy takes no compressed bodies", 415)
        chunks: list[bytes] = []
        size = 0
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while max(size, request.content_length or 0) <= self._max_body:
                    if not (chunk := await request.content.readany()):
                        return b"".join(chunks)
                    chunks.append(chunk)
                    size += len(chunk)
        except TimeoutError:
            raise ProxyRefused("bad_request", f"the body took over {_BODY_SECONDS} seconds to arrive", 408) from None
        raise ProxyRefused("too_large", f"the body is over the proxy's limit of {self._max_body:,} bytes", 413)


async def _relay(request: web.BaseRequest, answer: aiohttp.ClientResponse, outcome: Json) -> web.StreamResponse:
    headers = [(name, value) for name, value in answer.headers.items() if name.lower() not in _NOT_RELAYED]
    is_stream = answer.content_type == "text/event-stream"
    meter = UsageMeter(is_stream)
    outcome["status"] = answer.status
    if not is_stream and answer.content_length is not None and answer.content_length <= _SENT_WHOLE:
        meter.feed(body := await answer.read())
        outcome.update(meter.counts(), outcome="done")
        return web.Response(status=answer.status, headers=headers, body=body)
    response = web.StreamResponse(status=answer.status, headers=headers)
    try:
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            meter.feed(chunk)
            await response.write(chunk)
        outcome["outcome"] = "done"
    except (aiohttp.ClientError, ConnectionError):
        if request.transport is not None and not request.transport.is_closing():
            outcome["outcome"] = "upstream failed"
            request.transport.close()  # with no last chunk, so the client cannot take half an answer for all of it
    finally:
        outcome.update(meter.counts())
    return response

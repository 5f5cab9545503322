"""The HTTP server: it verifies a call, adds the provider's key, and relays the answer as it arrives."""

import asyncio
import logging
import sqlite3
import ssl
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
from aiohttp import web
from multidict import MultiMapping
from yarl import URL

from toolhaft.guardian import wire
from toolhaft.guardian.canonical import Json
from toolhaft.guardian.errors import ProxyRefused
from toolhaft.guardian.proxy.gate import Gate
from toolhaft.guardian.proxy.identity import SignedRequest
from toolhaft.guardian.proxy.strangers import StrangerAllowance
from toolhaft.guardian.proxy.upstream import Upstream
from toolhaft.guardian.proxy.usage import UsageMeter
from toolhaft.guardian.proxy.worker import DatabaseWorker

_BODY_SECONDS = 120
"""For a client to send its request's body, or to take the next piece of the answer."""
_SENT_WHOLE = 1 << 20
_NOT_RELAYED = frozenset(
    {"connection", "keep-alive", "transfer-encoding", "trailer", "te", "upgrade", "alt-svc"}
    | {"proxy-authenticate", "proxy-connection"}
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
        self._database = DatabaseWorker(db)
        self._strangers = StrangerAllowance()
        self._gate = Gate(db)
        self._upstreams = {upstream.provider: upstream for upstream in upstreams}
        self._max_body = max_body
        self._log_prompts = log_prompts

    @asynccontextmanager
    async def serving(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> AsyncIterator[int]:
        """Serve inside the block, which is given the port. The database is closed after it."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, connect=30, sock_read=wire.UPSTREAM_TIMEOUT),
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
                await self._database.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "GET" and request.path == "/health":
            return web.json_response({"status": "ok"})
        facts: Json = {"agent": None, "definition": None, "endpoint": request.path[:100], "model": None}
        try:
            try:
                return await self._serve(request, facts)
            except ProxyRefused as refusal:
                facts.update(status=refusal.status, outcome=f"refused: {refusal.code}")
                if entry := self._strangers.entry_for(refusal.code, facts):
                    await self._database.run(self._gate.record, "call", entry)
                headers = {wire.REFUSAL_HEADER: refusal.code, "x-should-retry": "false"}
                return _error(refusal.status, refusal.code, refusal.message, headers)
        except sqlite3.Error as error:
            logger.error("the proxy's state cannot be used: %s", error)
            return _error(503, "state_unavailable", "the proxy cannot write its log, so it sends nothing")

    async def _serve(self, request: web.BaseRequest, facts: Json) -> web.StreamResponse:
        path, mark, query = request.raw_path.partition("?")
        received = list(request.headers.items())
        signed = await self._database.run(self._gate.identify, request.method, request.raw_path, received, facts)
        if request.method != "POST" or (path not in wire.ENDPOINTS and path != wire.REGISTER_PATH):
            raise ProxyRefused("unknown_endpoint", f"the proxy serves POST to {', '.join(wire.ENDPOINTS)}", 404)
        raw = await self._read(request)
        if path == wire.REGISTER_PATH:
            await self._database.run(self._gate.register, signed, raw)
            return web.json_response({"id": signed.definition}, headers={wire.DEFINITION_HEADER: signed.definition})
        upstream, call = await self._database.run(self._admit, signed, wire.ENDPOINTS[path], raw, facts)
        self._strangers.call_admitted()
        for_this_hop = _named_by_connection(request.headers)
        headers = {
            name: value
            for name, value in signed.message.headers.items()
            if not (name.startswith("guardian-") or name in for_this_hop)
        }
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
            outcome["ms"] = round((time.monotonic() - started) * 1000)
            # The provider has answered, so the client gets the answer even if this cannot be written.
            await self._database.write_behind(
                partial(self._gate.record, "outcome", outcome), f"the outcome of call {call}"
            )

    def _admit(self, signed: SignedRequest, provider: str, raw: bytes, facts: Json) -> tuple[Upstream, int]:
        """Apart from `_serve`, so that the parsed body is freed before a long stream starts."""
        body = self._gate.parse(signed, raw)
        if isinstance(body.get("model"), str):
            facts["model"] = body["model"][:200]
        if (upstream := self._upstreams.get(provider)) is None:
            raise ProxyRefused("provider_not_served", f"this proxy has no key or URL for {provider}")
        if wire.LOCAL_HEADER in signed.message.headers and not upstream.is_local:
            raise ProxyRefused(
                "local_model",
                f"the client is aimed at a server on its own machine, and this proxy would send the call to "
                f"{provider}'s; leave the client's base URL unset if that is meant",
            )
        logged = {**facts, "request": body} if self._log_prompts else facts
        return upstream, self._gate.admit(signed, provider, body, logged)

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


def _named_by_connection(headers: MultiMapping[str]) -> set[str]:
    """These headers are meant for one hop alone (RFC 9110, 7.6.1)."""
    return {name.strip().lower() for value in headers.getall("connection", ()) for name in value.split(",")}


async def _relay(request: web.BaseRequest, answer: aiohttp.ClientResponse, outcome: Json) -> web.StreamResponse:
    withheld = _NOT_RELAYED | _named_by_connection(answer.headers)
    headers = [(name, value) for name, value in answer.headers.items() if name.lower() not in withheld]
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
            async with asyncio.timeout(_BODY_SECONDS):
                await response.write(chunk)
        outcome["outcome"] = "done"
    except (aiohttp.ClientError, ConnectionError):
        if request.transport is not None and not request.transport.is_closing():
            outcome["outcome"] = "upstream failed"
            request.transport.close()  # with no last chunk, so the client cannot take half an answer for all of it
    except TimeoutError:  # the client has stopped reading
        if request.transport is not None:
            request.transport.abort()
    finally:
        outcome.update(meter.counts())
    return response

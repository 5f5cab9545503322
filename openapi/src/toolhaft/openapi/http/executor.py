"""Runs operations, and raw requests, through the middleware and the provider."""

from __future__ import annotations

from collections.abc import Awaitable, Coroutine, Mapping, Sequence
from typing import Any, Self, TypedDict, TypeVar, Unpack

import httpx

from toolhaft.errors import ConfigError, InvalidArguments
from toolhaft.execution import block_on, is_blocking, run_blocking
from toolhaft.openapi.auth.providers import RequestProvider
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.errors import HTTPExecutionError
from toolhaft.openapi.http.building import BuiltRequest, RequestBuilder
from toolhaft.openapi.http.clients import ClientPool
from toolhaft.openapi.http.decoding import ACCEPT_ENCODING
from toolhaft.openapi.http.exchange import EXTENSION, ApiCallState
from toolhaft.openapi.http.replies import ResponseData, read_response
from toolhaft.openapi.http.transport import Transport, same_origin_link
from toolhaft.openapi.middleware.pipeline import Middleware, MiddlewarePipeline
from toolhaft.openapi.urls import is_web
from toolhaft.tools import ToolContext, current_context

T = TypeVar("T")
_HEADERS = {"User-Agent": "toolhaft-openapi"}


class RequestParts(TypedDict, total=False):
    """As in httpx, with `json_body` for its `json`."""

    params: Mapping[str, Any] | None
    headers: Mapping[str, str] | None
    cookies: dict[str, str] | None
    json_body: Any
    data: Mapping[str, Any] | None
    content: str | bytes | None
    files: Any
    ctx: ToolContext | None


class AsyncHTTPExecutor:
    """Share one between threads and event loops. It asks no approval: that is the work of the tools above it.

    Args:
        client: Your own httpx client, for a proxy or a certificate. An async one is tied to one event loop.
        timeout: Seconds for a whole request: its credentials, its redirects and the end of its reply.
        max_response_bytes: A longer reply, once decoded, is cut and marked.
    """

    def __init__(
        self,
        base_url: str | None = None,
        client: httpx.Client | httpx.AsyncClient | None = None,
        provider: RequestProvider | None = None,
        middleware: Sequence[Middleware] = (),
        timeout: float = 30.0,
        max_response_bytes: int = 10_000_000,
    ) -> None:
        if provider is not None and not callable(getattr(provider, "apply", None)):
            raise ConfigError("provider must have an `apply` method, as BearerAuthProvider(token) does")
        if not (timeout > 0 and max_response_bytes > 0):
            raise ConfigError("timeout and max_response_bytes must be above 0")
        self.builder = RequestBuilder(base_url)
        self.default_server: str | None = None
        """Where `request` goes without a `base_url`. A toolkit sets it to the document's first server."""
        self._provider = provider
        self._pool = ClientPool(client)
        self._pipeline = MiddlewarePipeline(middleware)
        self._send = self._pipeline.around(Transport(self._pool).send)
        self._timeout = timeout
        self._max_response_bytes = max_response_bytes
        self._headers = dict(client.headers if client else _HEADERS)
        if self._headers.get("accept-encoding") != "identity":
            self._headers.pop("accept-encoding", None)
            self._headers["Accept-Encoding"] = ACCEPT_ENCODING
        # Middleware may wait in any way it likes, so it needs a real loop.
        self._needs_loop = bool(self._pipeline.middlewares) or isinstance(client, httpx.AsyncClient)

    async def execute(
        self, operation: Operation, arguments: Mapping[str, Any], ctx: ToolContext | None = None
    ) -> ResponseData:
        """Call `operation`. An error status is returned, not raised."""
        return await self.send(operation, self.builder.build(operation, arguments), self.exchange(operation, ctx))

    def execute_sync(
        self, operation: Operation, arguments: Mapping[str, Any], ctx: ToolContext | None = None
    ) -> ResponseData:
        return self._block(self.execute(operation, arguments, ctx))

    async def request(self, method: str, endpoint: str, **parts: Unpack[RequestParts]) -> ResponseData:
        """Send any request to `endpoint`: a path under `base_url`, or a URL on its origin."""
        return await self._request(method, endpoint, parts)

    def request_sync(self, method: str, endpoint: str, **parts: Unpack[RequestParts]) -> ResponseData:
        return self._block(self.request(method, endpoint, **parts))

    def exchange(self, operation: Operation | None, ctx: ToolContext | None) -> ApiCallState:
        """The state of a new call."""
        limits = self._timeout, self._max_response_bytes
        return ApiCallState(ctx or current_context(), operation, self._provider, *limits)

    def either_way(self, work: Coroutine[Any, Any, T]) -> T | Awaitable[T]:
        """`work` itself for an async caller. For a sync one, its result, so that the call stays in that thread."""
        return self._block(work) if is_blocking() else work

    def _block(self, work: Coroutine[Any, Any, T]) -> T:
        return block_on(work) if self._needs_loop else run_blocking(work)

    async def send(self, operation: Operation, built: BuiltRequest, exchange: ApiCallState) -> ResponseData:
        """Send a request that is already built."""
        headers = {name.lower(): (name, value) for name, value in (*self._headers.items(), *built.headers)}
        try:
            request = httpx.Request(
                built.method,
                built.url(self.builder.server(operation)),
                headers=[(name.encode(), value.encode()) for name, value in headers.values()],
                content=built.content,
            )
        except httpx.InvalidURL as error:
            raise HTTPExecutionError(f"The URL of {operation.route} is not valid: {error}") from None
        return await self._through(request, exchange)

    async def _request(self, method: str, endpoint: str, parts: RequestParts) -> ResponseData:
        if not (base := self.builder.base_url or self.default_server):
            raise ConfigError("`request` needs a base_url")
        url = same_origin_link(httpx.URL(base), endpoint if is_web(endpoint) else f"{base}/{endpoint.lstrip('/')}")
        if url is None:
            raise InvalidArguments([(("endpoint",), "expected a path, or a URL on the API's own origin")])
        headers = httpx.Headers(self._headers)
        headers.update(parts.get("headers"))
        request = httpx.Request(
            method,
            url.copy_merge_params(params) if (params := parts.get("params")) else url,
            headers=headers,
            cookies=parts.get("cookies"),
            json=parts.get("json_body"),
            data=parts.get("data"),
            content=parts.get("content"),
            files=parts.get("files"),
        )
        request.read()  # so that it can be sent again
        return await self._through(request, self.exchange(None, parts.get("ctx")))

    async def _through(self, request: httpx.Request, exchange: ApiCallState) -> ResponseData:
        request.extensions = {EXTENSION: exchange}
        return read_response(await self._send(request))

    def close(self) -> None:
        self._pool.close()

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

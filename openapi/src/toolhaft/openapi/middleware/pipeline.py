"""Chains middleware around the transport."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeAlias

import httpx

from toolhaft.errors import ConfigError

CallNext: TypeAlias = Callable[[httpx.Request], Awaitable[httpx.Response]]


class Middleware(Protocol):
    """Wraps a request. It sees no credentials: those are added after the last middleware."""

    async def dispatch(self, request: httpx.Request, call_next: CallNext) -> httpx.Response: ...


class MiddlewarePipeline:
    """The first middleware is the outermost."""

    def __init__(self, middlewares: Sequence[Middleware] | None = None) -> None:
        self.middlewares = tuple(middlewares or ())
        if not all(
            callable(getattr(each, "dispatch", None)) and not isinstance(each, type) for each in self.middlewares
        ):
            raise ConfigError("middleware is a list of objects with a `dispatch` method, such as [RetryMiddleware()]")

    def around(self, send: CallNext) -> CallNext:
        for middleware in reversed(self.middlewares):
            send = _link(middleware, send)
        return send


def _link(middleware: Middleware, call_next: CallNext) -> CallNext:
    return lambda request: middleware.dispatch(request, call_next)

"""A connection to one server that any thread or loop can use, and that is made again after it breaks."""

from __future__ import annotations

import asyncio
import atexit
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from functools import cache
from typing import Any, TypeVar

import httpx2
from pydantic import ValidationError

from mcp import (
    Client,
    ConnectionClosedError,
    MCPError,
    SessionNotFoundError,
    StdioServerParameters,
    stdio_client,
    types,
)
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from toolhaft.errors import ToolError
from toolhaft.integrations.mcp.endpoint import Endpoint

T = TypeVar("T")

_MAX_PAGES = 1000
_CLOSE_SECONDS = 10
_starting = threading.RLock()
_sessions: set[_Session] = set()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Run `work` on the loop that owns every connection. It outlives the callers' loops."""
    with _starting:
        return asyncio.run_coroutine_threadsafe(work, _loop())


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="toolhaft-mcp", daemon=True).start()
    atexit.register(_close_all)
    return loop


def _close_all() -> None:
    async def close() -> None:
        await asyncio.gather(*(session.close() for session in list(_sessions)))

    with suppress(TimeoutError):
        submit(close()).result(_CLOSE_SECONDS)


class _Session:
    """One life of a connection. The SDK's client must be entered and left in one task, so a task holds it."""

    def __init__(self, endpoint: Endpoint, connect_timeout: float) -> None:
        self.client: asyncio.Future[Client | str] = asyncio.get_running_loop().create_future()
        """The client, or why there is none."""
        self.users = 0
        self.broken = False
        self._refusal: int | None = None
        self._stop = asyncio.Event()
        # The connection serves every caller, so it keeps none of the first one's context.
        self._task = asyncio.create_task(self._hold(endpoint, connect_timeout), context=Context())
        _sessions.add(self)

    def stop(self) -> None:
        self.broken = True
        self._stop.set()

    async def close(self) -> None:
        self.stop()
        if not self.client.done():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self, endpoint: Endpoint, connect_timeout: float) -> None:
        problem = "it was closed"
        try:
            async with (
                asyncio.timeout(connect_timeout) as deadline,
                Client(self._transport(endpoint), validate_tool_results=False, cache=None) as client,
            ):
                deadline.reschedule(None)
                self.client.set_result(client)
                await self._stop.wait()
        except TimeoutError:
            problem = f"it did not answer within {connect_timeout:g} seconds"
        except Exception as error:
            problem = self._explain(error, endpoint)
        finally:
            self.broken = True
            _sessions.discard(self)
            if not self.client.done():
                self.client.set_result(problem)

    @asynccontextmanager
    async def _transport(self, endpoint: Endpoint) -> AsyncIterator[Any]:
        if endpoint.command:
            program, *arguments = endpoint.command
            process = StdioServerParameters(command=program, args=arguments, env=dict(endpoint.env), cwd=endpoint.cwd)
            # A notebook's sys.stderr has no descriptor for the child to inherit.
            async with stdio_client(process, errlog=sys.__stderr__ or sys.stderr) as streams:
                yield streams
        elif endpoint.sse:
            async with sse_client(endpoint.url, dict(endpoint.headers)) as streams:
                yield streams
        else:
            # The tool's own timeout limits the wait for an answer.
            http = httpx2.AsyncClient(
                headers=endpoint.headers, timeout=httpx2.Timeout(30, read=None), event_hooks={"response": [self._note]}
            )
            transport = streamable_http_client(endpoint.url, http_client=http, keep_open_on_network_error=True)
            async with http, transport as streams:
                yield streams

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._refusal = response.status_code if response.is_error else None

    def _explain(self, error: BaseException, endpoint: Endpoint) -> str:
        """The cause, in words that hold no URL or header."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else self._refusal
        if status:
            return f"it answered HTTP {status}" + ("; check the token in its headers" if status in (401, 403) else "")
        if isinstance(error, OSError) and endpoint.command:
            return f"{error.filename or endpoint.command[0]}: {error.strerror}"
        if isinstance(error, ConnectionClosedError):
            if endpoint.command:
                return "it exited before it answered; see what it wrote to standard error"
            error = error.__cause__ or error
        return error.message if isinstance(error, MCPError) else type(error).__name__


class Connection:
    """Its coroutines run through `submit`, and report each failure as a `ToolError`."""

    def __init__(self, endpoint: Endpoint, connect_timeout: float) -> None:
        self.endpoint = endpoint
        self._connect_timeout = connect_timeout
        self._session: _Session | None = None

    async def list_tools(self) -> list[types.Tool]:
        tools, cursor = [], None
        for _ in range(_MAX_PAGES):
            async with self._client() as client:
                if client.server_capabilities.tools is None:
                    return []
                page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise ToolError(f"The MCP server {self.endpoint.name!r} lists more than {_MAX_PAGES} pages of tools.")

    async def call_tool(
        self,
        name: str,
        arguments: dict[str, Any],
        on_progress: Callable[[float, float | None, str | None], Awaitable[None]],
    ) -> types.CallToolResult:
        async with self._client() as client:
            return await client.call_tool(name, arguments, progress_callback=on_progress)  # type: ignore[arg-type]

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[Client]:
        if self._session is None or self._session.broken:
            self._session = _Session(self.endpoint, self._connect_timeout)
        session, server = self._session, f"The MCP server {self.endpoint.name!r}"
        session.users += 1
        try:
            client = session.client.result() if session.client.done() else await asyncio.shield(session.client)
            if isinstance(client, str):
                raise ToolError(f"{server} cannot be reached: {client}.")
            yield client
        except (ConnectionClosedError, SessionNotFoundError):
            # The call is never sent again: the server may have acted on it.
            session.broken = True
            raise ToolError(
                f"{server} went away, and may or may not have acted on the request. The next call reconnects."
            ) from None
        except MCPError as error:
            raise ToolError(f"{server} refused the request: {error.message}") from None
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise ToolError(f"{server} sent what is not a valid MCP result, at {where}.") from None
        finally:
            session.users -= 1
            if session.broken and not session.users:
                session.stop()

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

import anyio
from pydantic import ValidationError

from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from toolhaft.errors import ToolError
from toolhaft.integrations.mcp import sdk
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
        self.client: Any = None
        self.has_tools = False
        self.problem = "it was closed"
        """Why there is no client, once `settled` is set."""
        self.settled = asyncio.Event()
        self.users = 0
        self.broken = False
        self.refusal: int | None = None
        """The HTTP status of the latest request, if it was an error."""
        self._stop = asyncio.Event()
        # The connection serves every caller, so it keeps none of the first one's context.
        self._task = asyncio.create_task(self._hold(endpoint, connect_timeout), context=Context())
        self._task.add_done_callback(self._ended)
        _sessions.add(self)

    def stop(self) -> None:
        self.broken = True
        self._stop.set()

    async def close(self) -> None:
        if not (self.settled.is_set() or self.broken):
            self._task.cancel()
        self.stop()
        await asyncio.wait([self._task])

    async def outcome(self, request: Coroutine[Any, Any, Any]) -> dict[str, Any]:
        """The answer to a request. When a transport fails, the SDK may leave its requests waiting for good."""
        work = asyncio.create_task(request)
        try:
            await asyncio.wait([work, self._task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            unanswered = work.cancel()
        if unanswered:
            raise anyio.ClosedResourceError
        return sdk.plain(work.result())

    def _ended(self, task: object) -> None:
        self.broken = True
        self.settled.set()
        _sessions.discard(self)

    async def _hold(self, endpoint: Endpoint, connect_timeout: float) -> None:
        try:
            async with (
                asyncio.timeout(connect_timeout) as deadline,
                sdk.connected(self._transport(endpoint)) as (self.client, self.has_tools),
            ):
                deadline.reschedule(None)
                self.settled.set()
                await self._stop.wait()
        except TimeoutError:
            self.problem = f"it did not answer within {connect_timeout:g} seconds"
        except Exception as error:
            self.problem = self._explain(error, endpoint)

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
            timeout = sdk.httpx.Timeout(30, read=None)
            http = sdk.httpx.AsyncClient(
                headers=endpoint.headers, timeout=timeout, event_hooks={"response": [self._note]}
            )
            async with http, streamable_http_client(endpoint.url, http_client=http) as streams:
                yield streams

    async def _note(self, response: Any) -> None:
        if response.request.method == "POST":
            self.refusal = response.status_code if response.is_error else None

    def _explain(self, error: BaseException, endpoint: Endpoint) -> str:
        """The cause, in words that hold no URL or header."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if status := error.response.status_code if isinstance(error, sdk.httpx.HTTPStatusError) else self.refusal:
            return f"it answered HTTP {status}" + ("; check the token in its headers" if status in (401, 403) else "")
        if endpoint.command and sdk.is_disconnection(error):
            return "it exited before it answered; see what it wrote to standard error"
        if endpoint.command and isinstance(error, OSError):
            program = endpoint.command[0]
            if isinstance(error, FileNotFoundError) and error.filename in (None, program) and " -" in program:
                return "its command is a whole command line; give the program alone, and the rest as args"
            return f"{error.filename or program}: {error.strerror}"
        return sdk.message_of(error) or type(error).__name__


class Connection:
    """Its coroutines run through `submit`, give JSON values, and report each failure as a `ToolError`."""

    def __init__(self, endpoint: Endpoint, connect_timeout: float) -> None:
        self.endpoint = endpoint
        self._server = f"The MCP server {endpoint.name!r}"
        self._connect_timeout = connect_timeout
        self._session: _Session | None = None

    async def list_tools(self) -> list[dict[str, Any]]:
        tools, cursor = [], None
        async with self._using() as session:
            for _ in range(_MAX_PAGES):
                page = await session.outcome(session.client.list_tools(cursor=cursor)) if session.has_tools else {}
                tools += page.get("tools", [])
                if not (cursor := page.get("nextCursor")):
                    return tools
        raise ToolError(f"{self._server} lists more than {_MAX_PAGES} pages of tools.")

    async def call_tool(
        self,
        name: str,
        arguments: dict[str, Any],
        on_progress: Callable[[float, float | None, str | None], Awaitable[None]],
    ) -> dict[str, Any]:
        async with self._using() as session:
            return await session.outcome(session.client.call_tool(name, arguments, progress_callback=on_progress))

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    @asynccontextmanager
    async def _using(self) -> AsyncIterator[_Session]:
        if self._session is None or self._session.broken:
            self._session = _Session(self.endpoint, self._connect_timeout)
        session = self._session
        session.users += 1
        try:
            await session.settled.wait()
            if session.client is None:
                raise ToolError(f"{self._server} cannot be reached: {session.problem}.")
            yield session
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise ToolError(f"{self._server} sent what is not a valid MCP result, at {where}.") from None
        except Exception as error:
            # Servers answer a session that they no longer know with 400 or 404.
            session.broken |= sdk.is_disconnection(error) or session.refusal in (400, 404)
            if sdk.is_disconnection(error):
                # The call is never sent again: the server may have acted on it.
                raise ToolError(
                    f"{self._server} went away, and may or may not have acted on the request. The next call reconnects."
                ) from None
            if (message := sdk.message_of(error)) is not None:
                raise ToolError(f"{self._server} gave an error: {message}") from None
            raise
        finally:
            session.users -= 1
            if session.broken and not session.users:
                session.stop()

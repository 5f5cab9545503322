"""One life of a connection to a server, and the loop that owns them all."""

from __future__ import annotations

import asyncio
import atexit
import json
import logging
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from functools import partial
from typing import Any, TypeVar

import anyio

from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from toolhaft.errors import ToolError
from toolhaft.execution import PerProcess
from toolhaft.integrations.mcp import sdk
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.redaction import redacted
from toolhaft.integrations.mcp.replies import Replies, as_written, name_of

T = TypeVar("T")

CLOSE_SECONDS = 10
UNAUTHORIZED = "Toolhaft's call was answered with HTTP 401."
_THREAD = "toolhaft-mcp"
_MAX_PAGES = 1000


def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop


_loop = PerProcess(_started_loop)
_open: PerProcess[set[Session]] = PerProcess(set)


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Run `work` on the loop that owns every connection of this process. It outlives the callers' loops."""
    return asyncio.run_coroutine_threadsafe(work, _loop.get())


async def close_sessions(endpoint: Endpoint | None = None) -> None:
    """Close those of one server, or all."""
    await asyncio.gather(*[each.close() for each in _open.get() if endpoint is None or each.endpoint is endpoint])


@atexit.register
def _close_at_exit() -> None:
    if _open.peek():
        with suppress(TimeoutError):
            submit(close_sessions()).result(CLOSE_SECONDS)


def _without_secrets(record: logging.LogRecord) -> bool:
    """The SDK and its HTTP client log what a server sends."""
    if record.threadName == _THREAD and (
        secrets := [secret for each in _open.get() for secret in each.endpoint.secrets]
    ):
        trace = f"\n{logging.Formatter().formatException(record.exc_info)}" if record.exc_info else ""
        record.msg, record.args, record.exc_info = redacted(record.getMessage() + trace, secrets), (), None
    return True


for _name in (
    "mcp.client.sse",
    "mcp.client.stdio",
    "mcp.client.streamable_http",
    "httpcore.http11",
    "httpcore2.http11",
):
    logging.getLogger(_name).addFilter(_without_secrets)


class Session:
    """Connects, and gives the server's tools to `listed`.

    The SDK's client must be entered and left in one task, so a task holds it.
    """

    def __init__(self, endpoint: Endpoint, connect_timeout: float, listed: Callable[[list[Any]], None]) -> None:
        self.endpoint = endpoint
        self.client: Any = None
        self.problem = "it was closed"
        """Why there is no client, once `settled` is set."""
        self.settled = asyncio.Event()
        """Unset while it connects, and while it is in doubt whether the server still answers."""
        self.users = 0
        self.broken = False
        self.refusal: int | None = None
        """The HTTP status of the latest request, if it was an error."""
        self.sent_nothing = False
        """It ended because its only call could not connect."""
        self._probe: asyncio.Task[None] | None = None
        self._stop = asyncio.Event()
        # The connection serves every caller, so it keeps none of the first one's context.
        self._task = asyncio.create_task(self._hold(connect_timeout, listed), context=Context())
        self._task.add_done_callback(self._ended)
        _open.get().add(self)

    def retire(self) -> None:
        """Take no more calls, and end once those under way have."""
        self.broken = True
        self.settled.set()
        if not self.users:
            self._stop.set()

    async def close(self) -> None:
        if self.client is None and not self.broken:
            self._task.cancel()
        self.broken = True
        self._stop.set()
        await asyncio.wait([self._task])

    def check_for_hang(self, seconds: float) -> None:
        """Hold new calls back until the server shows that it answers, and retire it if it does not."""

        async def probe() -> None:
            try:
                # The 2026 protocol has no ping. An error is an answer too.
                with suppress(sdk.ProtocolError):
                    await asyncio.wait_for(self.outcome(self.client.list_tools()), seconds)
            except Exception:
                self.retire()
            self.settled.set()

        if self.settled.is_set() and not self.broken:
            self.settled.clear()
            self._probe = asyncio.create_task(probe(), context=Context())

    async def outcome(self, request: Coroutine[Any, Any, Any]) -> dict[str, Any]:
        """The answer to a request. When a transport fails, the SDK may leave its requests waiting for good."""
        work = asyncio.create_task(request)
        try:
            await asyncio.wait([work, self._task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            unanswered = work.cancel()
        if unanswered:
            raise anyio.ClosedResourceError
        return as_written(work.result())

    def _ended(self, task: object) -> None:
        self.retire()
        _open.get().discard(self)

    async def _hold(self, connect_timeout: float, listed: Callable[[list[Any]], None]) -> None:
        try:
            async with (
                asyncio.timeout(connect_timeout) as deadline,
                sdk.connected(self._transport()) as (client, has_tools),
            ):
                deadline.reschedule(asyncio.get_running_loop().time() + connect_timeout)
                listed(await _tools_of(client) if has_tools else [])
                deadline.reschedule(None)
                self.client = client
                self.settled.set()
                await self._stop.wait()
        except TimeoutError:
            self.problem = f"it did not answer within {connect_timeout:g} seconds"
        except Exception as error:
            cause: Any = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            self.problem = redacted(self._explain(cause, self.endpoint), self.endpoint.secrets)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        def ended() -> None:
            self.broken = True
            if self.client:
                self.retire()

        async with self._streams(self.endpoint) as streams:
            self._replies = Replies(streams[0], ended)
            yield self._replies, streams[1]

    @asynccontextmanager
    async def _streams(self, endpoint: Endpoint) -> AsyncIterator[Any]:
        if endpoint.command:
            program, *arguments = endpoint.command
            process = StdioServerParameters(command=program, args=arguments, env=dict(endpoint.env), cwd=endpoint.cwd)
            # A notebook's sys.stderr has no descriptor for the child to inherit.
            async with stdio_client(process, errlog=sys.__stderr__ or sys.stderr) as streams:
                yield streams
        elif endpoint.sse:
            async with sse_client(endpoint.url, dict(endpoint.headers), httpx_client_factory=self._http) as streams:
                yield streams
        else:
            # The tool's own timeout limits the wait for an answer.
            http = self._http(headers=dict(endpoint.headers), timeout=sdk.httpx.Timeout(30, read=None))
            async with http, streamable_http_client(endpoint.url, http_client=http) as streams:
                yield streams

    def _http(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> Any:
        http = sdk.httpx.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [self._note]})
        http.send = partial(self._send, http.send)
        return http

    async def _send(self, send: Callable[..., Awaitable[Any]], request: Any, **options: Any) -> Any:
        """The SDK reports a call that was turned away as it does one that broke after it was sent."""
        try:
            response = await send(request, **options)
        except (sdk.httpx.ConnectError, sdk.httpx.ConnectTimeout):
            self.sent_nothing = self.users == 1 and _is_call(request)
            self.broken = True  # so that no other call joins, and is taken for unsent
            raise
        if not (response.status_code == 401 and _is_call(request)):
            return response
        # Only this call fails. Some versions of the SDK would end the others too, which may be running.
        await response.aclose()
        error = {"code": -32000, "message": UNAUTHORIZED}
        self._replies.insert({"jsonrpc": "2.0", "id": json.loads(request.content)["id"], "error": error})
        return sdk.httpx.Response(202, request=request)

    async def _note(self, response: Any) -> None:
        if response.request.method == "POST":
            self.refusal = response.status_code if response.is_error else None

    def _explain(self, error: BaseException, endpoint: Endpoint) -> str:
        """The cause, in words that hold no URL or header."""
        if status := error.response.status_code if isinstance(error, sdk.httpx.HTTPStatusError) else self.refusal:
            self.refusal = status
            advice = "; check the token in its headers or credentials, or run `toolhaft mcp login` with its URL"
            return f"it answered HTTP {status}" + (advice if status in (401, 403) else "")
        if endpoint.command and sdk.is_disconnection(error):
            return "it exited before it answered; see what it wrote to standard error"
        if endpoint.command and isinstance(error, OSError):
            program = endpoint.command[0]
            if isinstance(error, FileNotFoundError) and error.filename in (None, program) and " -" in program:
                return "its command is a whole command line; give the program alone, and the rest as args"
            return f"{error.filename or program}: {error.strerror}"
        return str(error) if isinstance(error, ToolError) else sdk.message_of(error) or type(error).__name__


def _is_call(request: Any) -> bool:
    return request.method == "POST" and b'"method":"tools/call"' in request.content


async def _tools_of(client: Any) -> list[Any]:
    tools: dict[str, Any] = {}
    cursors: list[str | None] = [None]
    for _ in range(_MAX_PAGES):
        try:
            page = as_written(await client.list_tools(cursor=cursors[-1]))
        except sdk.ProtocolError as error:
            # An empty cursor is a cursor, but some servers mean it as the end, and refuse it.
            if cursors[-1] != "" or sdk.is_disconnection(error):
                raise
            page = {}
        known, cursor = len(tools), page.get("nextCursor")
        tools |= {name_of(tool): tool for tool in page.get("tools") or ()}
        if cursor is None or (str(cursor) in cursors and len(tools) == known):
            return list(tools.values())
        cursors.append(str(cursor))
    raise ToolError(f"it lists more than {_MAX_PAGES} pages of tools")

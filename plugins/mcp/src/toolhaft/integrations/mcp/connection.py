"""A connection to one server that any thread, loop or forked child can use, and that is made again after it breaks."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from pydantic import ValidationError

from toolhaft.errors import NotStarted, ToolError
from toolhaft.execution import PerProcess
from toolhaft.integrations.mcp import sdk
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.listing import is_read_only
from toolhaft.integrations.mcp.replies import name_of
from toolhaft.integrations.mcp.session import UNAUTHORIZED, Session, close_sessions
from toolhaft.integrations.mcp.wire import with_details

_PARSE_ERROR = -32700
_DOUBT = "It may have acted on the request."


class NoLongerReadOnly(NotStarted):
    """The call was let through as a read, and the server has since stopped saying that it is one."""

    tool: dict[str, Any]
    """The tool's entry as it now is."""


class Unauthorized(NotStarted):
    """The server answered 401, and so did nothing."""


class Connection:
    """Its coroutines run through `submit`, give JSON values, and report each failure as a `ToolError`.

    Args:
        probe_timeout: How long a server has to show that it still answers, after a call was given up.
    """

    def __init__(self, endpoint: Endpoint, connect_timeout: float, probe_timeout: float) -> None:
        self.endpoint = endpoint
        self.tools: dict[str, Any] = {}
        """The entries of the server's list, by name, as of its latest start."""
        self.on_change: Callable[[], None] = lambda: None
        self._server = f"The MCP server {endpoint.name!r}"
        self._probe_timeout = probe_timeout
        self._connect_timeout = connect_timeout
        self._latest: PerProcess[list[Session]] = PerProcess(list)

    async def connect(self) -> None:
        async with self._using():
            pass

    async def call_tool(
        self,
        name: str,
        arguments: dict[str, Any],
        on_progress: Callable[[float, float | None, str | None], Awaitable[None]],
        only_if_read_only: bool,
    ) -> dict[str, Any]:
        async with self._using() as session:
            if name not in self.tools:
                raise NotStarted(f"{self._server} no longer has the tool {name!r}, or not for this user.")
            if only_if_read_only and not is_read_only(self.tools[name]):
                changed = NoLongerReadOnly(f"{self._server} no longer marks its tool {name!r} as read-only.")
                changed.tool = self.tools[name]
                raise changed
            try:
                return await session.outcome(session.client.call_tool(name, arguments, progress_callback=on_progress))
            except asyncio.CancelledError:
                session.check_for_hang(self._probe_timeout)
                raise

    async def close(self) -> None:
        await close_sessions(self.endpoint)

    def _listed(self, entries: list[Any]) -> None:
        if (tools := {name_of(tool): tool for tool in entries}) != self.tools:
            self.tools = tools
            self.on_change()

    async def _ready(self) -> Session:
        latest = self._latest.get()
        if latest and latest[0].client:
            await latest[0].settled.wait()
        if not latest or latest[0].broken:
            latest[:] = [Session(self.endpoint, self._connect_timeout, self._listed)]
        session = latest[0]
        await session.settled.wait()
        if session.client is None:
            failure = Unauthorized if session.refusal == 401 else NotStarted
            raise failure(f"{self._server} cannot be reached: {session.problem}.")
        return session

    @asynccontextmanager
    async def _using(self) -> AsyncIterator[Session]:
        session = await self._ready()
        session.users += 1
        try:
            yield session
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise ToolError(f"{self._server} sent what is not a valid MCP result, at {where}. {_DOUBT}") from None
        except Exception as error:
            raise self._failure(error, session) from None
        finally:
            session.users -= 1
            if session.broken:
                session.retire()

    def _failure(self, error: Exception, session: Session) -> Exception:
        if sdk.message_of(error) == UNAUTHORIZED:
            return Unauthorized(f"{self._server} did not accept the credentials (HTTP 401), so the call was not made.")
        unknown, gone = sdk.is_unknown_session(error), sdk.is_disconnection(error)
        # Servers answer a session that they no longer know with 400 or 404.
        session.broken |= unknown or gone or session.refusal in (400, 404)
        if unknown or (gone and session.sent_nothing):
            return NotStarted(f"{self._server} went away before it took the request. The next call reconnects.")
        if gone:  # the call is never sent again, since the server may have acted on it
            return ToolError(
                f"{self._server} went away, and may or may not have acted on the request. The next call reconnects."
            )
        if isinstance(error, sdk.ProtocolError) and error.error.code == _PARSE_ERROR:  # the SDK's, too, for a reply
            return ToolError(
                f"{self._server} was not understood, or did not understand: {error.error.message}. {_DOUBT}"
            )
        if isinstance(error, sdk.ProtocolError):
            return ToolError(with_details(f"{self._server} gave an error: {error.error.message}", error.error.data))
        return error

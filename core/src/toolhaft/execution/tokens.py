"""Each user's own token, for the tools that call a service on their behalf."""

import asyncio
from collections.abc import Callable
from traceback import format_tb
from typing import Any

from toolhaft.concurrency import in_thread, one_at_a_time, settle
from toolhaft.errors import NotStarted, ToolError
from toolhaft.execution.failures import is_pause_signal, logger
from toolhaft.tools import Cache, ToolContext


class TokenSource:
    """Gives the token of the user who is calling. Both functions take the `ToolContext`, and may be async.

    `get` gives None for a user who has no token. `refresh` is called after a 401, once however many calls met it. It
    gives the new token, or saves it for `get` to find. A `ToolError` from either is shown to the model.
    """

    def __init__(self, get: Callable[..., Any], refresh: Callable[..., Any] | None = None, timeout: float = 30) -> None:
        self._get, self._refresh, self._timeout = get, refresh, timeout
        self._newer = Cache(ttl=86_400, max_entries=10_000).open()  # for a `get` that still gives the old token
        self._tried = Cache(ttl=5, max_entries=10_000).open()  # so that calls also share a refresh that failed

    async def __call__(self, ctx: ToolContext) -> str | None:
        given = await self._ask(self._get, ctx)
        return given and (self._newer.get((ctx.tenant, ctx.user, given)) or given)

    async def replacement(self, ctx: ToolContext, rejected: str) -> str | None:
        """The token to try in place of one that was answered with 401, or None if there is no other."""
        # It outlives a caller who gives up, since a refresh token may work only once.
        token = await asyncio.shield(self._refreshed(ctx, rejected))
        return None if token == rejected else token

    async def _refreshed(self, ctx: ToolContext, rejected: str) -> str | None:
        async with one_at_a_time((self, *(owner := (ctx.tenant, ctx.user)))):
            if self._refresh and await self(ctx) == rejected and not self._tried.get((*owner, rejected)):
                try:
                    if fresh := await self._ask(self._refresh, ctx):
                        self._newer.put((*owner, await self._ask(self._get, ctx)), fresh)
                finally:
                    self._tried.put((*owner, rejected), True)
            return await self(ctx)

    async def _ask(self, function: Callable[..., Any], ctx: ToolContext) -> str | None:
        try:
            async with asyncio.timeout(self._timeout):
                token: str | None = await settle(await in_thread(function, ctx))
            return token.strip() if token else None
        except ToolError as error:
            raise NotStarted(str(error)) from None
        except Exception as error:
            if is_pause_signal(error):
                raise
            where = "".join(format_tb(error.__traceback__))  # its text may quote a token
            logger.error("A token source raised %s:\n%s", type(error).__name__, where)
        raise NotStarted("The call was not made: this user's token could not be read or refreshed.")

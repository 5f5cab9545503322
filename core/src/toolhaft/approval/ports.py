"""The port protocol, and the ports that need no terminal."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, Protocol

from toolhaft.concurrency import detach, settle
from toolhaft.errors import ApprovalPending, ConfigError
from toolhaft.store import ApprovalDecision, ApprovalRequest, Store, open_store
from toolhaft.tools import is_async
from toolhaft.tools.options import require_numbers


class ApprovalPort(Protocol):
    """Gets the decision on a request, or raises `ApprovalPending` if there is none yet.

    Any object with this method is a port. It may also have any of the attributes of `PortSettings`.
    """

    async def request(self, request: ApprovalRequest, /) -> ApprovalDecision:
        """The decision on `request`."""


class PortSettings(NamedTuple):
    """The attributes that a port may have, with their defaults."""

    store: Store | None = None
    """Requests are recorded there before the port is asked."""
    expires_in: float | None = None
    """Seconds that a request stays open, unless its rule says otherwise."""
    allow_self_approval: bool = False
    """The user who made a call may approve it."""

    @classmethod
    def of(cls, port: ApprovalPort | None) -> PortSettings:
        """The settings of `port`."""
        return cls._make([getattr(port, name, default) for name, default in cls._field_defaults.items()])


def store_of(port: ApprovalPort | None) -> Store | None:
    return getattr(port, "store", None)


async def call_patiently(function: Callable[[ApprovalRequest], Any], request: ApprovalRequest) -> Any:
    """Call a function that may wait for a person, without blocking the loop or the process's exit."""
    if is_async(function):
        return await function(request)
    return await settle(await asyncio.wrap_future(detach(lambda: function(request))))


class CallbackApproval:
    """Asks a function, sync or async."""

    def __init__(
        self,
        callback: Callable[[ApprovalRequest], ApprovalDecision | Awaitable[ApprovalDecision]],
        *,
        allow_self_approval: bool = False,
    ) -> None:
        if not callable(callback):
            raise ConfigError("CallbackApproval takes a function of the request")
        self.callback = callback
        self.allow_self_approval = allow_self_approval

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        decision: ApprovalDecision = await call_patiently(self.callback, request)
        return decision


class StoreApproval:
    """Leaves requests in the store, where any process can decide them.

    Args:
        url: See `open_store`.
        wait: Seconds to wait for a decision, after which the call is pending.
        pause: Whether a pending call pauses the framework, where it can pause. If not, the model reads `pending`,
            and the host runs the call later with `Executor.resume`.
        expires_in: Seconds that a request stays open, unless its rule says otherwise.
        allow_self_approval: Let the user who made a call approve it.
    """

    def __init__(
        self,
        url: str | os.PathLike[str] | Store | None = None,
        wait: float = 0,
        *,
        pause: bool = True,
        expires_in: float | None = None,
        allow_self_approval: bool = False,
    ) -> None:
        self.store = open_store(url)
        self.wait = wait
        self.pause = pause
        self.expires_in = expires_in
        self.allow_self_approval = allow_self_approval
        require_numbers(self, "wait", zero=True)
        require_numbers(self, "expires_in")

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        counted = request.votes
        request = await self.store.database.offload(self.store.ledger.mirror, request)
        if request.status == "pending" and self.wait:
            request = await self.store.decided(request.id, self.wait)
        if request.status == "expired":
            return ApprovalDecision.deny("The request expired.")
        # If the executor keeps its requests in another store, it must be given each vote in turn.
        new = [each for each in request.votes if each not in counted]
        if new and not request.awaits_reviewer and request.status != "denied":
            return max(new, key=lambda vote: vote.reviewer is not None)
        if request.decision is None:
            raise ApprovalPending(request, self.pause)
        return request.decision


class DeferredApproval:
    """Decides nothing, so that the framework pauses and its `resolve_*` function asks the real port."""

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        raise ApprovalPending(request)

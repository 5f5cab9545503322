"""One interruption serves both a tool's own `needs_approval` and the executor's request."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from agents import RunContextWrapper

from toolhaft.execution import Bridge
from toolhaft.integrations.openai_agents.context import UpcomingCall
from toolhaft.integrations.openai_agents.tools import answers_in_place, must_pause

NeedsApproval = Callable[[RunContextWrapper[Any], Any, str], Awaitable[bool]]


def needs_approval(
    bridge: Bridge, setting: Any, own: NeedsApproval, arguments_of: Callable[[Any], Any], *, is_timed: bool = False
) -> Any:
    """The governed tool's `needs_approval`.

    Args:
        setting: The native tool's, which `own` evaluates.
        arguments_of: Gives the executor's arguments for the SDK's.
        is_timed: The SDK limits the call's time, so even a port that answers in place is asked before it starts.
    """
    if setting is False and not (bridge.may_ask and (is_timed or not answers_in_place(bridge.executor))):
        return False

    async def either(run: RunContextWrapper[Any], given: Any, call_id: str) -> bool:
        is_own = await own(run, given, call_id)
        if not bridge.may_ask:
            return is_own
        return await must_pause(bridge, arguments_of(given), UpcomingCall(run, call_id), anyway=is_own)

    return either

"""Hands each Toolhaft tool its call, by wrapping a private function of Haystack's Agent.

Haystack tells a tool nothing about its call. A `State` parameter makes a step's calls run one at a time, and
`inputs_from_state` copies the history for each call and can be overridden by the model.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from haystack.components.agents import State, tool_calling
from toolhaft.errors import IntegrationError
from toolhaft.execution import require_members, wrap_member
from toolhaft.integrations.haystack.calls import AgentCall, pending_calls

AGENT_CALL = "toolhaft_call"
SUPPORTED = "haystack-ai>=3.4,<3.5"
_NEEDED = {"tool", "tool_call_arguments", "state", "streaming_callback"}


@cache
def hand_calls_to(tool_class: type[Any]) -> None:
    """Have every Agent give tools of this class one `AgentCall` in place of their arguments. Others see no change."""
    require_members(tool_calling, "_prepare_tool_args", supported=SUPPORTED)
    if not inspect.signature(tool_calling._prepare_tool_args).parameters.keys() >= _NEEDED:
        raise IntegrationError(f"this Haystack runs tools in a way that is not supported; install {SUPPORTED}")

    def prepare_with_call(
        prepare: Callable[..., Any], *, tool: Any, tool_call_arguments: Any, state: State, **options: Any
    ) -> Any:
        if isinstance(tool, tool_class):
            for pending in pending_calls(state):
                if pending.call.arguments is tool_call_arguments and not pending.dispatched:
                    pending.dispatched = True
                    call = AgentCall(state, pending, options.get("streaming_callback"))
                    call.injected = tool.injected(prepare, state=state, **options)
                    return {AGENT_CALL: call}
        return prepare(tool=tool, tool_call_arguments=tool_call_arguments, state=state, **options)

    wrap_member(tool_calling, "_prepare_tool_args", prepare_with_call, supported=SUPPORTED)

"""The SDK's private members that hold a run's state."""

from __future__ import annotations

from typing import Any

from agents import FunctionTool, RunContextWrapper, RunState, ToolApprovalItem, run_context
from agents.tool_context import ToolContext as NativeContext

from toolhaft.execution import require_members

SUPPORTED = "openai-agents>=0.30,<0.31"
# No provider allows this as a tool's name.
_NOTES = "toolhaft notes/1"


def _private(owner: object, name: str) -> Any:
    require_members(owner, name, supported=SUPPORTED)
    return getattr(owner, name)


def notes_of(context: RunContextWrapper[Any]) -> dict[str, str]:
    """Text that stays with a run through `to_state` and its JSON. It names requests, and grants nothing.

    The SDK saves no run id and has no field for one, so the notes are the messages of an approval record.
    """
    records = _private(context, "_approvals")
    if _NOTES not in records:
        records[_NOTES] = _private(run_context, "_ApprovalRecord")()
    notes: dict[str, str] = _private(records[_NOTES], "rejection_messages")
    return notes


def paused_context(state: RunState[Any, Any], item: ToolApprovalItem) -> RunContextWrapper[Any]:
    """The context of the run that made the call. An agent used as a tool has its own."""
    while nested := _private(state, "_find_nested_approval_state")(item):
        state, item = nested
    context: RunContextWrapper[Any] = _private(state, "_context")
    return context


def is_agent_tool(tool: FunctionTool) -> bool:
    return bool(_private(tool, "_is_agent_tool"))


def set_custom_data(context: NativeContext[Any], data: dict[str, Any]) -> None:
    """Give the call's output item its `custom_data`. The public extractor would copy the output of every call."""
    context._custom_data = {**(_private(context, "_custom_data") or {}), **data}

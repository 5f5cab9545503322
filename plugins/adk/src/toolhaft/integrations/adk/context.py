"""A call's identity in ADK."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakValueDictionary

from google.adk.agents.context import Context
from google.adk.events import Event

from toolhaft import ToolContext
from toolhaft.tools import Place

TARGET = "adk"
"""The plugin's name, as `export_tools` takes it."""

# ADK tells a tool only its call's id, so calls that share one take their message's places in turn.
_taken: WeakValueDictionary[Place, Context] = WeakValueDictionary()


def bind_context(tool_context: Context) -> ToolContext:
    """The context of a call: its run is ADK's invocation, and its thread the session. It carries no approval."""
    # A tool that is a workflow's node gets a new call id on each resume, but keeps its path.
    is_node = tool_context.node is not None
    return ToolContext(
        run_id=tool_context.invocation_id,
        call_id=tool_context.node_path if is_node else tool_context.function_call_id,
        thread_id=tool_context.session.id,
        place=None if is_node else _place(tool_context),
        user=tool_context.user_id,
        state=tool_context.state.to_dict(),
        extras={TARGET: tool_context},
    )


def places_of(events: Sequence[Event], author: str, call_id: str | None) -> list[Place]:
    """Where an id stands in the author's latest message that has it."""
    for event in reversed(events):
        if event.author == author and event.content:
            found: list[Place] = [
                (event.id, index)
                for index, part in enumerate(event.content.parts or ())
                if part.function_call and part.function_call.id == call_id
            ]
            if found:
                return found
    return []


def _place(native: Context) -> Place | None:
    places = places_of(native.session.events, native.agent_name, native.function_call_id)
    if len(places) > 1:
        for place in places:
            if _taken.setdefault(place, native) is native:
                return place
    return places[0] if places else None

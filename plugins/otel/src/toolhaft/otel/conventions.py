"""The names and attributes that events take in OpenTelemetry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import to_json

from toolhaft import Event


class Operation(NamedTuple):
    """How one kind of work is named and measured."""

    name: str
    name_attribute: str
    fixed: Mapping[str, str]
    metric: str
    buckets: list[float]


_SHORT = [0.01 * 2**power for power in range(14)]
OPERATIONS = {
    "call": Operation(
        "execute_tool",
        "gen_ai.tool.name",
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "function"},
        "gen_ai.execute_tool.duration",
        _SHORT,
    ),
    "flow": Operation(
        "invoke_workflow",
        "gen_ai.workflow.name",
        {"gen_ai.operation.name": "invoke_workflow"},
        "gen_ai.invoke_workflow.duration",
        [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200],
    ),
    # The conventions name no step of a workflow.
    "node": Operation("node", "toolhaft.node.name", {}, "toolhaft.node.duration", _SHORT),
}

# Only what is listed leaves the process, so a field that the core adds later cannot leak.
_PLAIN = {
    "description": "gen_ai.tool.description",
    "flow": "gen_ai.workflow.name",
    **{
        key: f"toolhaft.{key}"
        for key in (
            "approved",
            "attempt",
            "changed",
            "completed",
            "delay",
            "fallback",
            "kind",
            "paused",
            "pending",
            "replayed",
            "request_id",
            "reviewer",
            "rule",
            "status",
            "step",
            "total",
        )
    },
}
_CONTENT = {
    "arguments": "gen_ai.tool.call.arguments",
    "result": "gen_ai.tool.call.result",
    **{key: f"toolhaft.{key}" for key in ("edited_args", "message", "reason", "summary", "values")},
}


def identity_attributes(event: Event) -> dict[str, Any]:
    attributes = {
        "gen_ai.conversation.id": event.thread_id,
        "gen_ai.tool.call.id": event.call_id if event.type.startswith("call.") else None,
        "toolhaft.run.id": event.run_id,
        "toolhaft.run.name": event.run_name,
        "toolhaft.tenant": event.tenant,
        "toolhaft.tags": event.tags,
    }
    return {name: value for name, value in attributes.items() if value}


def data_attributes(event: Event, with_content: bool) -> dict[str, Any]:
    names = _PLAIN | _CONTENT if with_content else _PLAIN
    return {
        names[key]: to_json(value, fallback=str).decode() if isinstance(value, Mapping) else value
        for key, value in event.data.items()
        if key in names and value is not None
    }


def error_type(event: Event) -> str | None:
    """Why the work failed, if it did. Waiting for a person, or being refused by one, is no failure."""
    if event.type == "call.finished":
        return None if event.data["kind"] in ("pending", "denied") else event.data["kind"]
    if event.type == "call.interrupted":
        return None if event.data["paused"] else "cancelled"
    return event.data.get("error")

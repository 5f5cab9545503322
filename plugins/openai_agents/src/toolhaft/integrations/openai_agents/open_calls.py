"""Lets the model read `pending` where the SDK would lose a paused call. It has no hook for either case.

When a chat goes on, the SDK drops each call that has no output, so the model would make it again. And the pause of a
run that a tool has started by hand never reaches the outer run.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from agents.result import RunResultBase
from agents.run_internal import session_persistence, tool_execution

from toolhaft import ToolContext, current_context, open_store
from toolhaft.execution import Bridge, left_pending, wrap_member
from toolhaft.integrations.openai_agents.context import UpcomingCall
from toolhaft.integrations.openai_agents.internals import SUPPORTED, is_agent_tool, paused_context
from toolhaft.store import open_stores

inside_a_tool: ContextVar[bool] = ContextVar("toolhaft_inside_a_tool", default=False)
"""Not set by `Agent.as_tool`, which passes a pause on."""
_exported: WeakValueDictionary[int, Bridge] = WeakValueDictionary()


def note_export(bridge: Bridge) -> None:
    _exported[id(bridge)] = bridge


@cache
def watch_open_calls() -> None:
    wrap_member(tool_execution, "_invoke_function_tool_with_metadata", _invoke, supported=SUPPORTED)
    wrap_member(RunResultBase, "to_input_list", _input_list, supported=SUPPORTED)
    wrap_member(session_persistence, "drop_orphan_function_calls", _session_history, supported=SUPPORTED)


async def _invoke(original: Callable[..., Any], *, function_tool: Any, **kwargs: Any) -> Any:
    token = inside_a_tool.set(inside_a_tool.get() or not is_agent_tool(function_tool))
    try:
        return await original(function_tool=function_tool, **kwargs)
    finally:
        inside_a_tool.reset(token)


def _input_list(original: Callable[..., list[Any]], result: Any, **options: Any) -> list[Any]:
    items = original(result, **options)
    if not getattr(result, "interruptions", None):
        return items
    state = result.to_state()
    requests = {
        item.call_id: request_id
        for item in state.get_interruptions()
        if (request_id := UpcomingCall(paused_context(state, item), item.call_id).request_id)
    }
    calls = _unanswered([item.to_input_item() for item in result.new_items if item.type == "tool_call_item"], items)
    # The call of an agent used as a tool waits on that agent's calls, which have other ids.
    of_sub_agents = [request for call_id, request in requests.items() if call_id not in calls]
    for call_id, call in calls.items():
        if waits_on := [requests[call_id]] if call_id in requests else of_sub_agents:
            # With its id, the Responses API would want the reasoning before it, which the SDK has dropped.
            items += [{key: value for key, value in call.items() if key != "id"}, _output(call_id, waits_on)]
    return items


def _session_history(original: Callable[..., list[Any]], items: list[Any], **options: Any) -> list[Any]:
    if options.get("pruning_indexes") is None:  # these items are about to be stored, not sent
        return original(items, **options)
    outputs = {
        call_id: _output(call_id, [request_id])
        for call_id, call in _unanswered(items, items).items()
        if (request_id := _request_of(call))
    }
    # The options hold indexes, so the outputs go last until the SDK has read them.
    kept = original([*items, *outputs.values()], **options)
    ordered: list[Any] = []
    due: list[Any] = []
    for item in kept[: len(kept) - len(outputs)]:
        if item.get("type") != "function_call":
            ordered += due
            due = []
        elif output := outputs.pop(item["call_id"], None):
            due.append(output)
        ordered.append(item)
    return ordered + due


def _unanswered(calls: list[Any], history: list[Any]) -> dict[str, dict[str, Any]]:
    answered = {item["call_id"] for item in history if item.get("type") == "function_call_output"}
    return {
        item["call_id"]: item
        for item in calls
        if item.get("type") == "function_call" and item["call_id"] not in answered
    }


def _request_of(call: dict[str, Any]) -> str | None:
    """A session keeps nothing of a pause, so the request is looked up, among those of this tenant and user.

    A session is not told whose tools will run either. Any executor that exports the tool may have bound the caller.
    """
    here = current_context()
    bridges = [each for ref in _exported.valuerefs() if (each := ref()) and each.spec.portable_name == call["name"]]
    tools = {call["name"], *(each.spec.name for each in bridges)}
    hosts = (each.executor.host_context() for each in bridges)
    callers = {_caller(here), *(_caller(host) for host in hosts if here.tenant in (None, host.tenant))}
    found: dict[tuple[str | None, ...], str] = {}
    for store in dict.fromkeys([open_store(), *open_stores()]):
        if store.database.exists():
            for request in store.requests(call_id=call["call_id"], tenant=_caller(here)[0], limit=None):
                if (request.tenant, request.user) in callers and request.tool in tools:
                    found.setdefault((request.tenant, request.user), request.id)
    return next(iter(found.values())) if len(found) == 1 else found.get(_caller(here))


def _caller(ctx: ToolContext) -> tuple[str | None, ...]:
    return tuple(None if each is None else str(each) for each in (ctx.tenant, ctx.user))


def _output(call_id: str, request_ids: list[str]) -> dict[str, Any]:
    return {"type": "function_call_output", "call_id": call_id, "output": left_pending(*request_ids).text}

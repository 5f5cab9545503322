"""A pending approval as ADK's tool confirmation, and the answers to those."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from google.adk.agents.context import Context
from google.adk.events import Event
from google.adk.tools._forwarding_artifact_service import ForwardingArtifactService
from google.genai import types

from toolhaft import (
    ApprovalDecision,
    ApprovalPort,
    ApprovalRequest,
    CallbackApproval,
    Executor,
    ToolContext,
    ToolRegistry,
    ToolResult,
)
from toolhaft.approval import question_of, request_id_in
from toolhaft.errors import ToolUsageError
from toolhaft.execution import HeldCall, resolve_calls
from toolhaft.integrations.adk.context import places_of
from toolhaft.tools import ToolLike

REQUEST_CONFIRMATION = "adk_request_confirmation"
REQUEST_INPUT = "adk_request_input"
_DECLINED = "It was declined in ADK."


def question(request: ApprovalRequest) -> tuple[str, dict[str, Any]]:
    """The line and the payload that ADK shows for a request."""
    return request.summary or f"Approve {request.tool}?", question_of(request)


def pause(native: Context, request: ApprovalRequest) -> None:
    """Stop the run at this call. Where ADK could not resume it, the call is left parked and the run goes on."""
    # `AgentTool` throws its agent's session away. Only such a run has this artifact service.
    if isinstance(native.get_invocation_context().artifact_service, ForwardingArtifactService):
        return
    if native.node is None:
        # An agent resumes a call once, and finds it by its id.
        has_twin = len(places_of(native.session.events, native.agent_name, native.function_call_id)) > 1
        if has_twin or native.tool_confirmation or not native.function_call_id:
            return
    hint, payload = question(request)
    native.request_confirmation(hint=hint, payload=payload)
    native.actions.skip_summarization = True


def is_declined(native: Context) -> bool:
    return native.tool_confirmation is not None and not native.tool_confirmation.confirmed


def answers_our_pause(native: Context) -> bool:
    """Whether the call has a confirmation that was asked for a request, and not by the tool itself."""
    return native.tool_confirmation is not None and _paused_on(native) is not None


def _paused_on(native: Context) -> str | None:
    calls = (call for event in reversed(native.session.events) for call in event.get_function_calls())
    return next((_request_id(call) for call in calls if _is_about(call, native)), None)


async def record_decline(native: Context, executor: Executor) -> ToolResult | None:
    """Make ADK's "no" the decision on the call's open request. Gives the refusal, unless the gate now will."""
    if request_id := _paused_on(native):
        port = CallbackApproval(lambda request: ApprovalDecision.deny(_DECLINED))
        [verdict] = await resolve_calls(port, [HeldCall(name="", request_id=request_id, executor=executor)])
        if verdict.outcome == "blocked":
            return None
    return ToolResult.failure("denied", f"The call was denied: {_DECLINED}")


async def resolve_confirmations(
    events: Iterable[Event], port: ApprovalPort, registry: Iterable[ToolLike] = (), *, user_id: str | None = None
) -> types.Content | None:
    """Get from `port` a decision on each open confirmation, and give the message that resumes the run.

    Args:
        events: Those that the runner has given, or all of the session's.
        registry: Needed only for Toolhaft tools that a callback of yours has paused. Other tools are asked about with
            their raw arguments, and cannot be edited.
        user_id: The run's ADK user, for the confirmations that Toolhaft did not raise.

    Returns:
        None if no confirmation is open.

    Raises:
        ApprovalPending: A decision is still open. Every call was asked about, and no approval was used.
        ToolUsageError: The open confirmations belong to several invocations, or to none.
    """
    events, tools = list(events), ToolRegistry(registry)
    waiting = _open_confirmations(events)
    if not waiting:
        return None
    invocations = {event.invocation_id for event, _ in waiting}
    if not all(invocations):
        raise ToolUsageError("an open confirmation has no invocation id; pass the events as the runner gave them")
    if len(invocations) > 1:
        raise ToolUsageError(
            f"the open confirmations come from {len(invocations)} invocations, and ADK takes the answers of one "
            "per message; pass the events of one"
        )
    verdicts = await resolve_calls(port, [_held(call, event, events, tools, user_id) for event, call in waiting])
    answers = [
        types.FunctionResponse(id=call.id, name=call.name, response={"confirmed": verdict.outcome == "run"})
        for (_, call), verdict in zip(waiting, verdicts, strict=True)
    ]
    return types.Content(role="user", parts=[types.Part(function_response=answer) for answer in answers])


def waiting_request_ids(events: Sequence[Event]) -> list[str]:
    """The requests on which Toolhaft tools have paused the run."""
    return [request_id for _, call in _open_confirmations(events) if (request_id := _request_id(call))]


def _open_confirmations(events: Sequence[Event]) -> list[tuple[Event, types.FunctionCall]]:
    waiting: dict[str | None, tuple[Event, types.FunctionCall]] = {}
    # A runner does not yield the user's answer. A call responds as it pauses, so a second response shows one.
    confirmation_of: dict[object, str | None] = {}
    responded = set()
    for event in events:
        if not isinstance(event, Event):
            raise ToolUsageError(f"events must be ADK Events, not {type(event).__name__}")
        run = (event.invocation_id, event.author)
        for call in event.get_function_calls():
            responded.discard((run, call.id))
            if call.name == REQUEST_CONFIRMATION or _request_id(call):
                waiting[call.id] = (event, call)
                confirmation_of[run, _argument(call, "originalFunctionCall", "id")] = call.id
        for response in event.get_function_responses():
            waiting.pop(response.id, None)
            if (run, response.id) in responded:
                waiting.pop(confirmation_of.get((run, response.id)), None)
        responded |= {(run, response.id) for response in event.get_function_responses()}
    return list(waiting.values())


def _held(
    call: types.FunctionCall, event: Event, events: Sequence[Event], tools: ToolRegistry, user_id: str | None
) -> HeldCall:
    original = types.FunctionCall.model_validate(_argument(call, "originalFunctionCall") or {})
    name = original.name or ""
    if request_id := _request_id(call):
        return HeldCall(name=name, request_id=request_id)
    place = next(iter(places_of(events, event.author, original.id)), None)
    ctx = ToolContext(run_id=event.invocation_id, call_id=original.id, place=place, user=user_id)
    return HeldCall(name=name, arguments=original.args or {}, ctx=ctx, spec=tools.get(name))


def _request_id(call: types.FunctionCall) -> str | None:
    """The request behind a confirmation of an agent's tool, or of a tool that is a workflow's node."""
    if call.name == REQUEST_CONFIRMATION:
        return request_id_in(_argument(call, "toolConfirmation", "payload"))
    return request_id_in(_argument(call, "payload", "confirmation_payload")) if call.name == REQUEST_INPUT else None


def _is_about(call: types.FunctionCall, native: Context) -> bool:
    if native.node is not None:
        return call.name == REQUEST_INPUT and str(call.id).endswith(f":{native.node_path}")
    return (
        call.name == REQUEST_CONFIRMATION and _argument(call, "originalFunctionCall", "id") == native.function_call_id
    )


def _argument(call: types.FunctionCall, *path: str) -> Any:
    value: Any = call.args
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value

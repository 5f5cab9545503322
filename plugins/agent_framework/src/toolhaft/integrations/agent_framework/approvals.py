"""Answers the approval requests on which a run has paused."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from agent_framework import AgentResponse, AgentSession, ChatResponse, Content
from toolhaft import ApprovalPort, Executor, ToolRegistry
from toolhaft.errors import ToolUsageError
from toolhaft.execution import HeldCall, resolve_calls
from toolhaft.integrations.agent_framework.context import REFUSALS, TARGET, TWINS, arguments_of, in_session, note
from toolhaft.tools import ToolLike


async def resolve_approvals(
    response: AgentResponse[Any] | ChatResponse[Any],
    port: ApprovalPort,
    registry: Iterable[ToolLike],
    *,
    session: AgentSession | None = None,
    executor: Executor | None = None,
    function_invocation_kwargs: Mapping[str, Any] | None = None,
) -> list[Content]:
    """Get from `port` a decision on each approval request of `response`, and give the responses that resume the run.

    A call that may not run is rejected. With `agent_framework_middleware`, the model also reads why.

    Args:
        session: The paused run's session. It must also be given to the run that resumes.
        executor: The one that the tools were made with, so that its guards and store apply.
        function_invocation_kwargs: The run's, if a confirm rule or a hidden argument reads them.

    Raises:
        ApprovalPending: A decision is still open. Every call was asked first, and no approval was used.
        ToolUsageError: There is no session, or a reviewer edited a call to one of the framework's own tools.
    """
    if not isinstance(response, AgentResponse | ChatResponse):
        raise ToolUsageError(f"response must be a paused run's AgentResponse, not a {type(response).__name__}")
    waiting = [
        (content, content.function_call)
        for message in response.messages
        for content in message.contents
        if content.type == "function_approval_request" and content.function_call
    ]
    if not waiting:
        return []
    if session is None:
        raise ToolUsageError(
            "Agent Framework drops an approval that has no session: "
            "pass one session=agent.create_session() to both runs and to resolve_approvals"
        )
    specs = {spec.portable_name: spec for spec in ToolRegistry(registry).for_target(TARGET)}
    calls = [call for _, call in waiting]
    note(session, TWINS, _twins(calls))
    held = [
        HeldCall(
            name=call.name or "",
            arguments=arguments_of(call, call.parse_arguments()),
            ctx=in_session(session, call.call_id, call.id, function_invocation_kwargs or {}),
            # A provider runs a hosted tool itself, even one that is named like one of ours.
            spec=None if call.hosted or "server_label" in call.additional_properties else specs.get(call.name or ""),
            executor=executor,
        )
        for call in calls
    ]
    answered = list(zip(waiting, await resolve_calls(port, held), strict=True))
    note(session, REFUSALS, {call.id: verdict.result.text for (_, call), verdict in answered if verdict.result})
    return [request.to_function_approval_response(verdict.outcome == "run") for (request, _), verdict in answered]


def _twins(calls: list[Content]) -> dict[str | None, list[Any]]:
    """The place of each call that equals an earlier one of its turn: beside that call, and so no repeat of it."""
    sent = [(call.name, call.parse_arguments()) for call in calls]
    firsts = [calls[sent.index(each)] for each in sent]
    return {call.id: [firsts[index].id, index] for index, call in enumerate(calls) if firsts[index] is not call}

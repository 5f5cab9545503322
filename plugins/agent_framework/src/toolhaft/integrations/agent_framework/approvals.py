"""Answers the approval requests on which a run has paused."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from agent_framework import AgentResponse, AgentSession, ChatResponse, Content
from toolhaft import ApprovalPort, Executor, ToolRegistry, current_context
from toolhaft.errors import ToolUsageError
from toolhaft.execution import HeldCall, resolve_calls
from toolhaft.integrations.agent_framework.context import TARGET, arguments_of, in_session, place_of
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

    A Toolhaft call is always handed on, a denied one too: the executor refuses it, and tells the model why.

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
    if waiting and session is None:
        raise ToolUsageError(
            "Agent Framework drops an approval that has no session: "
            "pass one session=agent.create_session() to both runs and to resolve_approvals"
        )
    specs = {spec.name: spec for spec in ToolRegistry(registry).for_target(TARGET)}
    held = []
    for _, call in waiting:
        name = call.name or ""
        ctx = in_session(session, call.call_id, place_of(call.id, paused=True), function_invocation_kwargs or {})
        # A provider runs a hosted tool itself, even one that is named like one of ours.
        spec = None if call.hosted or "server_label" in call.additional_properties else specs.get(name)
        arguments = arguments_of(call, call.parse_arguments())
        held.append(
            HeldCall(
                name=name,
                arguments=arguments,
                ctx=current_context().over(ctx),
                # A tool with no rule never pauses a run, so that request is for a namesake of the framework's own.
                spec=spec if spec and spec.confirm else None,
                executor=executor,
            )
        )
    verdicts = await resolve_calls(port, held)
    return [
        request.to_function_approval_response(approved=call.spec is not None or verdict.outcome == "run")
        for (request, _), call, verdict in zip(waiting, held, verdicts, strict=True)
    ]

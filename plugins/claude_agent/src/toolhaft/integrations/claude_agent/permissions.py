"""Answers Claude Code's permission requests from an approval port."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from claude_agent_sdk import (
    CanUseTool,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from toolhaft import ApprovalPending, ApprovalPort, Executor, ToolContext, ToolRegistry, ToolResult, default_executor
from toolhaft.execution import HeldCall, Verdict, mint_id, resolve_calls
from toolhaft.integrations.claude_agent.callers import senders_context, unknown_caller_refusal, watch_clients
from toolhaft.integrations.claude_agent.tools import (
    DEFAULT_SERVER,
    TARGET,
    check_server_name,
    claude_name,
)
from toolhaft.tools import ToolLike


def permission_for(verdict: Verdict) -> PermissionResult:
    if verdict.result:
        return PermissionResultDeny(message=verdict.result.text)
    decision = verdict.request and verdict.request.decision
    edit = decision.edited_args if decision else None
    return PermissionResultAllow(updated_input=None if edit is None else dict(edit))


async def ask_once(port: ApprovalPort, call: HeldCall) -> PermissionResult:
    """Ask about a call that no executor will claim. Allowing it uses its approval up."""
    try:
        [verdict] = await resolve_calls(port, [call], foreign_edits=True)
    except ApprovalPending as pending:
        message = f"The call has not run: {pending}. After a person has decided, make the same call again."
        return PermissionResultDeny(message=ToolResult.failure("pending", message).text)
    return permission_for(verdict)


def for_sender(gate: CanUseTool, executor: Executor | None) -> CanUseTool:
    """`gate`, asked in the context of the query's sender, and not at all if that cannot be told."""
    watch_clients()

    async def checked(name: str, arguments: dict[str, Any], context: ToolPermissionContext) -> PermissionResult:
        if refusal := unknown_caller_refusal(executor or default_executor()):
            return PermissionResultDeny(message=refusal.text)
        with senders_context():
            return await gate(name, arguments, context)

    return checked


def can_use_tool(
    port: ApprovalPort, registry: Iterable[ToolLike], *, server: str = DEFAULT_SERVER, executor: Executor | None = None
) -> CanUseTool:
    """A gate that only gives permission, so the executor's port is asked again when a confirm tool runs.

    `port` is asked about the registry's tools when their rule says so, and about every other tool.
    """
    check_server_name(server)
    specs = {claude_name(server, spec.portable_name): spec for spec in ToolRegistry(registry).for_target(TARGET)}
    run_id = mint_id()

    async def gate(name: str, arguments: dict[str, Any], context: ToolPermissionContext) -> PermissionResult:
        # With a place of its own, no executor's call can be mistaken for this one.
        ctx = ToolContext(run_id=run_id, call_id=context.tool_use_id, place=(mint_id(), 0), extras={TARGET: context})
        if spec := specs.get(name):
            if (verdict := await (executor or default_executor()).check(spec, arguments, ctx)).outcome != "ask":
                return permission_for(verdict)
            name = spec.name
        return await ask_once(port, HeldCall(name=name, arguments=arguments, ctx=ctx, executor=executor))

    return for_sender(gate, executor)

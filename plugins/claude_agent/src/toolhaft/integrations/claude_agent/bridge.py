"""A server and a gate that name each call alike, so that its reviewer is asked once."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from claude_agent_sdk import (
    CanUseTool,
    HookJSONOutput,
    HookMatcher,
    McpSdkServerConfig,
    PermissionResult,
    PermissionResultAllow,
    ToolPermissionContext,
)
from claude_agent_sdk.types import HookEvent

from toolhaft import ApprovalPort, Executor, IntegrationError, ToolContext
from toolhaft.execution import Bridge, HeldCall, mint_id
from toolhaft.integrations.claude_agent.permissions import ask_once, for_sender, permission_for
from toolhaft.integrations.claude_agent.replies import arguments_to_run
from toolhaft.integrations.claude_agent.tools import (
    DEFAULT_SERVER,
    TARGET,
    bridges_of,
    claude_name,
    server_config,
)
from toolhaft.tools import ToolLike

_SUPPORTED = {"claude-agent-sdk": ((0, 2, 205), (0, 3)), "mcp": ((2, 3), (3,))}


@dataclass(frozen=True)
class ClaudeSdkBridge:
    """For one session: `ClaudeAgentOptions(mcp_servers={name: server}, can_use_tool=can_use_tool, hooks=hooks)`."""

    name: str
    server: McpSdkServerConfig
    can_use_tool: CanUseTool
    hooks: dict[HookEvent, list[HookMatcher]]


class _SessionGate:
    """Decisions are in the store, under each call's identity. The turn is part of that, so none outlives it."""

    def __init__(self, bridges: dict[str, Bridge], port: ApprovalPort, executor: Executor | None) -> None:
        self._bridges, self._port, self._executor = bridges, port, executor
        self._id = mint_id()
        self._turn = 0
        self._edits: dict[str | None, tuple[dict[str, Any], dict[str, Any]]] = {}
        """By tool_use_id: a reviewer's input, and the model's, under which the request is filed."""

    async def end_turn(self, *hook_arguments: object) -> HookJSONOutput:
        self._turn += 1
        self._edits.clear()
        return {}

    def _context(self, tool_use_id: str | None) -> ToolContext:
        place = f"{self._turn}/{tool_use_id or mint_id()}"
        return ToolContext(run_id=self._id, call_id=tool_use_id, place=(place, 0))

    async def gate(self, name: str, arguments: dict[str, Any], context: ToolPermissionContext) -> PermissionResult:
        ctx = self._context(context.tool_use_id)
        ctx.extras = {TARGET: context}
        if (bridge := self._bridges.get(name)) is None:
            return await ask_once(
                self._port, HeldCall(name=name, arguments=arguments, ctx=ctx, executor=self._executor)
            )
        if not context.tool_use_id:
            # No call could claim this approval, so the question is left to the executor's port.
            return PermissionResultAllow()
        checked = arguments_to_run(bridge.spec.portable_name, context.tool_use_id, arguments)
        permission = permission_for(await bridge.review(checked, ctx, self._port))
        if permission.behavior == "allow" and permission.updated_input is not None:
            self._edits[context.tool_use_id] = permission.updated_input, arguments
        return permission

    def identify(self, connection: str, tool_use_id: str | None, arguments: dict[str, Any]) -> tuple[ToolContext, Any]:
        ctx = self._context(tool_use_id)
        # The gate's calls have no thread, so one that skipped it cannot pass for a repeat of one that it parked.
        ctx.thread_id = self._id
        edited, original = self._edits.get(tool_use_id, (None, None))
        return ctx, original if arguments == edited else arguments


def claude_sdk_bridge(
    registry: Iterable[ToolLike], port: ApprovalPort, *, executor: Executor | None = None, name: str = DEFAULT_SERVER
) -> ClaudeSdkBridge:
    """A server with its gate. One bridge is one run.

    The gate asks `port` about the registry's tools when their rule says so, and about every other tool. A call that
    comes without the gate's approval, or without its id, is decided by the executor's own port.

    Raises:
        IntegrationError: The SDK or `mcp` is outside the supported range.
    """
    _check_versions()
    bridges = bridges_of(registry, executor)
    session = _SessionGate({claude_name(name, bridge.spec.portable_name): bridge for bridge in bridges}, port, executor)
    ends: tuple[HookEvent, ...] = ("Stop", "UserPromptSubmit")
    hooks = {event: [HookMatcher(hooks=[session.end_turn])] for event in ends}
    return ClaudeSdkBridge(
        name, server_config(bridges, name, session.identify), for_sender(session.gate, executor), hooks
    )


def _check_versions() -> None:
    for package, (oldest, limit) in _SUPPORTED.items():
        installed = version(package)
        if not oldest <= tuple(map(int, re.findall(r"\d+", installed)[:3])) < limit:
            wanted = ">={},<{}".format(*(".".join(map(str, bound)) for bound in (oldest, limit)))
            raise IntegrationError(f"claude_sdk_bridge needs {package}{wanted}, and {installed} is installed")

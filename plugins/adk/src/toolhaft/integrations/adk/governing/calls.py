"""One call of a governed tool."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.context import Context
from google.adk.flows.llm_flows.tools._error_handler import run_on_tool_error_callbacks
from google.adk.tools._confirmation_utils import apply_confirmation_gate
from google.adk.tools.base_tool import BaseTool
from google.adk.workflow._errors import NodeInterruptedError

from toolhaft import NotStarted
from toolhaft.execution import NativeBridge, PauseSignal, register_pause_signal
from toolhaft.integrations.adk.confirmations import answers_our_pause, is_declined, pause, record_decline
from toolhaft.integrations.adk.cut_off import unless_cut_off
from toolhaft.integrations.adk.governing.outputs import Output, answer
from toolhaft.integrations.adk.governing.resuming import note_wait
from toolhaft.integrations.adk.responses import respond

register_pause_signal(NodeInterruptedError)


class _ToolPaused(PauseSignal):
    """The tool wants a confirmation or a credential. ADK will call it again, so its approval must be kept."""

    def __init__(self, response: Any) -> None:
        self.response = response


async def call(bridge: NativeBridge, tool: BaseTool, args: dict[str, Any], native: Context) -> Any:
    args, is_ours = unless_cut_off(args, native), answers_our_pause(native)
    if is_ours and is_declined(native) and (refusal := await record_decline(native, bridge.executor)):
        return respond(refusal, native)
    if bridge.may_ask and not is_ours and (held := await _held_for_confirmation(bridge, tool, args, native)):
        return held
    try:
        outcome = await bridge.call(args, native, partial(_proceed, bridge, tool, native, is_ours))
    except _ToolPaused as paused:
        note_wait(native)
        return paused.response
    response = answer(outcome, native)
    if tool.is_long_running and outcome.output and not outcome.output.response:
        note_wait(native)
        return outcome.output.response  # any response would be taken for the result
    return response


async def _held_for_confirmation(
    bridge: NativeBridge, tool: BaseTool, args: dict[str, Any], native: Context
) -> dict[str, Any] | None:
    """ADK's gate for `require_confirmation`. If a policy asks too, one confirmation serves both."""
    if (response := await apply_confirmation_gate(tool, args, native)) is None or native.tool_confirmation:
        return response
    verdict = await bridge.review(args, native)
    if verdict.result:
        native.actions.requested_tool_confirmations.clear()
        return respond(verdict.result, native)
    native.actions.skip_summarization = True
    if verdict.request:
        pause(native, verdict.request)
    return response


async def _proceed(
    bridge: NativeBridge, tool: BaseTool, native: Context, is_ours: bool, args: dict[str, Any]
) -> Output:
    if bridge.may_rewrite and _streams(tool) and native.get_invocation_context().live_request_queue:
        raise NotStarted("The tool streams to a live session, where no policy could check what it says.")
    if is_ours:
        if await tool.check_require_confirmation(args, native) is not True:
            native.tool_confirmation = None  # a tool that asks by itself must not take our answer for its own
        if gated := await apply_confirmation_gate(tool, args, native):
            return Output(gated)
    earlier_state = dict(native.actions.state_delta)
    try:
        output = Output(await tool.run_async(args=args, tool_context=native))
    except Exception as error:
        if (handled := await _handled_by_the_host(tool, args, native, error)) is None:
            raise
        output = Output(handled, failed=True)
    if native.actions.requested_tool_confirmations or native.actions.requested_auth_configs:
        raise _ToolPaused(output.response)
    return output.with_actions(native.actions, earlier_state)


async def _handled_by_the_host(tool: BaseTool, args: dict[str, Any], native: Context, error: Exception) -> Any:
    invocation = native.get_invocation_context()
    if not isinstance(invocation.agent, LlmAgent):
        return await invocation.plugin_manager.run_on_tool_error_callback(
            tool=tool, tool_args=args, tool_context=native, error=error
        )
    return await run_on_tool_error_callbacks(
        invocation_context=invocation,
        agent=invocation.agent,
        tool=tool,
        tool_args=args,
        tool_context=native,
        error=error,
    )


def _streams(tool: BaseTool) -> bool:
    return inspect.isasyncgenfunction(getattr(tool, "func", None))

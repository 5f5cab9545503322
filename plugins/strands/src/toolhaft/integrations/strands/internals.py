"""Every change to Strands, and every import of its private names.

A tool cannot add a middleware to its agent, or see a prompt that Strands refuses, so the first export wraps three
of its functions. They leave an agent that has no Toolhaft call as it is.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from strands import Agent, interrupt
from strands.agent._agent_as_tool import _AgentAsTool
from strands.event_loop import event_loop
from strands.middleware import InvokeModelStage
from strands.types._events import ToolInterruptEvent, ToolStreamEvent
from toolhaft.approval import request_id_in
from toolhaft.execution import left_pending, wrap_member
from toolhaft.integrations.strands.cut_off import void_broken_calls

__all__ = ["AgentAsTool", "ToolInterruptEvent", "ToolStreamEvent", "install"]

AgentAsTool = _AgentAsTool
SUPPORTED = "strands-agents>=1.72,<1.73"
_MOVING_ON = "toolhaft_moving_on"


@cache
def install() -> None:
    wrap_member(event_loop, "_handle_model_execution", _with_middleware, supported=SUPPORTED)
    wrap_member(interrupt._InterruptState, "resume", _accept_new_message, supported=SUPPORTED)
    wrap_member(Agent, "_convert_prompt_to_messages", _close_open_calls, supported=SUPPORTED)


def _with_middleware(original: Callable[..., Any], agent: Agent, *args: Any, **kwargs: Any) -> Any:
    if not vars(agent).get("toolhaft_checks_replies"):
        vars(agent)["toolhaft_checks_replies"] = True
        agent.add_middleware(InvokeModelStage, void_broken_calls)
    return original(agent, *args, **kwargs)


def _accept_new_message(original: Callable[..., None], state: Any, prompt: Any) -> None:
    """Strands takes only answers while it is paused. If it waits for our approvals alone, a message will do too."""
    is_message = isinstance(prompt, str | list) and prompt and not any(map(_is_answer, prompt))
    waiting = _open_questions(state) if state.activated and state.pending_tool_execution else []
    if is_message and waiting and all(map(request_id_in, waiting)):
        state.context[_MOVING_ON] = True
    else:
        original(state, prompt)


async def _close_open_calls(original: Callable[..., Any], agent: Agent, prompt: Any) -> Any:
    state: Any = agent._interrupt_state
    if state.context.pop(_MOVING_ON, False):
        paused, questions = state.pending_tool_execution, _open_questions(state)
        finished = {result["toolUseId"]: result for result in paused.completed_tool_results}
        ids = [block["toolUse"]["toolUseId"] for block in paused.assistant_message["content"] if "toolUse" in block]
        content: Any = [{"toolResult": finished.get(each) or _pending(each, ids, questions)} for each in ids]
        state.deactivate()
        await agent._append_messages({"role": "user", "content": content})
    return await original(agent, prompt)


def _is_answer(block: object) -> bool:
    return isinstance(block, dict) and "interruptResponse" in block


def _open_questions(state: Any) -> list[Any]:
    return [each.reason for each in state.interrupts.values() if each.response is None]


def _pending(call_id: str, call_ids: list[str], questions: list[Any]) -> dict[str, Any]:
    own = [each for each in questions if each["call_id"] == call_id]
    # The call of an agent used as a tool waits on that agent's calls, which have other ids.
    of_sub_agents = [each for each in questions if each["call_id"] not in call_ids]
    result = left_pending(*(each["request_id"] for each in own or of_sub_agents or questions))
    return {"toolUseId": call_id, "status": "error", "content": [{"text": result.text}]}

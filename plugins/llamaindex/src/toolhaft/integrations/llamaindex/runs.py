"""The host's side of a pause: noticing it, saving the run, and going on."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory, ChatMemoryBuffer
from workflows import Context
from workflows.context.state_store import UnserializableKeyWarning
from workflows.events import HumanResponseEvent, WorkflowIdleEvent
from workflows.handler import WorkflowHandler

from toolhaft import ApprovalPort
from toolhaft.errors import ToolUsageError
from toolhaft.execution import HeldCall, resolve_calls
from toolhaft.integrations.llamaindex.events import ApprovalRequiredEvent
from toolhaft.integrations.llamaindex.step import questions_of

_VERSION = 1


async def wait_for_pause(handler: WorkflowHandler) -> list[ApprovalRequiredEvent]:
    """Read the run's events until only approvals hold it up, and give those. Empty once the run has ended."""
    async for event in handler.stream_events(expose_internal=True):
        if isinstance(event, WorkflowIdleEvent) and (questions := questions_of(handler.run_id)):
            return questions
    return []


async def resolve_approvals(handler: WorkflowHandler, port: ApprovalPort) -> None:
    """Get from `port` each decision that the run waits for, and wake it.

    Raises:
        ApprovalPending: A decision is still open.
    """
    questions = questions_of(handler.run_id)
    await resolve_calls(port, [HeldCall(name=each.tool, request_id=each.request_id) for each in questions])
    for each in questions:
        await handler.send_event(HumanResponseEvent(request_id=each.request_id))  # type: ignore[call-arg]


async def snapshot_run(handler: WorkflowHandler) -> dict[str, Any]:
    """A paused run as JSON values, with the messages that `Context.to_dict` may leave out."""
    memory: BaseMemory = await handler.ctx.store.get("memory")
    messages = [message.model_dump(mode="json") for message in await memory.aget_all()]
    with warnings.catch_warnings(action="ignore", category=UnserializableKeyWarning):
        context = handler.ctx.to_dict()
    limit = getattr(memory, "token_limit", None)
    return {"version": _VERSION, "context": context, "messages": messages, "token_limit": limit}


async def resume_run(
    agent: BaseWorkflowAgent | AgentWorkflow,
    snapshot: Mapping[str, Any],
    *,
    memory: BaseMemory | None = None,
    user_msg: str | ChatMessage | None = None,
) -> WorkflowHandler:
    """Go on from `snapshot_run`. Each waiting call finds its decision in the store, or waits again.

    Args:
        memory: Your own memory, holding the conversation. The default is a buffer of the saved messages.
        user_msg: A new message, to answer without waiting. The model reads each waiting call as `pending`,
            and `Executor.resume` runs it once it is approved.
    """
    if not isinstance(snapshot, Mapping) or snapshot.get("version") != _VERSION:
        raise ToolUsageError(f"resume_run needs the result of snapshot_run, in format version {_VERSION}")
    if memory is None:
        messages = [ChatMessage.model_validate(each) for each in snapshot["messages"]]
        memory = ChatMemoryBuffer.from_defaults(messages, token_limit=snapshot["token_limit"])
    if user_msg is not None:
        stopped = Context.from_dict(agent, {**snapshot["context"], "is_running": False})
        return agent.run(user_msg=user_msg, ctx=stopped, memory=memory)
    handler = agent.run(ctx=Context.from_dict(agent, snapshot["context"]))
    # Whatever is stored before `run` is lost.
    await handler.ctx.store.set("memory", memory)
    return handler

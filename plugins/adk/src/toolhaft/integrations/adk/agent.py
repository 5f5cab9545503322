"""ADK's own agent loop, for `toolhaft run`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.adk.events import Event
from google.adk.runners import Runner
from google.adk.sessions import BaseSessionService, InMemorySessionService
from google.genai import types

from toolhaft import AgentRun
from toolhaft.errors import IntegrationError
from toolhaft.execution import in_thread
from toolhaft.integrations.adk.callbacks import adk_compress_callback, unknown_tool_callback
from toolhaft.integrations.adk.confirmations import waiting_request_ids
from toolhaft.integrations.adk.context import TARGET
from toolhaft.integrations.adk.tools import ToolhaftTool
from toolhaft.plugins import require

_RUN = "toolhaft-adk[run]"


@asynccontextmanager
async def open_runner(run: AgentRun, sessions: BaseSessionService) -> AsyncIterator[Runner]:
    require("openai", _RUN)
    chat = require("toolhaft.integrations.adk.chat", _RUN)
    async with chat.ChatClient(base_url=run.model_url, api_key=run.api_key) as client:
        agent = LlmAgent(
            name="assistant",
            model=chat.ChatModel(model=run.model, client=client),
            # ADK would read {braces} in a plain string as names in the session's state.
            instruction=lambda _: run.system or "",
            # Nobody will resolve a confirmation here, so with no port a call is denied.
            tools=[ToolhaftTool(spec, run.executor, None) for spec in run.registry.for_target(TARGET)],
            before_model_callback=adk_compress_callback(run.compression) if run.compression else None,
            on_tool_error_callback=unknown_tool_callback,
        )
        yield Runner(app_name="toolhaft", agent=agent, session_service=sessions)


async def run_agent(run: AgentRun) -> str:
    sessions = InMemorySessionService()
    session = await sessions.create_session(app_name="toolhaft", user_id="user")
    streaming = StreamingMode.SSE if run.stream else StreamingMode.NONE
    turn: dict[str, Any] = {
        "user_id": session.user_id,
        "session_id": session.id,
        "new_message": types.Content(role="user", parts=[types.Part(text=run.prompt)]),
        "run_config": RunConfig(max_llm_calls=run.max_turns, streaming_mode=streaming),
    }
    async with open_runner(run, sessions) as runner:
        try:
            if run.sync:
                events = await in_thread(lambda: list(runner.run(**turn)))
            else:
                events = [event async for event in runner.run_async(**turn)]
        except LlmCallsLimitExceededError:
            raise run.out_of_turns() from None
    for request_id in waiting_request_ids(events):
        raise await run.paused_on(request_id)
    return final_answer(run, events)


def final_answer(run: AgentRun, events: Sequence[Event]) -> str:
    last = events[-1]
    if last.error_code:
        raise IntegrationError(f"the model gave no answer: {last.error_message or last.error_code}")
    direct = {spec.portable_name for spec in run.registry.for_target(TARGET) if spec.return_direct}
    for response in last.get_function_responses():
        if response.name in direct and "result" in (body := response.response or {}):
            return str(body["result"])
    return "".join(part.text or "" for part in (last.content and last.content.parts) or () if not part.thought)

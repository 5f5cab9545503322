"""Runs a compiled flow on ADK's runner, and reads its events as a `FlowResult`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from google.adk.runners import Runner
from google.adk.sessions import BaseSessionService, InMemorySessionService, Session
from google.adk.workflow import Workflow
from google.genai import types
from pydantic import BaseModel

from toolhaft import ApprovalRequest
from toolhaft.errors import ApprovalAlreadyDecided, ToolUsageError, UnknownRequest
from toolhaft.execution import one_at_a_time
from toolhaft.flow import FlowResult
from toolhaft.integrations.adk.answers import answers_in
from toolhaft.integrations.adk.driver import FlowDriver, NodeFailed, given_states
from toolhaft.integrations.adk.pauses import Pause, pause_events

_default_sessions = InMemorySessionService()


async def run_workflow(
    workflow: Workflow,
    state: BaseModel | Mapping[str, Any] | types.Content | None,
    *,
    session_service: BaseSessionService | None = None,
    user_id: str = "user",
) -> FlowResult[Any]:
    """Start a compiled flow from `state` in a new session, or resume one with a `resume_message`.

    The session holds the run, so the result has no checkpoint. The session's app is named after the workflow.

    Args:
        session_service: By default one in this process's memory, which keeps only paused runs.

    Raises:
        ToolUsageError: The workflow is not from `compile_flow`, or the message answers no interrupt of it.
        FlowError: As `FlowRunner` does.
        ApprovalAlreadyDecided: The run has moved on from this interrupt, or another process is resuming it.
    """
    driver = _driver_of(workflow)
    sessions = session_service or _default_sessions
    runner = Runner(app_name=workflow.name, node=workflow, session_service=sessions)
    if isinstance(state, types.Content):
        return await _resume(runner, driver, state, user_id)
    state_type = driver.runtime.plan.state
    values = state_type.initial(state)
    message = types.Content(role="user", parts=[types.Part(text=json.dumps(state_type.dump(values)))])
    session = await sessions.create_session(app_name=workflow.name, user_id=user_id)
    given_states[session.id] = state_type.result(values)
    try:
        return await _play(runner, driver, session, message)
    except BaseException:
        await _forget(runner, session)
        raise
    finally:
        given_states.pop(session.id, None)


async def _resume(runner: Runner, driver: FlowDriver, message: types.Content, user_id: str) -> FlowResult[Any]:
    request = await _answered(driver, message)
    session_id = request.thread_id or request.id
    async with one_at_a_time(("adk session", session_id)):
        session = await runner.session_service.get_session(
            app_name=runner.app_name, user_id=user_id, session_id=session_id
        )
        events = session.events if session else []
        saved = next(pause_events(events), None)
        is_over = any(event.node_info.name == driver.name and event.output for event in events)
        # Checked here too, so that a refused message leaves no trace in the session.
        if session and saved and not is_over:
            pause = await driver.runtime.store.database.offload(driver.reopen, saved, message)
            if request.id in pause.run.pending:
                return await _play(runner, driver, session, message)
        request = await driver.runtime.store.aget(request.id)
    is_forgotten = session is None and runner.session_service is _default_sessions and request.status != "pending"
    if saved or is_forgotten or request.status == "done":
        raise ApprovalAlreadyDecided(f"request {request.id!r} was answered, and no run here waits for it any more")
    raise ToolUsageError(
        f"no paused run of {runner.app_name!r} waits for request {request.id!r}; "
        "use the session_service and user_id that the run started with"
    )


async def _answered(driver: FlowDriver, message: types.Content) -> ApprovalRequest:
    for request_id, _ in answers_in(message):
        try:
            return await driver.runtime.store.aget(request_id)
        except UnknownRequest:
            raise ToolUsageError(
                f"{request_id!r} is no flow interrupt, or is from another store; use the store that the run paused with"
            ) from None
    raise ToolUsageError("the message names no flow interrupt; make it with resume_message")


async def _play(runner: Runner, driver: FlowDriver, session: Session, message: types.Content) -> FlowResult[Any]:
    runtime = driver.runtime
    try:
        turn = runner.run_async(user_id=session.user_id, session_id=session.id, new_message=message)
        events = [event async for event in turn]
    except NodeFailed as failed:
        error = failed.__cause__ or failed
        raise error from error.__cause__
    if saved := next(pause_events(events), None):
        run = Pause.from_event(saved, runtime).run
        return run.result(await runtime.requests(run, run.pending))
    await _forget(runner, session)
    outcome = next(event.output for event in reversed(events) if event.output)
    state = runtime.plan.state.result(runtime.plan.state.load(outcome["state"]))
    return FlowResult(outcome["status"], state, outcome["visits"], outcome["run_id"], reason=outcome["reason"])


async def _forget(runner: Runner, session: Session) -> None:
    if runner.session_service is _default_sessions:
        await _default_sessions.delete_session(app_name=runner.app_name, user_id=session.user_id, session_id=session.id)


def _driver_of(workflow: Workflow) -> FlowDriver:
    match workflow:
        case Workflow(edges=[(_, FlowDriver() as driver)]):
            return driver
    raise ToolUsageError("run_workflow takes the Workflow that compile_flow gave")

"""Runs one call through the executor, with LangChain's callbacks around it."""

from __future__ import annotations

import asyncio
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.runnables.config import patch_config, set_config_context

from toolhaft.approval import ApprovalPort
from toolhaft.execution import ASYNC, Bridge, Driver, Executor
from toolhaft.integrations.langchain.context import NativeCall
from toolhaft.integrations.langchain.interrupts import pause, record_answers
from toolhaft.integrations.langchain.results import tool_message
from toolhaft.integrations.langchain.task import GraphTask
from toolhaft.tools import ToolResult


async def take_answers(task: GraphTask | None, executor: Executor, port: ApprovalPort | None, driver: Driver) -> None:
    """Record the decisions that a graph was resumed with. `port` stands in if the executor has none."""
    if task and task.resume_values():
        asked = executor.approval or port
        store = getattr(asked, "store", None) or executor.store_for(asked)
        await driver.offload(record_answers, task, store, getattr(asked, "resume_key", None))


async def run_call(
    bridge: Bridge, arguments: Any, native: NativeCall, callbacks: CallbackManager | AsyncCallbackManager
) -> ToolResult:
    """The call's result. With a sync `callbacks` it never suspends."""
    blocking = isinstance(callbacks, CallbackManager)
    if not callbacks.handlers:
        return bridge.run_sync(arguments, native) if blocking else await bridge.run(arguments, native)
    config = native.scope.config
    run = await ASYNC.settle(
        callbacks.on_tool_start(
            {"name": native.name, "description": bridge.spec.description},
            str(arguments),
            name=config.get("run_name"),
            run_id=config.pop("run_id", None),
            inputs=arguments if isinstance(arguments, dict) else None,
            tool_call_id=native.id,
        )
    )
    traced = patch_config(config, callbacks=run.get_child())
    native = native._replace(traced=traced)
    try:
        with set_config_context(traced) as context:
            if blocking:
                result = context.run(bridge.run_sync, arguments, native)
            else:
                result = await asyncio.create_task(bridge.run(arguments, native), context=context)
    except BaseException as error:
        await ASYNC.settle(run.on_tool_error(error, tool_call_id=native.id))
        raise
    output = result.text if native.id is None else tool_message(result, native.name, native.id)
    await ASYNC.settle(run.on_tool_end(output, name=native.name))
    return result


async def pause_if_pending(result: ToolResult, native: NativeCall, driver: Driver) -> None:
    """Interrupt the graph for a call that waits in the store. Outside a graph the caller reads `pending`."""
    if result.pause and result.request and native.scope.task:
        if native.journal:
            await driver.offload(native.journal.save)
        pause(result.request)

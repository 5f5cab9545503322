"""Runs one call through the executor, with LangChain's callbacks around it."""

from __future__ import annotations

import asyncio
from typing import Any

from langchain_core.callbacks import (
    AsyncCallbackManager,
    AsyncCallbackManagerForToolRun,
    BaseCallbackManager,
    CallbackManager,
    CallbackManagerForToolRun,
)
from langchain_core.runnables.config import patch_config, set_config_context

from toolhaft.approval import ApprovalPort
from toolhaft.execution import Bridge, Executor
from toolhaft.integrations.langchain.context import NativeCall
from toolhaft.integrations.langchain.exported import note_export
from toolhaft.integrations.langchain.history import repair_what_models_are_sent
from toolhaft.integrations.langchain.replies import WATCHER
from toolhaft.tools import ToolLike, ToolResult


class TracedBridge(Bridge):
    """A `Bridge` whose calls LangChain's callbacks see.

    From the moment that one exists, every chat model's replies and requests are checked for broken calls of its tool.
    """

    def __init__(
        self, target: str, spec: ToolLike, executor: Executor | None = None, *, port: ApprovalPort | None = None
    ) -> None:
        super().__init__(target, spec, executor, port=port)
        note_export(self.spec.portable_name, self.spec.description)
        WATCHER.install()
        repair_what_models_are_sent()

    async def trace(self, arguments: Any, native: NativeCall, callbacks: AsyncCallbackManager) -> ToolResult:
        """`run`, reported to `callbacks` as a tool's run."""
        if not _is_heard(callbacks):
            return await self.run(arguments, native)
        run = await callbacks.on_tool_start(**self._start(arguments, native))
        native = _inside(run, native)
        try:
            with set_config_context(native.traced or {}) as context:
                result = await asyncio.create_task(self.run(arguments, native), context=context)
        except BaseException as error:
            await run.on_tool_error(error, tool_call_id=native.id)
            raise
        await run.on_tool_end(_output(result, native), name=native.name)
        return result

    def trace_sync(self, arguments: Any, native: NativeCall, callbacks: CallbackManager) -> ToolResult:
        """`trace`, for blocking code."""
        if not _is_heard(callbacks):
            return self.run_sync(arguments, native)
        run = callbacks.on_tool_start(**self._start(arguments, native))
        native = _inside(run, native)
        try:
            with set_config_context(native.traced or {}) as context:
                result = context.run(self.run_sync, arguments, native)
        except BaseException as error:
            run.on_tool_error(error, tool_call_id=native.id)
            raise
        run.on_tool_end(_output(result, native), name=native.name)
        return result

    def _start(self, arguments: Any, native: NativeCall) -> dict[str, Any]:
        config = native.scope.config
        return {
            "serialized": {"name": native.name, "description": self.spec.description},
            "input_str": str(arguments),
            "name": config.get("run_name"),
            "run_id": config.pop("run_id", None),
            "inputs": arguments if isinstance(arguments, dict) else None,
            "tool_call_id": native.id,
        }


def _is_heard(callbacks: BaseCallbackManager) -> bool:
    return any(handler is not WATCHER for handler in callbacks.handlers)


def _inside(run: CallbackManagerForToolRun | AsyncCallbackManagerForToolRun, native: NativeCall) -> NativeCall:
    return native._replace(traced=patch_config(native.scope.config, callbacks=run.get_child()))


def _output(result: ToolResult, native: NativeCall) -> Any:
    return result.text if native.id is None else native.message(result)

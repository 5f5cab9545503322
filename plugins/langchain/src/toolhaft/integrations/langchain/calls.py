"""Runs one call through the executor, with LangChain's callbacks around it."""

from __future__ import annotations

import asyncio
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.runnables.config import patch_config, set_config_context

from toolhaft.approval import ApprovalPort
from toolhaft.execution import Bridge, Executor, is_blocking, settle
from toolhaft.integrations.langchain.context import NativeCall
from toolhaft.integrations.langchain.cut_off import keep_voided_calls_from_native_tools
from toolhaft.integrations.langchain.exported import note_export
from toolhaft.integrations.langchain.history import repair_what_models_are_sent
from toolhaft.integrations.langchain.nodes import watch_tool_nodes
from toolhaft.integrations.langchain.replies import WATCHER
from toolhaft.tools import ToolLike, ToolResult


def watch_models() -> None:
    """From now on, check every chat model's replies and requests for broken calls."""
    WATCHER.install()
    repair_what_models_are_sent()
    keep_voided_calls_from_native_tools()
    watch_tool_nodes()


class TracedBridge(Bridge):
    """A `Bridge` whose calls LangChain's callbacks see.

    From the moment that one exists, every chat model's replies and requests are checked for broken calls of its tool.
    """

    def __init__(
        self, target: str, spec: ToolLike, executor: Executor | None = None, *, port: ApprovalPort | None = None
    ) -> None:
        super().__init__(target, spec, executor, port=port)
        note_export(self.spec.portable_name, self.spec.description)
        watch_models()

    async def trace(
        self, arguments: Any, native: NativeCall, callbacks: CallbackManager | AsyncCallbackManager
    ) -> ToolResult:
        """`run`, reported to `callbacks` as a tool's run."""
        if all(handler is WATCHER for handler in callbacks.handlers):
            return await self.run(arguments, native)
        config = native.scope.config
        run = await settle(
            callbacks.on_tool_start(
                {"name": native.name, "description": self.spec.description},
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
                if is_blocking():
                    result = context.run(self.run_sync, arguments, native)
                else:
                    result = await asyncio.create_task(self.run(arguments, native), context=context)
        except BaseException as error:
            await settle(run.on_tool_error(error, tool_call_id=native.id))
            raise
        await settle(run.on_tool_end(result.text if native.id is None else native.message(result), name=native.name))
        return result

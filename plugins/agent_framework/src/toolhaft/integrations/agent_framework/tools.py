"""Toolhaft tools as Agent Framework's `FunctionTool`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from agent_framework import Content, FunctionInvocationContext, FunctionTool
from toolhaft import Executor, ToolRegistry
from toolhaft.execution import Bridge
from toolhaft.integrations.agent_framework.context import CALL_ID, OCCURRENCE_ID, TARGET, arguments_of
from toolhaft.integrations.agent_framework.internals import UncheckedTool, check_framework, dispatched_call
from toolhaft.integrations.agent_framework.loop import may_pause_now, watch_loop
from toolhaft.schema import tool_definition
from toolhaft.tools import ToolLike

RESULT = "toolhaft_result"
_DISPATCHED = "toolhaft_call"


class BridgedTool(UncheckedTool):
    @property
    def approval_mode(self) -> Any:
        return vars(self)["approval_mode"] if may_pause_now(self.name) else "never_require"

    @approval_mode.setter
    def approval_mode(self, mode: Any) -> None:
        vars(self)["approval_mode"] = mode

    def invoke(  # not async: it returns the coroutine, which saves one on every call
        self, *, context: FunctionInvocationContext | None = None, tool_call_id: str | None = None, **options: Any
    ) -> Any:
        if tool_call_id is not None:
            context = context or FunctionInvocationContext(self, options.get("arguments") or {})
            context.metadata[CALL_ID] = tool_call_id
        if context and (call := dispatched_call(self.name, tool_call_id)):
            context.metadata[OCCURRENCE_ID], context.metadata[_DISPATCHED] = call.id, call
        return super().invoke(context=context, tool_call_id=tool_call_id, **options)


def agent_framework_tool(spec: ToolLike, *, executor: Executor | None = None, pause: bool = True) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor.

    Args:
        pause: A tool with a confirm rule pauses the run for `resolve_approvals`.
            With False, the executor's port is asked during the call.

    Raises:
        IntegrationError: The installed Agent Framework lacks what this plugin reads.
    """
    check_framework()
    watch_loop()
    bridge = Bridge(TARGET, spec, executor)
    spec = bridge.spec

    async def call(arguments: dict[str, Any], native: FunctionInvocationContext) -> list[Content]:
        result = await bridge.run(arguments_of(native.metadata.get(_DISPATCHED), arguments), native)
        native.metadata[RESULT] = result
        # A failure is plain text too: as an exception it would be reworded, and three in a row would end the run.
        contents = [Content.from_text(result.text, raw_representation=result)]
        for part in result.parts:
            if part.widely_accepted:
                named = {"filename": part.name} if part.name else None
                contents.append(Content.from_data(part.data, part.media_type, additional_properties=named))
        return contents

    exported = BridgedTool(
        name=spec.portable_name,
        description=spec.description,
        func=call,
        # Each client adapts a schema to its provider, starting from a plain object such as Anthropic takes.
        input_model=tool_definition(spec.portable_name, spec.description, spec.portable_schema, "anthropic")[
            "input_schema"
        ],
        approval_mode="always_require" if pause and bridge.may_ask else "never_require",
        result_parser=lambda contents: contents,
    )
    exported.bridge = bridge
    return exported


def agent_framework_tools(
    registry: Iterable[ToolLike], *, executor: Executor | None = None, pause: bool = True
) -> list[FunctionTool]:
    """`agent_framework_tool` for each tool whose targets allow it."""
    specs = ToolRegistry(registry).for_target(TARGET)
    return [agent_framework_tool(spec, executor=executor, pause=pause) for spec in specs]

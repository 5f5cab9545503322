"""A `Tool`, as the core is told of it and as it is governed."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

from pydantic_ai import RunContext, RunUsage, Tool
from pydantic_ai.models.test import TestModel
from pydantic_ai.tools import ToolDefinition
from toolhaft.approval import DeferredApproval
from toolhaft.execution import NativeBridge, NativeTool
from toolhaft.integrations.pydantic_ai.governing.arguments import GovernedValidator, revalidated
from toolhaft.integrations.pydantic_ai.governing.calls import Call, GovernedCalls
from toolhaft.integrations.pydantic_ai.governing.outputs import SIGNALS, read
from toolhaft.integrations.pydantic_ai.internals import agent_tool_timeout, install


def adopt(tool: Tool[Any]) -> NativeTool:
    schema = tool.function_schema
    needs = context_parameters(schema) + [name for name in ("prepare", "args_validator") if getattr(tool, name)]
    return described(tool.tool_def, partial(_governed, tool), schema.validator, schema.call, needs, schema)


def described(
    definition: ToolDefinition,
    governed: Callable[[NativeBridge], Any],
    validator: Any,
    call: Call,
    needs: list[str],
    function_schema: Any,
) -> NativeTool:
    async def run(arguments: dict[str, Any], ctx: object) -> Any:
        native = context_outside_a_run()
        return await call(revalidated(arguments, native, validator), native)

    install()
    # A validator refuses the keywords that a function does not take. But a model that is its only parameter may take
    # a field under another name, where no rule would look for it.
    is_model = function_schema is not None and function_schema.single_arg_name is not None
    return NativeTool(
        name=definition.name,
        description=definition.description or "",
        schema=({} if is_model else {"additionalProperties": True}) | definition.parameters_json_schema,
        governed=governed,
        run=run,
        read=read,
        signals=SIGNALS,
        needs=needs,
        confirm=definition.kind == "unapproved",
        port=DeferredApproval(),
    )


def context_parameters(function_schema: Any) -> list[str]:
    return list(inspect.signature(function_schema.function).parameters)[:1] if function_schema.takes_ctx else []


def context_outside_a_run() -> RunContext[Any]:
    """For tools that never read it. Its model is never asked."""
    return RunContext(deps=None, model=TestModel(), usage=RunUsage())


def _governed(tool: Tool[Any], bridge: NativeBridge) -> Tool[Any]:
    own = tool.function_schema
    calls = GovernedCalls(bridge, own.validator, own.adapt_args_validator(tool.args_validator))

    async def check(native: RunContext[Any], /, **validated: Any) -> None:
        await calls.run_check(native, **validated)
        # The timeout covers the whole of `call`, so a port that answers in place is asked before it starts.
        is_due = native.tool_call_approved or not governed.requires_approval
        if (governed.timeout or agent_tool_timeout(native)) and is_due and bridge.may_ask:
            await calls.ask_ahead(validated, native)

    governed, schema = copy(tool), copy(own)
    vars(schema).update(
        validator=GovernedValidator(own.validator, bridge, holds_back=tool.requires_approval),
        call=partial(calls.call, original=own.call),
        adapt_args_validator=lambda _: check,
    )
    vars(governed).update(function_schema=schema, spec=bridge.spec)
    return governed

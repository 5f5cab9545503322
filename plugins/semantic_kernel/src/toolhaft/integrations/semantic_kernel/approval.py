"""Approval as an auto-function-invocation filter."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeAlias

from semantic_kernel.filters import AutoFunctionInvocationContext
from toolhaft.approval import ApprovalPort
from toolhaft.errors import ConfigError, ToolUsageError
from toolhaft.execution import default_executor
from toolhaft.integrations.semantic_kernel.calls import call_of
from toolhaft.integrations.semantic_kernel.functions import BridgedFunction
from toolhaft.integrations.semantic_kernel.plugins import DEFAULT_PLUGIN
from toolhaft.integrations.semantic_kernel.runtime import unknown_caller_refusal
from toolhaft.tools import ToolLike, ToolRegistry

Next: TypeAlias = Callable[[AutoFunctionInvocationContext], Awaitable[None]]
Filter: TypeAlias = Callable[[AutoFunctionInvocationContext, Next], Awaitable[None]]


def approval_filter(
    port: ApprovalPort, registry: Iterable[ToolLike] | None, *, plugin: str | None = DEFAULT_PLUGIN
) -> Filter:
    """An `AUTO_FUNCTION_INVOCATION` filter that asks `port` about each call whose tool's rule says so.

    Args:
        registry: The tools to ask about; None for every Toolhaft function.
        plugin: The name that was given to `kernel_plugin`; None for any plugin.
    """
    if not callable(getattr(port, "request", None)):
        raise ConfigError("port must be an approval port, such as CallbackApproval(function)")
    specs = None if registry is None else {spec.portable_name: spec for spec in ToolRegistry(registry)}

    async def ask_first(context: AutoFunctionInvocationContext, next: Next) -> None:
        function = context.function
        if plugin not in (None, function.plugin_name):
            return await next(context)
        if not isinstance(function, BridgedFunction):
            if plugin and specs and function.name in specs and default_executor().may_ask(specs[function.name]):
                name = function.fully_qualified_name
                raise ToolUsageError(f"{name!r} would run unapproved: make it with kernel_function, or govern it")
            return await next(context)
        call = call_of(function)
        if not (call and function.bridge.may_ask and (specs is None or function.spec.portable_name in specs)):
            return await next(context)

        arguments, native = function.arguments_of(call, context), (call, context)
        if refusal := unknown_caller_refusal(function.bridge.executor):
            context.function_result = function.function_result(refusal)
            return None
        verdict = await function.bridge.review(arguments, native, port)
        if not (verdict.request and verdict.result):
            return await next(context)
        # The executor finds a denial in the store, and reports it. An open question must not reach its port too.
        result = verdict.result if verdict.outcome == "ask" else await function.bridge.run(arguments, native)
        context.function_result = function.function_result(result)
        return None

    return ask_first

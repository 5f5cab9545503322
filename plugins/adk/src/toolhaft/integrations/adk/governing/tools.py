"""A `BaseTool`, as the core is told of it and as it is governed."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any, ClassVar

from google.adk.agents import InvocationContext, LlmAgent
from google.adk.agents.context import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.sessions import InMemorySessionService, Session
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.genai import types

from toolhaft import ToolSpec
from toolhaft.approval import DeferredApproval
from toolhaft.errors import ToolUsageError
from toolhaft.execution import NativeBridge, NativeTool, mint_id
from toolhaft.integrations.adk.governing import calls
from toolhaft.integrations.adk.governing.outputs import Output, read
from toolhaft.integrations.adk.governing.resuming import watch_resumed_calls
from toolhaft.integrations.adk.parsers import watch_loaded_models

# By name, as their modules need packages that may be missing.
_REMOTE = frozenset(["McpTool", "RestApiTool"])
_SIGN_IN = ("oauth2", "openIdConnect")


class GovernedTool(BaseTool):
    """Comes first among the bases of a governed tool's class. ADK treats tools by their class, so it keeps its own."""

    bridge: ClassVar[NativeBridge]
    spec: ClassVar[ToolSpec]
    ungoverned: ClassVar[BaseTool]

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        offered = list(llm_request.config.tools or ())
        await super().process_llm_request(tool_context=tool_context, llm_request=llm_request)
        refuse_hosted(self.name, offered, llm_request)
        watch_loaded_models()

    async def check_require_confirmation(self, args: dict[str, Any], tool_context: Context) -> bool:
        """Where a policy may ask too, the call itself holds this gate."""
        return not self.bridge.may_ask and await self.ungoverned.check_require_confirmation(args, tool_context)

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> Any:
        return await calls.call(self.bridge, self.ungoverned, args, tool_context)


def adopt(tool: BaseTool) -> NativeTool:
    return NativeTool(
        name=tool.name,
        description=tool.description,
        schema=partial(_schema, tool),
        governed=partial(_governed, tool),
        run=partial(_run_alone, tool),
        read=read,
        needs=_needs(tool),
        confirm=getattr(tool, "_require_confirmation", False) is True,
        port=DeferredApproval(),
    )


def refuse_hosted(name: str, offered: list[Any], llm_request: LlmRequest) -> None:
    """Any tool can add one of the provider's to a request, which shows only now."""
    for added in llm_request.config.tools or ():
        if not any(added is each for each in offered) and not _only_declares_functions(added):
            raise ToolUsageError(
                f"{name!r} offers a tool that the model's provider runs, where no executor can check it; "
                "to use it ungoverned, add it to the agent's tools after govern"
            )


def _only_declares_functions(entry: object) -> bool:
    return isinstance(entry, types.Tool) and all(name == "function_declarations" or it is None for name, it in entry)


def kinds_of(tool: object) -> set[str]:
    return {kind.__name__ for kind in type(tool).__mro__ if kind.__module__.startswith("google.adk.")}


def _governed(tool: BaseTool, bridge: NativeBridge) -> BaseTool:
    if "run_async" in vars(tool):
        raise ToolUsageError(f"tool {tool.name!r} has run_async set on the instance, which would skip the executor")
    watch_resumed_calls()
    base = type(tool)
    members = {"bridge": bridge, "spec": bridge.spec, "ungoverned": tool, "__module__": base.__module__}
    twin: BaseTool = object.__new__(type(base.__name__, (GovernedTool, base), members))
    twin.__dict__ = vars(tool)  # shared, since a tool may keep what it learns between a request and a call
    return twin


def _schema(tool: BaseTool) -> dict[str, Any]:
    declaration = tool._get_declaration() or types.FunctionDeclaration()
    schema: Any = declaration.parameters_json_schema
    if schema is None and declaration.parameters:
        schema = declaration.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    schema = schema or {"type": "object", "properties": {}}
    return schema if isinstance(tool, FunctionTool) else {"additionalProperties": True, **schema}


def _needs(tool: BaseTool) -> list[str]:
    """Those of a tool's parameters and settings that only a run can serve."""
    settings = ["require_confirmation"] * callable(getattr(tool, "_require_confirmation", None))
    settings += ["is_long_running"] * tool.is_long_running
    if kinds_of(tool) & _REMOTE:
        scheme = getattr(getattr(tool, "_auth_config", None) or tool, "auth_scheme", None)
        settings += ["auth_scheme"] * bool(scheme and scheme.type_.value in _SIGN_IN)
        return settings + ["header_provider"] * bool(getattr(tool, "_header_provider", None))
    if (
        not isinstance(tool, FunctionTool)
        or type(tool).run_async is not FunctionTool.run_async
        or tool._spec.is_generator
    ):
        return ["tool_context", *settings]
    parameters = inspect.signature(tool.func).parameters if tool._spec.has_signature else {}
    return [name for name in tool._ignore_params if name in parameters] + settings


async def _run_alone(tool: BaseTool, arguments: dict[str, Any], ctx: object) -> Output:
    run = InvocationContext(
        session_service=InMemorySessionService(),
        invocation_id=mint_id(),
        agent=LlmAgent(name="toolhaft"),
        session=Session(id=mint_id(), app_name="toolhaft", user_id="user"),
    )
    # The executor has had the call approved, if the tool asks for that.
    native = Context(run, function_call_id=mint_id(), tool_confirmation=ToolConfirmation(confirmed=True))
    return Output(await tool.run_async(args=arguments, tool_context=native))

"""Describes whatever LangChain's `tools=` takes, for `govern` and `import_tools`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, BaseToolkit, StructuredTool, Tool, ToolException
from langchain_core.tools import tool as create_tool
from langchain_core.utils.pydantic import model_json_schema
from pydantic import ValidationError

from toolhaft.errors import InvalidArguments, ToolUsageError
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset, Reading
from toolhaft.integrations.langchain.commands import Commanded, is_command
from toolhaft.integrations.langchain.context import TARGET, NativeCall, Scope
from toolhaft.integrations.langchain.governed import TEXT_ARGUMENT, governed_tool
from toolhaft.integrations.langchain.injected import Injections, takes_text
from toolhaft.integrations.langchain.outputs import is_custom, read_message, with_media
from toolhaft.integrations.langchain.tools import BridgedTool
from toolhaft.tools import ToolContext


def adopt(tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
    """What the `adopt_tool` hook gives for a tool, a function, a toolkit or a provider's tool."""
    if isinstance(tool, BridgedTool):
        return tool.bridge
    if isinstance(tool, BaseToolkit):
        return NativeToolset(lambda govern: govern(tool.get_tools()), tool.get_tools)
    if isinstance(tool, Mapping):  # LangChain sends it to the provider, and runs nothing for it
        named = tool.get("function") or tool
        return HostedTool(
            str(named.get("name") or named.get("server_label") or tool.get("type") or min(tool, default=""))
        )
    if not (isinstance(tool, BaseTool) or callable(tool)):
        raise ToolUsageError(f"a {type(tool).__name__} is not a LangChain tool, a function or a toolkit")
    tool = tool if isinstance(tool, BaseTool) else create_tool(tool)
    return native_tool(tool, Injections(tool))


def native_tool(tool: BaseTool, injections: Injections) -> NativeTool:
    def invocation(arguments: dict[str, Any], ctx: ToolContext) -> tuple[Any, RunnableConfig]:
        config = ensure_config()
        config["configurable"] |= ctx.configurable
        config["metadata"] |= ctx.metadata
        config["tags"] = list(ctx.tags)
        arguments = injections.fill(arguments, ctx, config)
        # Only a whole call gives an artifact or a status back, but it also turns the value into text.
        if tool.response_format != "content" or tool.handle_tool_error or injections.call_id or is_custom(tool):
            return {"type": "tool_call", "id": ctx.call_id, "name": tool.name, "args": arguments}, config
        return arguments, config

    def run(arguments: dict[str, Any], ctx: ToolContext) -> Any:
        return tool.invoke(*invocation(arguments, ctx))

    async def arun(arguments: dict[str, Any], ctx: ToolContext) -> Any:
        return await tool.ainvoke(*invocation(arguments, ctx))

    needs = injections.needed
    if injections.returns_command and not needs:
        needs = [injections.call_id or "Command"]
    return NativeTool(
        name=tool.name,
        description=tool.description,
        schema=_schema(tool),
        governed=partial(governed_tool, tool, injections.names),
        run=arun if _is_async(tool) else run,
        read=partial(_read, tool),
        signals=(ToolException, ValidationError),
        needs=needs,
        return_direct=tool.return_direct,
    )


def _read(tool: BaseTool, output: Any) -> Reading:
    if isinstance(output, ToolMessage):
        return read_message(output)
    if isinstance(output, Commanded):
        return output.reading()
    if isinstance(output, ToolException):
        return Reading(str(output), failed=True)
    if isinstance(output, ValidationError):
        problems = [(each["loc"], each["msg"]) for each in output.errors()]
        about_arguments = output.title == getattr(tool.args_schema, "__name__", None)
        if about_arguments and all(not path or path[0] in tool.args for path, _ in problems):
            raise InvalidArguments(problems) from output
        raise output
    if is_command(output):  # with no graph to apply it
        return Reading(Commanded(output, NativeCall(Scope(TARGET, {}))).reading().value, effect="Command")
    return Reading(with_media(output))


def _is_async(tool: BaseTool) -> bool:
    if isinstance(tool, Tool | StructuredTool):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun


def _schema(tool: BaseTool) -> dict[str, Any]:
    if takes_text(tool):
        return {"properties": {TEXT_ARGUMENT: {"type": "string"}}, "required": [TEXT_ARGUMENT]}
    if isinstance(call_schema := tool.tool_call_schema, dict):
        schema, takes_more = call_schema, True
    else:
        schema = model_json_schema(call_schema)
        takes_more = getattr(tool.args_schema, "model_config", {}).get("extra") == "allow"
        # The model follows the provider's own schema for such a tool, of which the function may take only a part.
        takes_more |= "provider_tool_definition" in (tool.extras or {})
    kept = {key: value for key, value in schema.items() if key not in ("title", "description")}
    return {"additionalProperties": takes_more, **kept}

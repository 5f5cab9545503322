"""Any LangChain tool as a `ToolSpec`."""

from __future__ import annotations

import inspect
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Unpack

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langchain_core.utils.pydantic import model_json_schema
from pydantic import ValidationError

from toolhaft.errors import InvalidArguments, ToolError, ToolUsageError
from toolhaft.integrations.langchain.injected import Injections
from toolhaft.integrations.langchain.tools import ToolhaftTool
from toolhaft.tools import File, Image, ToolContext, ToolOptions, ToolOutput, ToolSpec


def from_langchain(
    tool: BaseTool, *, name: str | None = None, description: str | None = None, **policies: Unpack[ToolOptions]
) -> ToolSpec:
    """A LangChain tool as a `ToolSpec` with these policies, for any framework.

    The model neither sees nor sets injected arguments: an `InjectedToolArg` comes from `ctx.configurable`.
    """
    if isinstance(tool, ToolhaftTool):
        return tool.spec.replace(name=name, description=description, **policies)
    if not isinstance(tool, BaseTool):
        raise ToolUsageError(f"from_langchain takes a LangChain tool, not a {type(tool).__name__}")
    injections = Injections(tool)

    def invocation(arguments: Any, ctx: ToolContext) -> tuple[Any, RunnableConfig]:
        config = ensure_config()
        config["configurable"] |= ctx.configurable
        config["metadata"] |= ctx.metadata
        config["tags"] = list(ctx.tags)
        if not isinstance(arguments, str):
            arguments = injections.fill(arguments, ctx, config)
        # Only a whole call gives an artifact or a status back, but it also turns the value into text.
        if tool.response_format != "content" or tool.handle_tool_error or injections.wants_call_id:
            arguments = {"input": arguments} if isinstance(arguments, str) else arguments
            arguments = {"type": "tool_call", "id": ctx.call_id, "name": tool.name, "args": arguments}
        return arguments, config

    def call(arguments: Any, ctx: ToolContext, **hidden: Any) -> Any:
        with _errors_for_the_model(tool):
            return _value(tool.invoke(*invocation(arguments, ctx)))

    async def acall(arguments: Any, ctx: ToolContext, **hidden: Any) -> Any:
        with _errors_for_the_model(tool):
            return _value(await tool.ainvoke(*invocation(arguments, ctx)))

    func: Any = acall if _is_async(tool) else call
    visible = list(inspect.signature(func, eval_str=True).parameters.values())[:2]
    func.__signature__ = inspect.Signature([*visible, *injections.hidden_parameters()])
    policies.setdefault("return_direct", tool.return_direct)
    takes_text = isinstance(tool, Tool) and not tool.args_schema
    make: Any = ToolSpec.from_text if takes_text else partial(ToolSpec.from_schema, schema=_schema(tool))
    spec: ToolSpec = make(name=name or tool.name, description=description or tool.description, func=func, **policies)
    return spec


def _is_async(tool: BaseTool) -> bool:
    if isinstance(tool, Tool | StructuredTool):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun


def _schema(tool: BaseTool) -> dict[str, Any]:
    call_schema = tool.tool_call_schema
    if isinstance(call_schema, dict):
        return {key: value for key, value in call_schema.items() if key != "description"}
    schema = {
        key: value for key, value in model_json_schema(call_schema).items() if key not in ("title", "description")
    }
    takes_more = getattr(tool.args_schema, "model_config", {}).get("extra") == "allow"
    return {"additionalProperties": takes_more, **schema}


@contextmanager
def _errors_for_the_model(tool: BaseTool) -> Iterator[None]:
    try:
        yield
    except ToolException as error:
        raise ToolError(str(error)) from error
    except ValidationError as error:
        problems = [(each["loc"], each["msg"]) for each in error.errors()]
        about_arguments = error.title == getattr(tool.args_schema, "__name__", None)
        if about_arguments and all(not path or path[0] in tool.args for path, _ in problems):
            raise InvalidArguments(problems) from error
        raise


def _value(output: Any) -> Any:
    if not isinstance(output, ToolMessage):
        return _with_media(output)
    if output.status == "error":
        raise ToolError(str(output.text))
    return ToolOutput(_with_media(output.content), output.artifact)


def _with_media(content: Any) -> Any:
    """LangChain's image and file blocks as parts, which every framework can carry."""
    if not isinstance(content, list):
        return content
    return [_part(block) if _holds_media(block) else block for block in content]


def _holds_media(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in ("image", "file") and {"base64", "mime_type"} <= set(block)


def _part(block: dict[str, Any]) -> File:
    return (Image if block["type"] == "image" else File)(b64decode(block["base64"]), block["mime_type"])

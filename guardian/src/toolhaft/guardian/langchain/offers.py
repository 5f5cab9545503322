"""Tools and response formats as a model's client sends them."""

import copy
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as make_tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from toolhaft.guardian import providers, wire
from toolhaft.guardian.canonical import Json, plain
from toolhaft.guardian.credentials import shown
from toolhaft.guardian.errors import CannotRoute
from toolhaft.guardian.inspection.settings import Settings
from toolhaft.guardian.inspection.types import is_a
from toolhaft.guardian.tools import spec_of
from toolhaft.plugins import export_tools, require

_STRATEGIES = {ToolStrategy: "tool", ProviderStrategy: "provider", AutoStrategy: "auto"}
_UNNAMED_OUTPUT = "response_format_"


def as_langchain_tool(tool: Any) -> Any:
    """What LangChain would make of an entry of `tools`. A Toolhaft tool is exported, so that its approval holds."""
    if is_a(tool, providers.TOOL) or type(tool) is dict:
        return tool
    if (spec := spec_of(tool)) is not None:
        require("toolhaft.integrations.langchain", "toolhaft-langchain")
        return export_tools([spec], "langchain")[0]
    return tool if isinstance(tool, dict) else make_tool(tool)


def as_sent(tool: BaseTool | Json, model: Any) -> Mapping[str, Any]:
    """`tool` as the model's client writes it."""
    model = providers.unbound(model)[0]
    is_builtin = isinstance(tool, dict) and wire.read_tool(tool) is None and "title" not in tool
    try:
        sent: Mapping[str, Any] = model.bind_tools([copy.deepcopy(tool) if isinstance(tool, dict) else tool]).kwargs[
            "tools"
        ][0]
    except (ValueError, KeyError):
        # ChatAnthropic leaves out a tool with a union at the top of its schema, and objects if that is all it has.
        sent = {} if is_builtin else convert_to_openai_tool(tool)
    if is_builtin and isinstance(tool, dict) and sent != tool:
        raise CannotRoute(
            f"{type(model).__name__} would not send the provider's tool {shown(str(tool['type']))!r} as it is given, "
            "so no call could offer it as recorded. Give it to a model of the provider whose tool it is"
        )
    return sent


def as_declared(tool: Any, record: Json) -> Json:
    """The record of a sent tool, with the name and the arguments that a Toolhaft tool had before it was respelled."""
    spec = spec_of(tool)
    if spec is None or not isinstance(tool, BaseTool):
        return record
    if record["name"] == spec.portable_name:
        record = {**record, "name": spec.name}
    if spec.schema != spec.portable_schema:
        declared = convert_to_openai_tool(tool.model_copy(update={"args_schema": spec.schema}))
        parameters = plain(declared["function"]["parameters"])
        if wire.is_sent_as(parameters, record["parameters"]):  # or else the proxy would refuse the tool
            record = {**record, "parameters": parameters}
    return record


def betas_for(model: Any, tools: list[Mapping[str, Any]], disclosed: list[BaseTool]) -> list[str]:
    """The beta features that ChatAnthropic asks for when it is offered `tools`, and a skill discloses others."""
    model, arguments = providers.unbound(model)
    if not is_a(model, providers.CHAT_ANTHROPIC):
        return []
    messages: list[Any] = [HumanMessage("?")]
    if disclosed and (build := import_module("deepagents.middleware._skill_tools")._inline_block_builder(model)):
        messages.append(SystemMessage([build(disclosed[0])]))
    payload = model._get_request_payload(messages, **{**arguments, "tools": tools})
    return list(payload.get("betas", ()))


def as_strategy(response_format: Any) -> Any:
    if response_format is None or isinstance(response_format, tuple(_STRATEGIES)):
        return response_format
    return AutoStrategy(response_format)


def describe_format(response_format: Any) -> Json | None:
    if (strategy := as_strategy(response_format)) is None:
        return None
    kind = next(name for cls, name in _STRATEGIES.items() if isinstance(strategy, cls))
    schemas = [plain(spec.json_schema) for spec in _specs(strategy)]
    settings: Json = {}
    if kind == "tool":
        write = Settings().of
        settings = {"toolMessageContent": strategy.tool_message_content, "handleErrors": write(strategy.handle_errors)}
    elif kind == "provider":
        settings = {"strict": strategy.schema_spec.strict}
    return {"strategy": kind, "schema": schemas[0] if len(schemas) == 1 else {"oneOf": schemas}, "settings": settings}


def output_tools(response_format: Any) -> list[str]:
    """The tools through which the model may give a structured answer. LangChain names an untitled one at random."""
    if (strategy := as_strategy(response_format)) is None or isinstance(strategy, ProviderStrategy):
        return []
    return [f"{_UNNAMED_OUTPUT}*" if spec.name.startswith(_UNNAMED_OUTPUT) else spec.name for spec in _specs(strategy)]


def _specs(strategy: Any) -> list[Any]:
    if isinstance(strategy, ProviderStrategy):
        return [strategy.schema_spec]
    return (strategy if isinstance(strategy, ToolStrategy) else ToolStrategy(strategy.schema)).schema_specs

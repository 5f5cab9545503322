"""A tool as a definition records it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from types import FunctionType
from typing import Any

from toolhaft.guardian import providers, released, wire
from toolhaft.guardian.canonical import Json, plain
from toolhaft.guardian.credentials import looks_like_credential
from toolhaft.guardian.inspection.fingerprint import fingerprint_of
from toolhaft.guardian.inspection.holdings import captured
from toolhaft.guardian.inspection.mcp import mcp_call, mcp_server
from toolhaft.guardian.inspection.search import Search
from toolhaft.guardian.inspection.settings import Settings
from toolhaft.guardian.inspection.types import is_a
from toolhaft.tools import ToolSpec, as_spec
from toolhaft.tools import tool as make_tool


@dataclass
class GivenTool:
    value: Any
    place: str
    """Such as `tools[2]`."""

    def claim(self, search: Search) -> None:
        spec = spec_of(self.value)
        search.claim(spec.func if spec else self.value)

    def check(self, search: Search) -> None:
        if type(self.value) is dict:
            return
        name = getattr(self.value, "name", None) or getattr(self.value, "__name__", None)
        if isinstance(name, str) and not looks_like_credential(name):
            search.check(self.value, f"tool {name!r}", name)
        else:
            search.check(self.value, f"the tool at {self.place}", self.place)


def given(tools: Iterable[Any], place: str = "tools") -> list[GivenTool]:
    return [GivenTool(tool, f"{place}[{index}]") for index, tool in enumerate(tools)]


def spec_of(tool: Any) -> ToolSpec | None:
    """The spec of a Toolhaft tool: a spec itself, a decorated function, or a tool exported to a framework."""
    is_ours = is_a(tool, "toolhaft.ToolSpec") or is_a(getattr(tool, "spec", None), "toolhaft.ToolSpec")
    return as_spec(tool) if is_ours else None


def _approval(spec: ToolSpec) -> object:
    """The approval rule: a bool, one rule, or several of which any may ask."""
    rules = [_chosen(rule) for rule in spec.confirm_rules]
    generic: Any = dict(captured(spec.func)).get("self") if spec.router and type(spec.func) is FunctionType else None
    if is_a(generic, "toolhaft.GenericHTTPToolFactory"):
        # A generic OpenAPI tool becomes the operation that it reaches, and has that operation's rule.
        factory, operations = generic._factory, generic._index.list_operations(method=spec.metadata["method"])
        if any(factory.bind(operation).rule is not False for operation in operations):
            rules.insert(0, {"byOperation": released.api_confirm(factory.confirm)})
    return {"anyOf": rules} if len(rules) > 1 else rules[0] if rules else False


def _chosen(rule: object) -> object:
    """An OpenAPI tool's own rule only words the question, around the rule that the user chose."""
    owner: Any = getattr(rule, "__self__", None)
    return owner.rule if is_a(owner, "toolhaft.BoundOperation") else rule


def code_record(tool: Any) -> Json:
    """What a definition says of a tool beyond what the model is shown."""
    if isinstance(tool, Mapping):
        return {}
    if (spec := spec_of(tool)) is not None:
        write = Settings().of
        code = released.fingerprint(spec.func) or fingerprint_of(spec.func)
        record = {"fingerprint": code, "approval": write(_approval(spec))}
        if spec.guards:
            record["guards"] = [fingerprint_of(guard) for guard in spec.guards]
        if operation := {key: spec.metadata[key] for key in ("method", "path") if key in spec.metadata}:
            record["operation"] = plain(operation)
        return record
    record = {} if mcp_call(tool) else {"fingerprint": fingerprint_of(tool)}
    if is_a(tool, providers.TOOL):
        if (server := mcp_server(tool)) is not None:
            record["mcpServer"] = plain(server)
        if tool.return_direct:
            record["returnDirect"] = True
    return record


def as_offered(tool: Any) -> Mapping[str, Any]:
    """A tool in a form that providers take, when no model's client says how it will be sent."""
    if isinstance(tool, Mapping):
        return tool
    spec = spec_of(tool)
    if spec is None and (is_a(tool, providers.TOOL) or isinstance(tool, type)):
        offered: Json = import_module("langchain_core.utils.function_calling").convert_to_openai_tool(tool)
        return offered
    if spec is None:
        if not callable(tool):
            raise TypeError(f"a {type(tool).__name__} is not a tool; give a ToolSpec, a function, a dict or a BaseTool")
        # `@tool` marks the function that it is given, and the user's is to stay as it is.
        spec = as_spec(make_tool(wraps(tool)(lambda *args, **kwargs: None)))
    return {"name": spec.name, "description": spec.description, "parameters": spec.schema}


def describe_tools(tools: Iterable[Any]) -> tuple[list[Json], list[Json]]:
    """The records of function tools, and of providers' own."""
    functions, builtin = [], []
    for tool in tools:
        offered = as_offered(tool)
        if (record := wire.read_tool(offered)) is None:
            builtin.append(wire.read_builtin(offered))
        else:
            functions.append({**record, **code_record(tool)})
    return functions, builtin

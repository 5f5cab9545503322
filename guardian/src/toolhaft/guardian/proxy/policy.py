"""What a registered definition lets a request ask for."""

from collections.abc import Iterator
from typing import Any

from toolhaft.guardian import wire
from toolhaft.guardian.canonical import Json, plain
from toolhaft.guardian.credentials import redacted
from toolhaft.guardian.errors import ProxyRefused
from toolhaft.schema import portable_name

# Clients add these on their own, for caching, deferred loading and streaming.
_TOOL_HINTS = ("cache_control", "defer_loading", "partial_images")
# Members of a body that bring in tools without listing them.
_BRING_TOOLS = ("mcp_servers", "web_search_options", "prompt")
_COUNTING_BETA = "token-counting-2024-11-01"


class Policy:
    def __init__(self, document: Json) -> None:
        self.agent: str = document["name"]
        self._models: dict[tuple[str, str], list[Json]] = {}
        self._tools: dict[str, list[Json]] = {}
        self._builtin: list[Json] = []
        self._output_tools: list[str] = []
        self._passed: dict[str, Any] = {}
        # What `exclude` cut from a tool cannot be compared.
        cut = any("/tools/" in pointer for pointer in document.get("excluded", ()))
        self._exact = document.get("toolMatch") == "exact" and not cut
        for model in document["models"]:
            self._models.setdefault((model["provider"], model["model"]), []).append(dict(model["settings"]))
            for tool in model["settings"].get("tools", ()):
                record = wire.read_tool(tool)
                self._allow([record] if record else [], [] if record else [tool])
        for part in (document, *document.get("subagents", ())):
            self._allow(part.get("tools", ()), [])
            for extension in part.get("extensions", {}).values():
                if isinstance(extension, dict):
                    self._allow([], extension.get("builtinTools", ()))
                    self._output_tools += map(str, extension.get("outputTools", ()))

    def _allow(self, tools: list[Json], builtin: list[Json]) -> None:
        for tool in tools:
            for name in {tool["name"], portable_name(tool["name"])}:
                self._tools.setdefault(name, []).append(tool)
        self._builtin += [_without_hints(tool) for tool in builtin if tool is not None]

    def check(self, provider: str, body: Json, betas: str) -> None:
        """Raise `ProxyRefused` unless the definition has the body's model, its tools and the header's betas."""
        model = body.get("model")
        described = self._models.get((provider, model)) if isinstance(model, str) else None
        if described is None:
            raise ProxyRefused("model_not_in_definition", f"the definition has no {provider} model {model!r:.200}")
        for beta in betas.replace(" ", "").split(","):
            if beta not in ("", _COUNTING_BETA) and not any(beta in each.get("betas", ()) for each in described):
                raise ProxyRefused("beta_not_in_definition", f"the definition does not record the beta {beta!r:.200}")
        for member in _BRING_TOOLS:
            if body.get(member) is not None:
                sent = plain(redacted(body[member]))
                if not any(
                    sent in (each.get(member), (each.get("extra_body") or {}).get(member)) for each in described
                ):
                    raise ProxyRefused("tool_not_in_definition", f"the definition does not record this {member}")
        for tool in _tools_in(body):
            self._check_tool(tool)

    def _check_tool(self, tool: Any) -> None:
        if not isinstance(tool, dict):
            raise ProxyRefused("bad_request", "a tool is not a JSON object", 400)
        key = repr(tool.get("name") or (tool.get("function") or {}).get("name"))
        if self._passed.get(key) == tool:  # an agent sends the same tools on every call
            return
        if (sent := wire.read_tool(tool)) is None:
            if _without_hints(wire.read_builtin(tool)) not in self._builtin:
                raise ProxyRefused(
                    "tool_not_in_definition",
                    f"the definition does not record the provider's tool {tool['type']!r:.200} as sent",
                )
            return
        name = str(sent["name"])
        if key != repr(name):
            raise ProxyRefused("tool_not_in_definition", f"the tool {name!r:.200} does not have exactly one name")
        if any(name == each or (each.endswith("*") and name.startswith(each[:-1])) for each in self._output_tools):
            return
        if name not in self._tools:
            raise ProxyRefused("tool_not_in_definition", f"the definition has no tool {name!r:.200}")
        if self._exact and not any(_matches(sent, recorded) for recorded in self._tools[name]):
            raise ProxyRefused("tool_not_in_definition", f"the tool {name!r} is not as the definition describes it")
        self._passed[key] = tool


def _tools_in(body: Json) -> Iterator[Any]:
    yield from body.get("tools") or ()
    yield from body.get("functions") or ()
    contents = [body.get("system"), body.get("input")]
    for member in ("messages", "input"):
        if isinstance(body.get(member), list):
            contents += [each.get("content") for each in body[member] if isinstance(each, dict)]
    for content in contents:
        if isinstance(content, list):
            for change in wire.tool_changes(content):
                yield from wire.tools_added(change)


def _without_hints(tool: Json) -> Json:
    return {key: value for key, value in tool.items() if key not in _TOOL_HINTS}


def _matches(sent: Json, recorded: Json) -> bool:
    descriptions = (recorded["description"], *recorded.get("otherDescriptions", ()))
    return sent["description"] in descriptions and wire.is_sent_as(recorded["parameters"], sent["parameters"])

"""The innermost middleware: it refuses a call that other middleware has made differ from the definition."""

import copy
from collections.abc import Awaitable, Callable, Mapping, Set
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.tools import BaseTool
from langgraph.types import TracePolicy, omit_payload

from toolhaft.guardian import providers, wire
from toolhaft.guardian.canonical import Json
from toolhaft.guardian.credentials import shown
from toolhaft.guardian.errors import CallRefused, CannotRoute, GuardianError, ModelNotRoutedThroughProxy, unswallowable
from toolhaft.guardian.inspection.mcp import mcp_server
from toolhaft.guardian.langchain.offers import as_sent, describe_format
from toolhaft.guardian.langchain.roster import Roster
from toolhaft.guardian.langchain.stock import Additions
from toolhaft.guardian.models import settings_of

_THE_AGENTS_CHOICE = frozenset({"tool_choice", "parallel_tool_calls"})
_MISSING = object()


class CallChecker(AgentMiddleware[Any, Any]):
    trace_policy = TracePolicy(process_inputs=omit_payload, process_outputs=omit_payload)

    def __init__(self, roster: Roster, additions: Additions, response_format: Any, disclosed: Set[str]) -> None:
        """`disclosed` names the tools that a Deep Agents skill may add in mid-conversation."""
        self._roster = roster
        self._disclosed = disclosed
        self._additions = additions
        self._format = response_format
        self._format_fields = dict(vars(response_format)) if response_format else None
        self._format_record = describe_format(response_format)
        self._tools: dict[str, list[tuple[Json, Json | None]]] = {}
        self._builtin: list[Mapping[str, Any]] = []
        self._passed: dict[str, object] = {}

    @property
    def name(self) -> str:
        return "GuardianCallChecker"

    def allow(self, tool: BaseTool | Json, sent: Mapping[str, Any]) -> None:
        if (record := wire.read_tool(sent)) is None:
            self._builtin.append(copy.deepcopy(self._without_hints(sent)))
            return
        record["settings"] = self._without_hints(record["settings"])
        server = mcp_server(tool) if isinstance(tool, BaseTool) else None
        for description in {record["description"], *self._additions.descriptions.get(record["name"], ())}:
            self._tools.setdefault(record["name"], []).append(({**record, "description": description}, server))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return handler(self._checked(request))

    # Not `async`: LangChain's tracing would hop to a thread and back twice around it, which costs more than signing.
    def awrap_model_call(  # type: ignore[override]
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]]
    ) -> Awaitable[ModelResponse]:
        return handler(self._checked(request))

    def _checked(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        try:
            self._check_model(request.model, request.model_settings)
            for tool in request.tools:
                self._check_tool(tool, request.model)
            self._check_content(request.system_message, frozenset())
            for message in request.messages:
                self._check_content(message, self._disclosed)
            self._check_format(request.response_format)
        except GuardianError as error:
            raise unswallowable(error) from None
        if request.response_format is None:
            return request
        # Strict mode rewrites a dict's schema in place, and the next call would find the tool changed.
        return request.override(
            tools=[copy.deepcopy(each) if isinstance(each, dict) else each for each in request.tools]
        )

    def _refused(self, what: str) -> CallRefused:
        return CallRefused(f"a call of agent {self._roster.agent.name!r} was not sent: {what}")

    def _check_model(self, model: Any, call_settings: Mapping[str, Any]) -> None:
        model, arguments = providers.unbound(model)
        agent = self._roster.agent
        if providers.signer_of(model) is not agent:
            raise ModelNotRoutedThroughProxy(
                f"a call of agent {agent.name!r} was not sent: middleware gave it a {type(model).__name__} that is "
                "not bound to this agent. To choose among models, use ModelRouterMiddleware or ModelFallbackMiddleware"
            )
        if not (described := self._roster.described(model)):
            named = ":".join(providers.model_name(model) or (type(model).__name__,))
            raise self._refused(f"the definition has no model {named}")
        own = settings_of(model)
        betas = {*own.pop("betas", ()), *(arguments.get("betas") or ()), *(call_settings.get("betas") or ())}
        settings = {**own, **arguments, **call_settings}
        free = _THE_AGENTS_CHOICE | self._additions.call_settings | {"betas"}
        problems = []
        for recorded, recorded_betas in described:
            keys = sorted((settings.keys() | recorded.keys()) - free)
            if changed := [key for key in keys if settings.get(key) != recorded.get(key)]:
                problems.append(f"the definition does not describe its model settings ({', '.join(changed)})")
            elif extra := sorted(betas - recorded_betas):
                problems.append(f"the definition does not record the beta feature {extra[0]}")
            else:
                return
        raise self._refused(problems[0])

    def _without_hints(self, settings: Mapping[str, Any]) -> Json:
        return {key: value for key, value in settings.items() if key not in self._additions.call_settings}

    def _check_tool(self, tool: Any, model: Any) -> None:
        # Writing a tool out costs as much as the rest of the call, so one that has not changed is not written again.
        if isinstance(tool, BaseTool):
            key, state = (
                tool.name,
                (type(tool), tool.description, tool.args_schema, tool.extras, tool.metadata, mcp_server(tool)),
            )
            if self._passed.get(key) == state:
                return
        try:
            sent = as_sent(tool, model)
        except CannotRoute as error:
            raise self._refused(str(error)) from None
        self._check_sent(sent, mcp_server(tool) if isinstance(tool, BaseTool) else None)
        if isinstance(tool, BaseTool):
            self._passed[key] = tuple(map(_snapshot, state))

    def _check_sent(self, sent: Mapping[str, Any], server: object = _MISSING) -> None:
        if (record := wire.read_tool(sent)) is None:
            if self._without_hints(sent) not in self._builtin:
                raise self._refused(f"the definition does not record the provider's tool {sent['type']!r} as sent")
            return
        name = shown(str(record["name"]))
        if (recorded := self._tools.get(record["name"])) is None:
            raise self._refused(f"the definition does not list the tool {name!r}")
        record["settings"] = self._without_hints(record["settings"])
        if not any(record == each and server in (its_server, _MISSING) for each, its_server in recorded):
            words = {"description": "description", "parameters": "arguments", "settings": "settings"}
            changed = [word for key, word in words.items() if record[key] != recorded[0][0][key]] or ["MCP server"]
            raise self._refused(f"the {' and '.join(changed)} of the tool {name!r} changed")

    def _check_content(self, message: Any, disclosed: Set[str]) -> None:
        content = message.get("content") if isinstance(message, dict) else getattr(message, "content", None)
        for change in wire.tool_changes(content):
            added = wire.tools_added(change)
            names = {(wire.read_tool(tool) or {}).get("name") for tool in added}
            if change["type"] == "tool_removal" or not names or not names <= disclosed:
                raise self._refused(f"its system content adds or removes tools (a {change['type']} block)")
            for tool in added:
                self._check_sent(tool)

    def _check_format(self, response_format: Any) -> None:
        unchanged = response_format is self._format and (
            not response_format or vars(response_format) == self._format_fields
        )
        if not unchanged and describe_format(response_format) != self._format_record:
            raise self._refused("its response format is not the definition's")


def _snapshot(value: Any) -> Any:
    """A copy of the containers in `value`, which later changes in place do not reach."""
    if isinstance(value, dict):
        return {key: _snapshot(item) for key, item in value.items()}
    return [_snapshot(item) for item in value] if isinstance(value, list) else value

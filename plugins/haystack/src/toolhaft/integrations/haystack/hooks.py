"""Agent hooks: approval before the tools run, and whole results after."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

from haystack.components.agents.state import State, replace_values
from haystack.core.errors import DeserializationError, SerializationError
from haystack.dataclasses import ChatMessage
from toolhaft.approval import ApprovalPort
from toolhaft.errors import ConfigError, ToolUsageError
from toolhaft.execution import Executor, Verdict, default_executor
from toolhaft.integrations.haystack.calls import AgentCall, PendingCall, pending_calls, run_of
from toolhaft.integrations.haystack.native import content_of
from toolhaft.integrations.haystack.tools import ToolhaftTool
from toolhaft.tools import ToolLike, ToolRegistry, ToolResult, media_label


class _LiveHook:
    def to_dict(self) -> dict[str, Any]:
        raise SerializationError(f"{type(self).__name__} serves live tools; make it again where it is to run")

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        raise DeserializationError(f"{cls.__name__} has no stored form")


class ApprovalHook(_LiveHook):
    """Asks a port about each pending call, in order. The call then finds the decision in the store."""

    allowed_hook_points = ("before_tool",)

    def __init__(self, port: ApprovalPort, registry: ToolRegistry | None = None) -> None:
        if not callable(getattr(port, "request", None)):
            raise ConfigError("port must be an approval port, such as CallbackApproval(function)")
        self._port = port
        self._specs = None if registry is None else {spec.portable_name: spec for spec in registry}

    def run(self, state: State) -> None:
        for tool, pending in self._questions(state):
            _hold(pending, tool.bridge.review_sync(tool.arguments_of(pending), AgentCall(state, pending), self._port))

    async def run_async(self, state: State) -> None:
        for tool, pending in self._questions(state):
            _hold(pending, await tool.bridge.review(tool.arguments_of(pending), AgentCall(state, pending), self._port))

    def _questions(self, state: State) -> Iterator[tuple[ToolhaftTool, PendingCall]]:
        tools = {tool.name: tool for tool in state.data.get("tools") or ()}
        for pending in pending_calls(state):
            name = pending.call.tool_name
            tool = tools.get(name)
            if isinstance(tool, ToolhaftTool):
                if tool.bridge.may_ask and (self._specs is None or tool.spec.portable_name in self._specs):
                    yield tool, pending
            elif tool and self._specs and name in self._specs and default_executor().may_ask(self._specs[name]):
                raise ToolUsageError(
                    f"the Agent's {name!r} would run unapproved: make it with haystack_tool, or govern it"
                )


def _hold(pending: PendingCall, verdict: Verdict) -> None:
    # The executor's own port must not be asked a question that is still open at this one.
    if verdict.outcome == "ask":
        pending.result = verdict.result


class ResultHook(_LiveHook):
    """Adds to a step's results what a Haystack tool cannot return."""

    allowed_hook_points = ("after_tool",)

    def run(self, state: State) -> None:
        messages = state.data["messages"]
        start = len(messages)
        while start and messages[start - 1].tool_call_result:
            start -= 1
        results = {id(each.call): each.result for each in run_of(state).calls if each.result}
        names = [tool.name for tool in state.data["tools"]]
        step, media = [], []
        for message in messages[start:]:
            call = message.tool_call_result.origin
            if result := results.get(id(call)):
                message = replace(message, _meta={**message.meta, **_facts(result)})
                if parts := [content_of(part) for part in result.parts if part.widely_accepted]:
                    media += [media_label(call.tool_name, call.id), *parts]
            elif call.tool_name not in names:
                unknown = _executor_of(state).unknown_tool(call.tool_name, names, AgentCall(state).context())
                message = ChatMessage.from_tool(unknown.text, call, error=True)
            step.append(message)
        # Chat Completions takes only text from a tool. A run that is ending sends nothing more.
        if media and not state.data.get("stop_run"):
            step.append(ChatMessage.from_user(content_parts=media))
        state.set("messages", messages[:start] + step, handler_override=replace_values)

    async def run_async(self, state: State) -> None:
        self.run(state)


def _executor_of(state: State) -> Executor:
    ours = (tool.bridge.executor for tool in state.data["tools"] if isinstance(tool, ToolhaftTool))
    return next(ours, default_executor())


def _facts(result: ToolResult) -> dict[str, Any]:
    facts = {
        "artifact": result.artifact,
        "request_id": result.request and result.request.id,
        "return_direct": (result.ok and result.return_direct) or None,
    }
    return {name: value for name, value in facts.items() if value is not None}


def confirmation_hook(port: ApprovalPort, registry: Iterable[ToolLike]) -> ApprovalHook:
    """A `before_tool` hook that asks `port` about the calls of these tools whose rule says so. Register it last."""
    return ApprovalHook(port, ToolRegistry(registry))


def result_hook() -> ResultHook:
    """An `after_tool` hook for images, files, artifacts and invented tool names. Register it first."""
    return ResultHook()

"""A `RunnableConfig`, and the graph around it, as the context of a call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple, cast

from langchain_core.callbacks import dispatch_custom_event
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from toolhaft.errors import StoreError, ToolUsageError
from toolhaft.execution import Journal, in_thread, void_arguments
from toolhaft.integrations.langchain.cut_off import refusal
from toolhaft.integrations.langchain.nodes import NodeCall
from toolhaft.integrations.langchain.replies import WATCHER
from toolhaft.integrations.langchain.results import tool_message
from toolhaft.integrations.langchain.task import GraphTask
from toolhaft.schema import portable_name
from toolhaft.store import ApprovalRequest, open_stores
from toolhaft.tools import Place, Progress, ToolContext, ToolResult, current_context

TARGET = "langchain"
"""The plugin's name, as `export_tools` takes it."""
PROGRESS_EVENT = "tool_progress"
# LangGraph's defaults for a graph's steps start here, and say nothing of how deep tools may nest.
_UNLIMITED_STEPS = 9999


class Scope:
    """What the calls made under one config have in common: the graph's `task`, its `state`, and the ids.

    Args:
        target: The plugin whose name the context's `extras` are under.
        state: By default, that of the running graph.
    """

    def __init__(self, target: str, config: RunnableConfig, state: Any = None, messages_key: str = "messages") -> None:
        self.config = config
        self.task = task = GraphTask.of(config)
        self.state = task.state() if task and state is None else state
        self.configurable = {
            name: value for name, value in config.get("configurable", {}).items() if not name.startswith("__")
        }
        self.extras = {target: {"config": config, "runtime": task and task.runtime}}
        self.thread_id = self._text("thread_id")
        self.tenant = self._text("tenant_id")
        self.user = self._text("user_id")
        self.run_id = task.step_id if task else self._text("run_id")
        self.turn = task.key if task else None
        """Names the model's last message: its number in the run, a colon, and its id."""
        self.message: AIMessage | None = None
        """The model's last message."""
        self._read_history(messages_in(self.state, messages_key))

    def _text(self, name: str) -> str | None:
        value = self.configurable.get(name)
        return None if value is None else str(value)

    def _read_history(self, messages: Sequence[Any]) -> None:
        """LangGraph has no run id that survives a resume, so a run is named by its prompt and the first reply."""
        replies, prompt_id = [], None
        for message in reversed(messages):
            if isinstance(message, AIMessage):
                replies.append(message)
            elif replies and isinstance(message, HumanMessage):
                prompt_id = message.id
                break
        if replies:
            self.message = replies[0]
            if replies[-1].id:
                self.run_id = sha256(repr((self.thread_id, prompt_id, replies[-1].id)).encode()).hexdigest()[:24]
                self.turn = f"{len(replies)}:{self.message.id}"

    def join_run_of(self, is_the_call: Callable[[Any], bool], node: NodeCall | None, *, is_exported: bool) -> None:
        """In a node that gives its tools no state, find the run whose last reply has the call.

        Each step of the graph would otherwise count as a run of its own, with fresh limits.
        """
        if not self.task or self.message:
            return
        messages = messages_in(node.state, node.messages_key) if node else ()
        messages = messages or self.task.read("messages")
        if not ((reply := _last_reply_in(messages)) and any(map(is_the_call, reply.tool_calls))):
            return
        if not (is_exported and self.task.may_be_resumed and _was_asked_by_step(self.task.step_id, reply)):
            self._read_history(messages)

    def last_reply(self) -> AIMessage | None:
        """`message`, or in a hand-written node, which has no `state`, the last reply under the graph's "messages"."""
        if self.message or not self.task:
            return self.message
        return _last_reply_in(self.task.read("messages"))

    def arguments_of(self, call: Mapping[str, Any]) -> Any:
        """What the model sent, or arguments that the executor refuses if the call was cut off or mended."""
        reason = WATCHER.refusal_of(call)
        if reply := self.last_reply():
            for each in reply.tool_calls:
                if (each["id"], each["args"]) == (call["id"], call["args"]):
                    reason = reason or refusal(reply, each)
        return void_arguments(reason) if reason else call["args"]

    def place_of(self, call: Mapping[str, Any]) -> Place | None:
        """Where one of the last message's calls stands, when a dispatcher hands it over alone."""
        calls = [*self.message.tool_calls, *self.message.invalid_tool_calls] if self.message else []
        equal = [i for i, each in enumerate(calls) if each["id"] == call["id"] and each["args"] == call["args"]]
        if not (equal and self.turn):
            return None
        if len(equal) > 1 and self.task and self.task.send_index is not None:
            return self.turn, self.task.send_index
        return self.turn, next((i for i in equal if calls[i]["args"] is call["args"]), equal[0])


class NativeCall(NamedTuple):
    """One call as LangChain made it: what the `bind_context` hook reads."""

    scope: Scope
    name: str = ""
    id: str | None = None
    place: Place | None = None
    journal: Journal | None = None
    traced: RunnableConfig | None = None
    """The config of the call's own run, if any callback is listening."""

    def message(self, result: ToolResult) -> ToolMessage:
        """The message that answers this call."""
        return tool_message(result, self.name, self.id)

    async def pause_if_pending(self, result: ToolResult) -> None:
        """Interrupt the graph if the call waits in the store. Outside a graph the caller reads `pending`."""
        if result.pause and result.request and self.scope.task:
            if self.journal:
                await in_thread(self.journal.save)
            GraphTask.pause(result.request)

    def report(self, progress: Progress) -> None:
        """Send progress to the graph's `custom` stream and to the callbacks."""
        event = {"type": PROGRESS_EVENT, "tool": self.name, "call_id": self.id, **progress._asdict()}
        if self.scope.task:
            self.scope.task.runtime.stream_writer(event)
        if self.traced:
            dispatch_custom_event(PROGRESS_EVENT, event, config=self.traced)


def _was_asked_by_step(step_id: str, reply: AIMessage) -> bool:
    """Version 0.1 named such a run after its step. One that it has paused must find its requests there."""
    names = {call["name"] for call in reply.tool_calls}
    return any(portable_name(request.tool) in names for request in stored_requests(run_id=step_id))


def stored_requests(**filters: Any) -> list[ApprovalRequest]:
    """Requests from every open store, for where it is not known which one holds them."""
    found = []
    for store in open_stores():
        with suppress(StoreError):  # the chat can go on without them
            if store.database.exists():
                found += store.requests(**filters, limit=None)
    return found


def _last_reply_in(messages: Any) -> AIMessage | None:
    replies = reversed(messages) if isinstance(messages, list | tuple) else ()
    return next((each for each in replies if isinstance(each, AIMessage)), None)


def messages_in(state: Any, key: str) -> Sequence[Any]:
    """The messages of a state that is a mapping, an object, or just a list of them."""
    if not isinstance(state, list):
        state = state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)
    return state if isinstance(state, list | tuple) else ()


def context_of(target: str, native: Any) -> ToolContext:
    """The context for a `NativeCall`, a `RunnableConfig` or a `ToolRuntime`."""
    if not isinstance(native, NativeCall):
        config: Any = getattr(native, "config", native or {})
        if not isinstance(config, Mapping):
            raise ToolUsageError(f"a context is read from a RunnableConfig, not from a {type(native).__name__}")
        native = NativeCall(Scope(target, cast(RunnableConfig, config)), id=getattr(native, "tool_call_id", None))
    scope = native.scope
    config = scope.config
    limit = config.get("recursion_limit")
    return ToolContext(
        run_id=scope.run_id,
        call_id=native.id,
        thread_id=scope.thread_id,
        place=native.place,
        tenant=scope.tenant,
        user=scope.user,
        run_name=config.get("run_name"),
        recursion_limit=limit if limit and limit < _UNLIMITED_STEPS else None,
        tags=config.get("tags") or (),
        metadata=config.get("metadata") or {},
        configurable=scope.configurable,
        state=scope.state,
        extras=scope.extras,
        on_progress=native.report,
        journal=native.journal,
    )


def ambient_context(target: str) -> ToolContext:
    """The context that a tool would get if it were called here."""
    return current_context().over(context_of(target, ensure_config()))

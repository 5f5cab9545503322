"""A call that the model made: its arguments and its identity."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any

from semantic_kernel.contents import AuthorRole, ChatHistory, ChatMessageContent, FunctionCallContent
from semantic_kernel.functions import KernelFunction
from toolhaft.tools import Place, ToolContext, ToolResult

TARGET = "semantic_kernel"
_IDS = "toolhaft_ids"
_ABSENT = object()
# `KernelArguments(**arguments)` would take these two for its own.
_UNPASSABLE = ("self", "settings")


class ModelCall:
    """One function call, from the model's message to its result."""

    result: ToolResult | None = None
    host_error: Exception | None = None

    def __init__(
        self,
        function: KernelFunction,
        content: FunctionCallContent,
        history: ChatHistory,
        host: Mapping[str, Any] | None,
    ) -> None:
        self.function = function
        self.content = content
        self.history = history
        self.run_id, self.place = locate(content, history)
        self._host = host or {}
        self.sent = _decoded(content.arguments)
        sent = self.sent or {}
        self.shown = {
            name: sent.get(name)
            for each in function.parameters
            if (name := each.name or "") in sent or each.is_required
        }
        """The arguments in a form that the kernel accepts: none unknown, and None for each that is missing."""
        self.passes_kernel = self.sent == self.shown and self.shown.keys().isdisjoint(_UNPASSABLE)

    def arguments(self, current: Mapping[str, Any]) -> Any:
        """What the model sent, with whatever the kernel's filters have changed, and none of the host's variables."""
        changed = {}
        for each in self.function.parameters:
            name = each.name or ""
            now, before = current.get(name, _ABSENT), self.shown.get(name, self._host.get(name, _ABSENT))
            if now is not before and (name not in self.shown or now != before):
                changed[name] = now
        if self.sent is None or (self.passes_kernel and not changed):
            return self.content.arguments or {}
        return {name: value for name, value in {**self.sent, **changed}.items() if value is not _ABSENT}

    def context(self, extras: Mapping[str, Any]) -> ToolContext:
        return ToolContext(
            run_id=self.run_id, call_id=self.content.id, place=self.place, state=self.history, extras=extras
        )


current_call: ContextVar[ModelCall | None] = ContextVar("toolhaft_kernel_call", default=None)


def call_of(function: object) -> ModelCall | None:
    """The model's call that `function` is being invoked for, if any."""
    call = current_call.get()
    return call if call and call.function is function else None


def _decoded(arguments: str | Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    try:
        value = json.loads(arguments) if arguments and isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | Mapping) else None


def locate(content: FunctionCallContent, history: ChatHistory) -> tuple[str, Place | None]:
    """The run and the place of a call, which gets an id if it has none.

    The kernel has no ids for runs or messages. They are minted into the metadata of the model's message, so a
    history that is stored and loaded keeps them.
    """
    if not content.id:
        content.id = f"call_{_mint()}"
    spoken = (message for message in reversed(history.messages) if message.role is not AuthorRole.TOOL)
    message = next(spoken, None)
    for index, item in enumerate(message.items if message else ()):
        if message and item is content:
            if _IDS not in message.metadata:
                # Streamed chunks can share one metadata dict, so this message gets its own.
                vars(message)["metadata"] = {**message.metadata, _IDS: [_run_of(spoken), _mint()]}
            run_id, message_id = message.metadata[_IDS]
            return run_id, (message_id, index)
    return _mint(), None


def _run_of(earlier: Iterable[ChatMessageContent]) -> str:
    """A run is a series of messages that call functions, with only their results between them."""
    for message in earlier:
        if _IDS in message.metadata:
            return str(message.metadata[_IDS][0])
        if not any(isinstance(item, FunctionCallContent) for item in message.items):
            break
    return _mint()


def _mint() -> str:
    return os.urandom(12).hex()

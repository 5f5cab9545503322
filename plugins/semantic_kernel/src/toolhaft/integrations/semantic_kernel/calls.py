"""A call that the model made: its arguments and its identity."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from pydantic_core import from_json

from semantic_kernel.contents import AuthorRole, ChatHistory, ChatMessageContent, FunctionCallContent
from semantic_kernel.functions import KernelParameterMetadata
from toolhaft.execution import mint_id
from toolhaft.tools import Place, ToolContext, ToolResult

TARGET = "semantic_kernel"
SUPPORTED = "semantic-kernel>=1.45,<1.46"
_IDS = "toolhaft_ids"
_ABSENT = object()


class ParameterNames:
    """The names that the kernel checks a call against."""

    def __init__(self, parameters: Sequence[KernelParameterMetadata]) -> None:
        self.declared = [each.name or "" for each in parameters]
        self.required = {each.name for each in parameters if each.is_required}
        # `KernelArguments(**arguments)` would take these two for its own.
        self.passable = set(self.declared) - {"self", "settings"}


class ModelCall:
    """One function call, from the model's message to its result."""

    result: ToolResult | None = None
    host_error: Exception | None = None

    def __init__(
        self, function: Any, content: FunctionCallContent, history: ChatHistory, host: Mapping[str, Any] | None
    ) -> None:
        self.function = function
        self.content = content
        self.history = history
        self.run_id, self.place = locate(content, history)
        self._host = host
        self._sent = sent = _decoded(content.arguments)
        names: ParameterNames = function.parameter_names
        self.passes_kernel = sent is not None and names.required <= sent.keys() <= names.passable
        self.for_kernel = sent = sent or {}
        """The arguments in a form that the kernel accepts: none unknown, and None for each that is missing."""
        if not self.passes_kernel:
            self.for_kernel = {
                name: sent.get(name) for name in names.declared if name in sent or name in names.required
            }

    def arguments(self, current: Mapping[str, Any]) -> Any:
        """What the model sent, with whatever the kernel's filters have changed, and none of the host's variables."""
        changed = {} if current == self.for_kernel else self._changes(current)
        if self._sent is None or (self.passes_kernel and not changed):
            return self.content.arguments or {}
        return {name: value for name, value in {**self._sent, **changed}.items() if value is not _ABSENT}

    def arguments_and_fields(self, current: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any] | None]:
        """`arguments`, and the same as a mapping, or None if the model sent no object."""
        arguments = self.arguments(current)
        return arguments, arguments if isinstance(arguments, dict) and self._sent is not None else self._sent

    def _changes(self, current: Mapping[str, Any]) -> dict[str, Any]:
        for_kernel, host = self.for_kernel, self._host or {}
        values = ((name, current.get(name, _ABSENT)) for name in self.function.parameter_names.declared)
        return {
            name: value
            for name, value in values
            if (value != for_kernel[name] if name in for_kernel else value is not host.get(name, _ABSENT))
        }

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
        value = from_json(arguments) if arguments and isinstance(arguments, str) else arguments or {}
    except (ValueError, TypeError):
        return None
    return value if isinstance(value, (dict, Mapping)) else None


def is_same_call(item: object, content: FunctionCallContent) -> bool:
    """Whether an item of the history is this call. The Responses agent stores a copy, and only it has a `call_id`."""
    return item is content or (
        content.call_id is not None
        and isinstance(item, FunctionCallContent)
        and (item.id, item.call_id) == (content.id, content.call_id)
    )


def locate(content: FunctionCallContent, history: ChatHistory) -> tuple[str, Place | None]:
    """The run and the place of a call, which gets an id if it has none.

    The kernel has no ids for runs or messages. They are minted into the metadata of the model's message, so a
    history that is stored and loaded keeps them.
    """
    if not content.id:
        content.id = f"call_{mint_id()}"
    earlier = reversed(history.messages)
    for message in earlier:
        for index, item in enumerate(message.items):
            if is_same_call(item, content):
                if (ids := message.metadata.get(_IDS)) is None:
                    minted = mint_id()
                    ids = [_run_of(earlier) or minted, minted]
                    # Streamed chunks can share one metadata dict, so this message gets its own.
                    vars(message)["metadata"] = {**message.metadata, _IDS: ids}
                return ids[0], (ids[1], index)
    return mint_id(), None


def _run_of(earlier: Iterable[ChatMessageContent]) -> str | None:
    """A run is a series of messages that call functions, with only their results between them."""
    for message in earlier:
        if _IDS in message.metadata:
            return str(message.metadata[_IDS][0])
        if message.role is not AuthorRole.TOOL and not any(
            isinstance(each, FunctionCallContent) for each in message.items
        ):
            break
    return None

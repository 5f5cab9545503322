"""A tool's `Command`: the messages in it are for the model, and all else is for the graph."""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import is_dataclass, replace
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import ToolOutputMixin
from pydantic import BaseModel

from toolhaft.execution import Reading
from toolhaft.integrations.langchain.context import NativeCall, messages_in
from toolhaft.integrations.langchain.outputs import content_of, value_of
from toolhaft.tools import ToolResult

_SAVED = "toolhaft.command/1"
_BLANK = "toolhaft: the recorded result has this message's content"
_NOT_REPEATED = "Its Command cannot be repeated, and has had no effect now."


def is_command(output: Any) -> bool:
    """Whether it is a `Command`, or a list of commands and messages."""
    if isinstance(output, list):
        return bool(output) and all(isinstance(each, ToolOutputMixin) for each in output)
    return isinstance(output, ToolOutputMixin) and not isinstance(output, ToolMessage)


class Commanded:
    """The `Command` with which a tool answered `call`. One from a subgraph to this graph `is_raised`."""

    def __init__(self, command: Any, call: NativeCall, *, is_raised: bool = False) -> None:
        self.command, self._call, self._is_raised = command, call, is_raised
        scope = call.scope
        history = messages_in(scope.state, "messages") or (scope.task and scope.task.read("messages")) or ()
        self._known = {getattr(each, "id", None) for each in history} - {None}

    def delivered(self) -> Any:
        """Hand the command to the graph, in the way that the tool did."""
        if self._is_raised:
            from langgraph.errors import ParentCommand

            raise ParentCommand(self.command)
        return self.command

    def reading(self) -> Reading:
        """The content of its one new message, or a list with that of each."""
        values = [value_of(message.content) for message in self._new_messages()]
        return Reading(values[0] if len(values) == 1 else values, _Saved(self))

    def saying(self, result: ToolResult) -> Commanded:
        """The same command, whose new messages say what `result` does."""
        messages = self._new_messages()
        answer = next((i for i, each in enumerate(messages) if _answers(each, self._call)), 0)
        contents: list[Any] = ["[withheld]"] * len(messages)
        # If a policy has reshaped the list or it was cut, the answer alone carries what is left of it.
        is_list = isinstance(result.value, list) and len(result.value) == len(messages) > 1
        if is_list and "\n[truncated: " not in result.text:
            contents = [each if isinstance(each, str) else json.dumps(each, default=str) for each in result.value]
            contents[answer] += "".join(f"\n\n[{note}]" for note in result.notes)
        elif messages:
            contents[answer] = content_of(result)
        remaining = iter(contents)
        return Commanded(self._with_contents(lambda _: next(remaining)), self._call, is_raised=self._is_raised)

    def record(self) -> dict[str, Any]:
        """As the graph's checkpointer would keep it. The messages' contents are left out, as they are unredacted."""
        with suppress(Exception):  # no checkpointer, or a value that it cannot write: a replay then says so
            kind, data = _serializer(self._call).dumps_typed(self._with_contents(lambda _: _BLANK))
            return {_SAVED: [self._call.id, self._is_raised, kind, b64encode(data).decode()]}
        return {_SAVED: None}

    def _new_messages(self) -> list[BaseMessage]:
        found: list[BaseMessage] = []

        def note(message: BaseMessage) -> Any:
            found.append(message)
            return message.content

        self._with_contents(note)
        return found

    def _with_contents(self, content_for: Callable[[BaseMessage], Any]) -> Any:
        def change(message: BaseMessage) -> BaseMessage:
            is_new = message.id not in self._known or _answers(message, self._call)
            if is_new and message.type != "remove":
                return message.model_copy(update={"content": content_for(message)})
            return message

        return _mapped(self.command, change)


class _Saved(Mapping[str, Any]):
    """A command's record. It may hold the whole history, so it is written only if a result is stored."""

    def __init__(self, commanded: Commanded) -> None:
        self.commanded = commanded

    @cached_property
    def _record(self) -> dict[str, Any]:
        return self.commanded.record()

    def __getitem__(self, key: str) -> Any:
        return self._record[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._record)

    def __len__(self) -> int:
        return 1


def raised(error: Exception, call: NativeCall) -> Commanded:
    """The command in a subgraph's `ParentCommand`, which is a result and no pause. Any other error is raised again."""
    if type(error).__name__ != "ParentCommand":
        raise error
    return Commanded(error.args[0], call, is_raised=True)


def replayed(result: ToolResult, call: NativeCall) -> Any:
    """The command of a recorded result, or a message that says why not. None if the tool gave no command."""
    if not (isinstance(result.artifact, Mapping) and _SAVED in result.artifact):
        return None
    # Another call's command would bring back the state of that call's time.
    if (saved := result.artifact[_SAVED]) and saved[0] == call.id and _serializer(call):
        _, is_raised, kind, data = saved
        command = _serializer(call).loads_typed((kind, b64decode(data)))
        return Commanded(command, call, is_raised=is_raised).saying(result)
    return call.message(replace(result, artifact=None).noted(_NOT_REPEATED))


def _serializer(call: NativeCall) -> Any:
    return call.scope.task and call.scope.task.serializer


def _answers(message: BaseMessage, call: NativeCall) -> bool:
    return isinstance(message, ToolMessage) and message.tool_call_id == call.id


def _mapped(value: Any, change: Callable[[BaseMessage], BaseMessage], key: str = "") -> Any:
    """A copy of a command, or of a part of it, with `change` applied to each message."""
    if isinstance(value, BaseMessage):
        return change(value)
    if key.endswith("messages") and _is_shorthand(value):
        with suppress(ValueError, NotImplementedError):  # the state's own data, after all
            return change(convert_to_messages([value])[0])
    if type(value) is dict:
        return {name: _mapped(each, change, str(name)) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(each, change, key) for each in value)
    # By name, as LangGraph need not be installed.
    if type(value).__name__ == "Command":
        return replace(value, update=_mapped_update(value.update, change), goto=_mapped(value.goto, change))
    if type(value).__name__ == "Send":
        (sent := copy(value)).arg = _mapped_update(value.arg, change)
        return sent
    return value


def _mapped_update(update: Any, change: Callable[[BaseMessage], BaseMessage]) -> Any:
    """An update may also be an instance of the state's own class."""
    if isinstance(update, BaseMessage) or not (isinstance(update, BaseModel) or is_dataclass(update)):
        return _mapped(update, change)
    state = copy(update)
    if messages := getattr(update, "messages", None):
        object.__setattr__(state, "messages", _mapped(messages, change, "messages"))
    return state


def _is_shorthand(value: Any) -> bool:
    """Whether it is one of the other ways to write a message: text, `(role, text)` or a dict."""
    if isinstance(value, tuple):
        return len(value) == 2 and isinstance(value[0], str)
    return isinstance(value, str) or (isinstance(value, dict) and "content" in value)

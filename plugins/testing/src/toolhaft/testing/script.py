"""The turns of a script."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from uuid import uuid4

if TYPE_CHECKING:
    from toolhaft.testing.request import ModelRequest

FRESH_ID = "<fresh>"


@dataclass(frozen=True)
class ToolUse:
    """One tool call. Text given as `arguments` is sent as it is, JSON or not.

    The call gets a new id each time it is sent, unless `id` is given. `id=None` sends none.
    """

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = FRESH_ID

    @property
    def arguments_text(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(dict(self.arguments), ensure_ascii=False)


@dataclass(frozen=True)
class Reply:
    """Text and tool calls in one turn. The text is sent exactly as it is.

    `stop="token_limit"` says that the reply was cut off in its last call, whose arguments are the text written so
    far. `stop="discarded"` says that the provider withdrew it, by its content filter or as a refusal.
    `thinking` is sent on Anthropic's wire alone, in a block that is bound to the conversation so far.
    """

    text: str = ""
    calls: Sequence[ToolUse] = ()
    stop: Literal["token_limit", "discarded"] | None = None
    thinking: str = ""

    def __post_init__(self) -> None:
        if self.stop not in (None, "token_limit", "discarded"):
            raise ValueError(f'stop is "token_limit" or "discarded", not {self.stop!r}')


Answer: TypeAlias = str | ToolUse | Sequence[ToolUse] | Reply
Turn: TypeAlias = "Answer | Callable[[ModelRequest], Answer]"
"""What the scripted model answers to one request, or a function of the request that gives it."""


def as_reply(answer: Answer) -> Reply:
    if isinstance(answer, Reply):
        return answer
    if isinstance(answer, str):
        return Reply(answer)
    calls: list[Any] = list(answer) if isinstance(answer, Sequence) else [answer]
    if not all(isinstance(call, ToolUse) for call in calls):
        raise TypeError(f"a turn is text, a ToolUse, a list of them, a Reply or a function, not {answer!r}")
    return Reply(calls=calls)


def play(turn: Turn, request: ModelRequest, finishing_tools: Sequence[str]) -> Reply:
    """The reply to send for this turn, in the names that the request offers."""
    answer = turn(request) if callable(turn) else turn
    if isinstance(answer, str):
        read = [message for message in request.latest if message.role == "tool"] or request.latest
        text = answer.replace("{results}", "\n".join(message.text for message in read if message.text))
        answer = _finishing_call(text, request, finishing_tools) or Reply(text)
    reply = as_reply(answer)
    return replace(reply, calls=[_address(call, request) for call in reply.calls])


def _address(call: ToolUse, request: ModelRequest) -> ToolUse:
    offered = request.tool(call.name)
    call_id = f"call_{uuid4().hex[:12]}" if call.id == FRESH_ID else call.id
    return replace(call, name=offered.name if offered else call.name, id=call_id)


def _finishing_call(text: str, request: ModelRequest, names: Sequence[str]) -> ToolUse | None:
    # A tool that was called and did not end the run is an ordinary one with the same name.
    called = {call.name for message in request.messages for call in message.calls}
    for tool in request.tools:
        parameters = list(tool.schema.get("properties", ()))
        if tool.name in names and tool.name not in called and len(parameters) == 1:
            return ToolUse(tool.name, {parameters[0]: text})
    return None

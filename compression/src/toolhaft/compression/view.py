"""The neutral view of a message, and what a format does to provide it."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]
"""What a message is to compression, whatever its format calls it."""
Speaker = Literal["user", "assistant"]
"""Who a message that compression writes is from."""
Provider = Literal["anthropic", "openai", "gemini"]
"""A provider whose price for attachments is known."""


class Call(NamedTuple):
    """A tool call. `arguments` is JSON text or a plain JSON value, whichever the message holds."""

    id: str | None
    name: str
    arguments: Any = ""


class Result(NamedTuple):
    """The text of a tool result. With no id, it belongs to the turn before it."""

    id: str | None
    text: str


class Size(NamedTuple):
    """How large an attachment is: an image in pixels, a PDF in pages, or a text file in tokens."""

    width: int = 0
    height: int = 0
    pages: int = 0
    text_tokens: int = 0


class Message(NamedTuple):
    """What the engine knows of one native message."""

    role: Role
    text: str = ""
    calls: Sequence[Call] = ()
    results: Sequence[Result] = ()
    attachments: int = 0
    """How many images, sounds and files it holds, those in its results included."""
    opaque: str = ""
    """Text that the model reads but that must not change, such as a hosted tool's output. Never base64."""
    protected: bool = False
    """Stays verbatim, as an approval request or answer must. System messages always do."""
    attached: bool = False
    """Is only valid after the message before it, so the two stay or go together."""
    sizes: Sequence[Size] = ()
    """The sizes of those attachments that can be measured, from `sizes_of`."""
    thinking: str | None = None
    """The readable text, perhaps empty, of thinking that is only valid while all before it is unchanged, as Claude's
    is. None if it holds no such thinking."""


class MessageFormat(ABC):
    """Reads and rebuilds one family of messages. It holds no state and decides nothing."""

    alternates: bool = True
    """Whether a provider may insist that the user speaks first and between two turns of the assistant."""
    provider: Provider | None = None
    """The only provider that takes these messages, if there is one. It sets what an attachment costs."""

    @abstractmethod
    def read(self, message: Any) -> Message:
        """The view of a native message. Raises TypeError for an item that is not one."""

    @abstractmethod
    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        """A copy of the message with new text in its results: one item each, None where it is unchanged."""

    @abstractmethod
    def create(self, role: Speaker, text: str) -> Any:
        """A new native message that holds only this text."""

    def without_thinking(self, message: Any) -> Any:
        """A copy of a message whose view has `thinking`, without it. None if nothing else is left to send."""
        raise NotImplementedError(f"{type(self).__name__} reads thinking, so it needs without_thinking")


_encode = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).encode


def json_text(value: object) -> str:
    """A string as it is, and any other value as the JSON that a client would send."""
    return value if isinstance(value, str) else _encode(value)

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


class Call(NamedTuple):
    """A tool call. `arguments` is JSON text or a plain JSON value, whichever the message holds."""

    id: str | None
    name: str
    arguments: Any = ""


class Result(NamedTuple):
    """The text of a tool result. With no id, it belongs to the turn before it."""

    id: str | None
    text: str


class Message(NamedTuple):
    """What the engine knows of one native message."""

    role: Role
    text: str = ""
    calls: Sequence[Call] = ()
    results: Sequence[Result] = ()
    attachments: int = 0
    """How many images, sounds and files it holds, those in its results included."""
    opaque: str = ""
    """Text that the model reads but that must not change, such as signed reasoning. Never base64."""
    protected: bool = False
    """Stays verbatim, as an approval request or answer must. System messages always do."""
    attached: bool = False
    """Is only valid after the message before it, so the two stay or go together."""


class MessageFormat(ABC):
    """Reads and rebuilds one family of messages. It holds no state and decides nothing."""

    alternates: bool = True
    """Whether a provider may insist that the user speaks first and between two turns of the assistant."""

    @abstractmethod
    def read(self, message: Any) -> Message:
        """The view of a native message. Raises TypeError for an item that is not one."""

    @abstractmethod
    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        """A copy of the message with new text in its results: one item each, None where it is unchanged."""

    @abstractmethod
    def create(self, role: Speaker, text: str) -> Any:
        """A new native message that holds only this text."""


_encode = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).encode


def json_text(value: object) -> str:
    """A string as it is, and any other value as the JSON that a client would send."""
    return value if isinstance(value, str) else _encode(value)

"""A bounded cache of conversations, so that one more turn costs little. It never changes a result."""

from __future__ import annotations

import marshal
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from toolhaft.compression.draft import Plan
from toolhaft.compression.history import History, Recall, read_messages
from toolhaft.compression.view import MessageFormat
from toolhaft.execution import ForkSafeLock

CAPACITY = 128_000_000
"""Roughly, in bytes."""
_BYTES_PER_MESSAGE = 1000
_BYTES_PER_OUTLINED = 20
_OPENING = 4


@dataclass
class Conversation:
    history: History
    copies: list[Any] | None = field(default_factory=list)
    """Copies of plain dict messages: comparing with these is much quicker than reading each again."""
    packed: bytes = b""
    """The latest of them, which are unpacked only if the conversation comes back."""
    copied_bytes: int = 0
    plan: tuple[object, Plan] | None = None
    """The latest cut, and all that it depended on."""

    def weight(self) -> int:
        history = self.history
        return (
            self.copied_bytes
            + 2 * history.characters
            + _BYTES_PER_OUTLINED * history.outlined
            + _BYTES_PER_MESSAGE * (len(history.views) + 10)
        )

    def catch_up(self, format: MessageFormat, messages: list[Any], recall: Recall | None) -> None:
        known = len(self.history.views)
        if self.copies is not None and self.packed:
            self.copies += marshal.loads(self.packed)
        self.packed = b""
        if self.copies is not None and messages[:known] == self.copies:
            fresh = read_messages(format, messages, known)
        else:
            views = read_messages(format, messages)
            if views[:known] == self.history.views:
                self.copies = None
            else:
                self.history = History(self.history.count, self.history.attachment_tokens, format.provider)
                self.copies, self.copied_bytes, self.plan, known = [], 0, None, 0
            fresh = views[known:]
        for view in fresh:
            self.history.append(view, recall)
        if self.copies is not None:
            try:
                self.packed = marshal.dumps(messages[known:])
            except ValueError:  # not plain data
                self.copies = None
            self.copied_bytes += len(self.packed)


_conversations: LRUCache[Hashable, Conversation] = LRUCache(CAPACITY, Conversation.weight)
_lock = ForkSafeLock()


@contextmanager
def borrow(scope: Hashable, format: MessageFormat, messages: Sequence[Any], empty: History) -> Iterator[Conversation]:
    """The conversation that began like this one. It is out of the cache while in use, so threads share none."""
    opening = tuple(str(view.text) for view in read_messages(format, messages[:_OPENING]))
    key = (scope, type(format), hash(opening))
    with _lock:
        conversation = _conversations.pop(key, None)
    if conversation is None or conversation.history.count != empty.count:
        conversation = Conversation(empty)
    yield conversation
    if conversation.weight() > CAPACITY // 2:
        conversation.history.memo, conversation.history.outlined = {}, 0
    if conversation.weight() <= CAPACITY:
        with _lock:
            _conversations[key] = conversation


def clear_cache() -> None:
    """Forget every conversation that this process has compressed."""
    with _lock:
        _conversations.clear()

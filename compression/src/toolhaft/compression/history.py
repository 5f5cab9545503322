"""A conversation that has been read, counted and grouped into turns. It grows with the conversation."""

from __future__ import annotations

import marshal
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any

from toolhaft.compression.media import cost
from toolhaft.compression.view import Call, Message, MessageFormat, Provider, json_text
from toolhaft.errors import ConfigError

FRAMING = 4
"""Tokens that a provider adds around each message, call and further result."""

_SAMPLE = "get_order(order_id: A1042) gave status: shipped, and the user asked when it would arrive."

Recall = Callable[["History", Call, str], str | None]


def read_messages(format: MessageFormat, messages: Sequence[Any], start: int = 0) -> list[Message]:
    views: list[Message] = []
    try:
        views.extend(map(format.read, messages[start:]))
    except (TypeError, KeyError, AttributeError, ValueError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ConfigError(
            f"the item at index {start + len(views)} is not a message for {type(format).__name__}: {cause}"
        ) from error
    return views


class History:
    """Messages are known by their index. A turn is the least run of them that can be removed as one."""

    def __init__(self, count: Callable[[str], int], attachment_tokens: int, provider: Provider | None) -> None:
        self.count = count
        self.attachment_tokens = attachment_tokens
        self.provider = provider
        self.views: list[Message] = []
        self.totals = [0]
        """totals[i] is the size of the messages before index i, without their thinking, which a cut drops."""
        self.whole_totals = [0]
        """The same with their thinking, as they are sent until a cut covers them."""
        self.starts: list[int] = []
        """The first index of each turn."""
        self.protected: list[int] = []
        self.users: list[int] = []
        """Messages that the user wrote, not counting those that ride along with a tool result."""
        self.answered: dict[int, list[Call | None]] = {}
        """The call behind each result of a message."""
        self.recalled: dict[int, list[str | None]] = {}
        """Result texts that the recall tool stands for."""
        self.memo: dict[Any, Any] = {}
        """Work on single messages that the next cut can use again."""
        self.characters = 0
        self.outlined = 0
        """The characters behind `memo`."""
        self._open: dict[str | None, list[tuple[int, Call]]] = {}

    def about(self, characters: int) -> int:
        """Roughly how much the counter makes of that much text."""
        return characters * self.count(_SAMPLE) // len(_SAMPLE)

    def size(self, start: int, stop: int) -> int:
        return self.totals[stop] - self.totals[start]

    def whole_size(self, start: int, stop: int) -> int:
        return self.whole_totals[stop] - self.whole_totals[start]

    def turn(self, index: int) -> range:
        """The turn that holds a message."""
        after = bisect_right(self.starts, index)
        return range(self.starts[after - 1], self.starts[after] if after < len(self.starts) else len(self.views))

    def result_texts(self, index: int) -> list[str]:
        recalled = self.recalled.get(index)
        return [(recalled and recalled[n]) or result.text for n, result in enumerate(self.views[index].results)]

    def append(self, view: Message, recall: Recall | None = None) -> None:
        index = len(self.views)
        role, text, calls, results, attachments, opaque, protected, attached, sizes, thinking = view
        texts = [text, opaque]
        if not (index and (attached or self._continues(view))):
            self.starts.append(index)
        if results:
            answered = self.answered[index] = [self._answer(result.id) for result in results]
            texts += [result.text for result in results]
            if recall and any(found := [c and recall(self, c, r.text) for c, r in zip(answered, results, strict=True)]):
                self.recalled[index] = found
                texts[2:] = [new or old for new, old in zip(found, texts[2:], strict=True)]
        elif role == "user" and not attached:
            self.users.append(index)
        if calls:
            if not all(type(call.arguments) is str for call in calls):
                detached = map(_detached, calls)
                view = view._replace(calls=tuple(detached) if isinstance(calls, tuple) else list(detached))
            for call in view.calls:
                self._open.setdefault(call.id, []).append((index, call))
                texts += (call.name, json_text(call.arguments))
        if protected or role == "system":
            self.protected.append(index)
        tokens = FRAMING * (max(1, len(results)) + len(calls))
        if attachments:
            tokens += sum(cost(size, self.provider) for size in sizes)
            tokens += (attachments - len(sizes)) * self.attachment_tokens
        for part in texts:
            if not isinstance(part, str):
                raise ConfigError(f"the item at index {index} holds {type(part).__name__} in place of text")
            if part:
                tokens += self.count(part)
                self.characters += len(part)
        self.views.append(view)
        self.totals.append(self.totals[-1] + tokens)
        self.whole_totals.append(self.whole_totals[-1] + tokens + (self.count(thinking) if thinking else 0))
        self.characters += len(thinking or "")

    def _continues(self, view: Message) -> bool:
        previous = self.views[-1]
        if view.results or view.role == "tool":
            return previous.role in ("assistant", "tool") or bool(previous.results)
        if view.role == previous.role == "assistant" and not previous.results:
            # Reasoning, words and calls may be separate items of one reply; two texts are two replies.
            return not previous.text or bool(view.calls or previous.calls)
        return False

    def _answer(self, call_id: str | None) -> Call | None:
        """Close the call that a result answers, and join all between the two into one turn."""
        waiting = self._open.get(call_id)
        if not waiting:
            return None
        # Where ids are reused, an older call that was never answered must not claim this result.
        if len(waiting) > 1:
            newest_turn = self.turn(waiting[-1][0]).start
            waiting[:] = [entry for entry in waiting if entry[0] >= newest_turn]
        index, call = waiting.pop(0)
        if not waiting:
            del self._open[call_id]
        while self.starts[-1] > index:
            self.starts.pop()
        return call


def _detached(call: Call) -> Call:
    """The call with arguments of its own, so that a later change to the message is noticed."""
    if isinstance(call.arguments, str):
        return call
    try:
        return Call(call.id, call.name, marshal.loads(marshal.dumps(call.arguments)))
    except ValueError:
        return Call(call.id, call.name, json_text(call.arguments))

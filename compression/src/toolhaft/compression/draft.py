"""The history while it is being cut. Steps change it only through this class, which keeps it valid."""

from __future__ import annotations

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

from toolhaft.compression.history import FRAMING, History
from toolhaft.compression.view import Call, Speaker, json_text

T = TypeVar("T")

_VERY_LONG = 1500
_DETAILED = 60

CONTINUE = "[continue]"
"""Stands where a provider needs a user message. Fixed, so that no other text gains the user's voice."""


class Kept(NamedTuple):
    position: int
    results: tuple[str | None, ...] | None = None


class Written(NamedTuple):
    role: Speaker
    text: str


class Saving(NamedTuple):
    step: str
    tokens: int


class Plan(NamedTuple):
    """What to send in place of the messages before a cut."""

    items: list[Kept | Written]
    size: int
    savings: list[Saving]


@dataclass
class Output:
    """A tool result that a step may rewrite with `Draft.rewrite`."""

    position: int
    call: Call | None
    original: str
    text: str
    tokens: int


class Draft:
    """The first `end` messages of a history, to be brought down to `goal` tokens, and at worst to `limit`."""

    def __init__(
        self,
        history: History,
        end: int,
        protected: Sequence[int],
        *,
        goal: int,
        limit: int,
        alternates: bool,
        recall: bool,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self.history, self.end, self.goal, self.limit = history, end, goal, limit
        self.count, self.alternates, self.recall, self.loop = history.count, alternates, recall, loop
        self.protected = set(protected)
        self.newest = history.turn(end - 1)
        self.requests = requests(history, end)
        """The user's first and latest messages, which are never folded."""
        self.boundary = 0
        """Turns before this index are folded."""
        self.detailed = _DETAILED if end > _VERY_LONG else end
        """How many messages a step weighs piece by piece, so that a cut of a very long run stays quick."""
        self.notes: list[str] = []
        self.size = history.size(0, end)
        self._outputs: dict[int, list[Output]] = {}
        self._stand_ins: dict[int, str] = {}
        self._saved: Counter[int] = Counter()
        self._earlier, history.memo, history.outlined = history.memo, {}, 0

    @property
    def excess(self) -> int:
        """How many tokens are still to be saved."""
        return self.size - self.goal

    def cached(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """The value of a pure function, which is kept for this conversation's next cut."""
        key, memo = (function, *arguments), self.history.memo
        if key not in memo:
            memo[key] = self._earlier[key] if key in self._earlier else function(*arguments)
            self.history.outlined += sum(len(part) for part in arguments if isinstance(part, str))
        return cast(T, memo[key])

    def texts(self, position: int) -> list[str]:
        """All the words of one message as it now stands."""
        view = self.history.views[position]
        results = [output.text for output in self.outputs(position)] or self.history.result_texts(position)
        return [self._stand_ins.get(position, view.text), *(json_text(call.arguments) for call in view.calls), *results]

    def outputs(self, position: int) -> list[Output]:
        """The results in one message, unless it is protected."""
        history = self.history
        if position not in history.answered or position in self.protected:
            return []
        if position not in self._outputs:
            self._outputs[position] = [
                Output(position, call, text, text, self.count(text))
                for call, text in zip(history.answered[position], history.result_texts(position), strict=True)
            ]
        return self._outputs[position]

    def old_outputs(self, within: int | None = None) -> Iterator[Output]:
        """Results before the newest turn, oldest first, but for those so far back that they must be folded.

        `within` is the most messages to look back.
        """
        totals = self.history.totals
        reach = bisect_left(totals, totals[self.newest.start] - 4 * self.goal) - 1
        if within is not None:
            reach = max(reach, self.newest.start - within)
        for position in range(max(reach, self.boundary), self.newest.start):
            yield from (output for output in self.outputs(position) if output.text)

    def rewrite(self, output: Output, text: str) -> None:
        """Give a result new text, if that is shorter."""
        folded = output.position < self.boundary
        if (
            text
            and not (folded and any(output.position in gap for gap in self.gaps(self.boundary)))
            and (tokens := self.count(text)) < output.tokens
        ):
            self._save(output.position, output.tokens - tokens)
            output.text, output.tokens = text, tokens

    def stand_in(self, position: int, text: str) -> None:
        """Send only this text in place of a message that has no calls or results, if that is shorter."""
        if (saved := self.tokens(position) - FRAMING - self.count(text)) > 0:
            self._stand_ins[position] = text
            self._save(position, saved)

    def _save(self, position: int, tokens: int) -> None:
        self._saved[position] += tokens
        self.size -= tokens

    def tokens(self, position: int) -> int:
        """The size of one message as it now stands."""
        return self.history.size(position, position + 1) - self._saved[position]

    def gaps(self, boundary: int) -> list[range]:
        """The runs of messages that go if turns are folded up to `boundary`, which must start a turn."""
        gaps, start = [], 0
        for position in sorted({*self.protected, *self.requests}):
            turn = self.history.turn(position)
            if turn.start >= boundary:
                break
            gaps.append(range(start, turn.start))
            start = turn.stop
        return [gap for gap in (*gaps, range(start, boundary)) if gap]

    def fold(self, boundary: int, notes: Sequence[str]) -> None:
        """Put one note, spoken by the assistant, in place of each of `gaps(boundary)`."""
        self.size = self._size_of(boundary, notes)
        self.boundary, self.notes = boundary, list(notes)

    def room_for_notes(self, boundary: int) -> int:
        """The tokens that the notes may take together, if turns are folded up to `boundary`."""
        marks = ["…"] * len(self.gaps(boundary))
        return self.goal - self._size_of(boundary, marks) + len(marks) * self.count("…")

    def _size_of(self, boundary: int, notes: Sequence[str]) -> int:
        layout = self._layout(boundary, notes)
        return sum(self.tokens(item) if isinstance(item, int) else FRAMING + self.count(item.text) for item in layout)

    def items(self) -> list[Kept | Written]:
        return [self._kept(item) if isinstance(item, int) else item for item in self._layout(self.boundary, self.notes)]

    def _kept(self, position: int) -> Kept | Written:
        if position in self._stand_ins:
            speaker: Speaker = "user" if self.history.views[position].role == "user" else "assistant"
            return Written(speaker, self._stand_ins[position])
        if position not in self._outputs:
            return as_read(self.history, position)
        pairs = zip(self._outputs[position], self.history.views[position].results, strict=True)
        texts = tuple(None if output.text == result.text else output.text for output, result in pairs)
        return Kept(position, texts if any(texts) else None)

    def _layout(self, boundary: int, notes: Sequence[str]) -> Iterator[int | Written]:
        views, start = self.history.views, 0
        for gap, note in zip(self.gaps(boundary), notes, strict=True):
            yield from range(start, gap.start)
            before = next((i for i in reversed(range(start, gap.start)) if views[i].role != "system"), None)
            user_spoke = before is not None and views[before].role != "assistant"
            start = gap.stop
            if note and self.alternates and not user_spoke:
                yield Written("user", CONTINUE)
            if note:
                yield Written("assistant", note)
            if start == self.end:
                # A request that ends with the assistant's words would be taken as a reply to complete.
                if note and views[start - 1].role != "assistant":
                    yield Written("user", CONTINUE)
            elif self.alternates and (note or not user_spoke) and views[start].role == "assistant":
                yield Written("user", CONTINUE)
        yield from range(start, self.end)


def requests(history: History, end: int) -> list[int]:
    """The user's first and latest messages before `end`."""
    if known := bisect_left(history.users, end):
        return sorted({history.users[0], history.users[known - 1]})
    return []


def as_read(history: History, position: int) -> Kept:
    recalled = history.recalled.get(position)
    return Kept(position, tuple(recalled) if recalled else None)

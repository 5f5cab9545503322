"""Where a history is cut, and how deep.

A provider's prompt cache holds only while the start of the request stays the same, so cuts are rare and deep.
They are found by replaying the conversation's sizes: each cut is taken to reach its goal, and the next comes when
the budget is full again. That needs no stored state, and only the last cut has to be carried out.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from toolhaft.compression.draft import requests
from toolhaft.compression.history import History

LEAST_FOR_THE_PAST = 2250
"""In characters, what a cut leaves to older turns if it can, however large the newest is or small the budget."""
_SHARE_FOR_THE_PAST = 0.6
_MOST_FOR_THE_PAST = 0.85
_SHORT_PAST = 8


class Schedule:
    def __init__(self, history: History, protected: Sequence[int], limit: int, keep: float) -> None:
        self._history, self._protected, self._limit, self._keep = history, protected, limit, keep
        self._least_for_the_past = history.about(LEAST_FOR_THE_PAST)
        self._is_protected = set(protected)
        self._protected_totals = [0, *accumulate(history.size(i, i + 1) for i in protected)]

    def protected_size(self, end: int) -> int:
        return self._protected_totals[bisect_left(self._protected, end)]

    def goal(self, end: int) -> int:
        """The size that a cut of the first `end` messages aims for."""
        history, protected = self._history, self.protected_size(end)
        room, newest = self._limit - protected, history.turn(end - 1).start
        held = history.size(newest, end) - (protected - self.protected_size(newest))
        for position in requests(history, end):
            if position < newest and position not in self._is_protected:
                held += history.size(position, position + 1)
        usual = self._keep * room
        past = _SHARE_FOR_THE_PAST * usual
        if history.size(0, end) - protected <= _SHORT_PAST * room:
            # A small budget is cut more often for as long as that lets a note cover the whole past.
            past = max(past, min(self._least_for_the_past, _MOST_FOR_THE_PAST * room))
        return protected + int(min(room, max(usual, held + past)))

    def last_cut(self) -> int:
        """How many messages the latest cut covers. The history must be over the limit."""
        history, end, size = self._history, 0, 0
        total = len(history.views)
        while (full := bisect_right(history.whole_totals, history.whole_totals[end] + self._limit - size)) <= total:
            end = history.turn(full - 1).stop
            # The model is not called straight after its own reply.
            if end < total and history.views[end - 1].role == "assistant":
                end = history.turn(end).stop
            size = self.goal(end)
        return end

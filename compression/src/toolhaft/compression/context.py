"""What the conversation around a tool result says about which parts of it matter."""

from __future__ import annotations

from collections.abc import Iterable

from toolhaft.compression.digest.outline import numbers, topics, words
from toolhaft.compression.draft import Draft
from toolhaft.compression.view import json_text

_FADING = 0.25
_OF_LATE = 100


def distinct_words(text: str) -> frozenset[str]:
    return frozenset((*words(text), *topics(text), *numbers(text)))


def recency(age: int) -> float:
    """How much a message counts when `age` messages have come since."""
    return float((1 + age / 6) ** -_FADING)


def mentioned(draft: Draft) -> dict[str, float]:
    """The words of late from the user, the assistant and its calls. The more recent, the greater the value."""
    found: dict[str, float] = {}
    for position in range(max(0, draft.end - _OF_LATE), draft.end):
        view = draft.history.views[position]
        if view.role != "system":
            value = 0.3 + 2.5 / (1 + (draft.end - 1 - position) / 4)
            for text in (view.text, *(json_text(call.arguments) for call in view.calls)):
                found.update(dict.fromkeys(draft.cached(distinct_words, text), value))
    return found


def visible(draft: Draft, positions: Iterable[int]) -> set[str]:
    """The words that these messages show as they now stand."""
    found: set[str] = set()
    for position in positions:
        for text in draft.texts(position):
            found |= draft.cached(distinct_words, text)
    return found

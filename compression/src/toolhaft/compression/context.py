"""What the conversation around a tool result says about which parts of it matter."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from toolhaft.compression.digest.choice import Interest
from toolhaft.compression.digest.outline import numbers, topics, words
from toolhaft.compression.draft import Draft
from toolhaft.compression.view import json_text

_FADING = 0.25
_OF_LATE = 100
_ONLY_CONSIDERED = 0.3
_JUST_NOW = 12
"""A name in the words before a call is less likely to be typed again than one in the call, and only soon after."""
_STRING = re.compile(r'"([^"]*)"')
_ESCAPE = re.compile(r'\\[nrt"\\]')
"""In JSON, these would join the words on either side."""


def distinct_words(text: str) -> frozenset[str]:
    return frozenset((*words(text), *topics(text), *numbers(text)))


def recency(age: int) -> float:
    """How much a message counts when `age` messages have come since."""
    return float((1 + age / 6) ** -_FADING)


def interest(draft: Draft) -> Interest:
    """What the user, the assistant and its calls have named of late."""
    mentioned, in_use = dict[str, float](), defaultdict[str, float](float)
    for position in range(max(0, draft.end - _OF_LATE), draft.end):
        view, age = draft.history.views[position], draft.end - 1 - position
        if view.role == "system":
            continue
        value, weight, typed = 0.3 + 2.5 / (1 + age / 4), recency(age), _typed(draft, position)
        for text in (view.text, *(json_text(call.arguments) for call in view.calls)):
            mentioned.update(dict.fromkeys(draft.cached(distinct_words, text), value))
        for word in typed:
            in_use[word] += weight
        if typed and age < _JUST_NOW:
            for word in draft.cached(distinct_words, view.text):
                in_use[word] += _ONLY_CONSIDERED * weight
    return Interest(mentioned, in_use)


def _typed(draft: Draft, position: int) -> set[str]:
    calls = draft.history.views[position].calls
    return {word for call in calls for word in draft.cached(_words_in_phrases, json_text(call.arguments))}


def _words_in_phrases(arguments: str) -> frozenset[str]:
    """The words of a call's commands, queries and code. An argument that is one value is on the call's own line."""
    strings = _STRING.findall(_ESCAPE.sub(" ", arguments))
    return frozenset(word for string in strings if " " in string for word in words(string))


def visible(draft: Draft, positions: Iterable[int]) -> set[str]:
    """The words that these messages show as they now stand."""
    found: set[str] = set()
    for position in positions:
        found |= _typed(draft, position)
        for text in draft.texts(position):
            found |= draft.cached(distinct_words, text)
    return found

"""A text taken apart into pieces that can be kept or cut one by one."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, Protocol

CUT = "…"

Kind = Literal["output", "input", "request", "prose", "reasoning"]
"""What a text is: a tool's result, its argument (such as a command), a message that is shortened where it stands, one
that goes into a note, or the words that lead to a call."""

# Weights say how likely a piece is to be needed again. Only their order and ratios matter.
FAILURE = 1.5
VITAL = 1.0
USEFUL = 0.45
PLAIN = 0.2
FILLER = 0.08

_TOKEN = re.compile(r"[\w#@/][\w#@/.\\+-]{0,300}\w", re.ASCII)
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{3,}")
_NUMBER = re.compile(r"\d{5,}")
_IDENTIFYING = re.compile(
    r"[_@]|\w[/\\]\w.*[/.]|^/\w|\w\w\.[a-z]|\w\.[A-Za-z]{3}|[a-z][A-Z]|\d.*[A-Z]|[A-Za-z].*\d|\d{4}|^[A-Z]{5,8}$"
)


class Piece(NamedTuple):
    weight: float
    length: int
    keys: tuple[str, ...] = ()
    """Values in it that the conversation may mention. Two pieces with the same first key say the same."""
    needs: int = -1
    """The piece without which this one means nothing, such as the id of its record."""
    topics: tuple[str, ...] = ()
    """The words of its label. It matters more while the conversation uses them."""
    is_list: bool = False
    """Whether its further keys are the items of a list, and all that it says."""
    names: tuple[str, ...] = ()
    """The identifiers in a piece of text. Each adds to its worth until some piece shows it."""


class Outline(Protocol):
    @property
    def pieces(self) -> Sequence[Piece]: ...

    def render(self, chosen: Collection[int]) -> str:
        """The chosen pieces in their order, with a mark wherever something was cut."""


def topics(text: str) -> tuple[str, ...]:
    """The plain words in a text or a name, made alike: `orderIds` and `Orders` both give `order`."""
    return tuple(word.lower().removesuffix("s") for word in _PLAIN_WORD.findall(text))


def numbers(text: str) -> list[str]:
    """Long runs of digits, by which people refer to an id such as `card_4421486`."""
    return _NUMBER.findall(text)


def words(text: str) -> list[str]:
    return _TOKEN.findall(text)


def is_identifier(word: str) -> bool:
    """Whether a word looks like an id, a date, a path, an address or a name in code."""
    return 4 <= len(word) <= 200 and _IDENTIFYING.search(word) is not None


def identifiers(text: str) -> list[re.Match[str]]:
    # Most words are plain letters, and the test for that is far quicker than the pattern.
    return [
        match
        for match in _TOKEN.finditer(text)
        if not ((word := match[0]).isalpha() and word[1:].islower()) and is_identifier(word)
    ]

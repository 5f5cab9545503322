"""Bounded indexes of text, in which a look-up takes the same time however much they hold."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from toolhaft.policy.provenance.disguises import plain
from toolhaft.policy.provenance.tokens import folded, number_in, other_forms, tokens_of

CAPACITY = 50_000
"""The tokens in one generation. When a second is full, the first is forgotten."""
_PASSAGES_OF_A_TOKEN = 16
_CHARS_A_TOKEN = 16
_LOOSE_TOKEN = re.compile(r"\w(?:[\w.@+-]*\w)?")


class _Passage(NamedTuple):
    text: str
    tokens: str
    time: int


def _joined(tokens: list[str]) -> str:
    return f" {' '.join(tokens)} "


class _Generation:
    def __init__(self) -> None:
        self.size = 0
        self.wholes: dict[str, int] = {}
        self.tokens: dict[str, int] = {}
        self.passages: dict[str, list[_Passage]] = {}

    def add(self, text: str, time: int, is_prose: bool) -> None:
        self.wholes[text] = time
        self.wholes.setdefault(number_in(text) or text, time)
        tokens = tokens_of(text) if is_prose else []
        self.size += 1 + max(len(tokens), len(text) // _CHARS_A_TOKEN)
        passage = _Passage(text, _joined(tokens), time)
        for token in set(tokens):
            for form in (token, *other_forms(token)):
                self.tokens.setdefault(form, time)
            if token != text and len(holding := self.passages.setdefault(token, [])) < _PASSAGES_OF_A_TOKEN:
                holding.append(passage)

    def phrase_time(self, value: str) -> int | None:
        if not self.passages or value.isalnum():
            return None
        joined = _joined(tokens := tokens_of(value))
        for text, its_tokens, time in min((self.passages.get(token, []) for token in tokens), key=len, default=[]):
            if joined in its_tokens and (value in text or value in " ".join(text.split())):
                return time
        return None


class Passages:
    """Texts that vouch, each with the time at which it first did."""

    def __init__(self) -> None:
        self._generations = [_Generation()]

    def __len__(self) -> int:
        return sum(each.size for each in self._generations)

    def add(self, text: str, time: int = 0, *, is_prose: bool = True) -> None:
        """Unless `is_prose`, the text vouches only as a whole."""
        text = folded(text[: CAPACITY * _CHARS_A_TOKEN + 1]).strip(" ")
        if len(text) > CAPACITY * _CHARS_A_TOKEN:  # the token at the cut is not whole
            text = text.rpartition(" ")[0]
        if text and text not in (newest := self._generations[-1]).wholes:
            if newest.size >= CAPACITY:
                self._generations = [newest, _Generation()]
            self._generations[-1].add(text, time, is_prose)

    def time_of(self, value: str, *, only_whole: bool = False) -> int | None:
        """When a folded value first was one of the texts, or stood in one as a whole token or phrase."""
        for each in self._generations:
            if (time := each.wholes.get(value)) is not None:
                return time if only_whole else min(time, each.tokens.get(value, time))
            if only_whole:
                continue
            if (time := each.tokens.get(value)) is not None:
                return time
            if (time := each.phrase_time(value)) is not None:
                return time
        return None


class Origin(NamedTuple):
    """The result in which something first appeared."""

    order: int
    tool: str
    time: int


class Origins:
    """Which result first held each token and each pair of tokens. It keeps hashes alone, and only words questions."""

    def __init__(self) -> None:
        self._older: dict[int, Origin] = {}
        self._newer: dict[int, Origin] = {}
        self._results = 0

    def __len__(self) -> int:
        return len(self._older) + len(self._newer)

    def add(self, texts: Iterable[str], tool: str, time: int) -> None:
        if len(self._newer) >= CAPACITY:
            self._older, self._newer = self._newer, {}
        self._results += 1
        tokens = _LOOSE_TOKEN.findall(plain(" ".join(texts)[: CAPACITY * _CHARS_A_TOKEN]))[:CAPACITY]
        new = {*map(hash, tokens), *map(hash, pairwise(tokens))}.difference(self._newer)
        self._newer.update(dict.fromkeys(new, Origin(self._results, tool, time)))

    def of(self, value: str) -> Origin | None:
        tokens = _LOOSE_TOKEN.findall(plain(value))
        keys = map(hash, pairwise(tokens) if len(tokens) > 1 else tokens)
        origins = [self._older.get(key) or self._newer.get(key) for key in keys]
        return max(filter(None, origins)) if origins and all(origins) else None

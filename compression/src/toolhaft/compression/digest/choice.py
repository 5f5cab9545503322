"""Choosing, across many texts, the pieces that are worth their room."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from operator import itemgetter

from toolhaft.compression.digest.outline import Outline, is_identifier

_ALREADY_SHOWN = 0.06
_NAMED = 0.7
"""The weight of an id that the conversation names, however deep in a list or a log it lies."""
_MENTIONED = 0.7
_ON_TOPIC = 0.7
_WITH_ITS_RECORD = 0.5
_FEW_RECORDS = 3
_BREVITY = 0.5
_NEAR_ENOUGH = 0.98
_PASSES = 3
_SHORTEST = 10


class Excerpt:
    """One text that competes for room, and the pieces of it that have won so far, best first."""

    def __init__(self, outline: Outline, scale: float = 1.0, overhead: int = 0) -> None:
        self.outline, self.scale, self.overhead = outline, scale, overhead
        self.won: dict[int, None] = {}
        self.shown = self.secured = 0
        self._rendered: dict[int, str] = {}

    def secure(self) -> None:
        """Keep what is now shown through any later `fill`, in which the other pieces compete again."""
        self.won, self.secured = dict.fromkeys(islice(self.won, self.shown)), self.shown
        self._rendered = {number: text for number, text in self._rendered.items() if number == self.shown}

    def show_all(self) -> None:
        self.won = dict.fromkeys(range(len(self.outline.pieces)))
        self.shown = self.secured = len(self.won)

    def text(self) -> str:
        if self.shown not in self._rendered:
            self._rendered[self.shown] = self.outline.render(list(islice(self.won, self.shown)))
        return self._rendered[self.shown]


def _worths(
    excerpts: Sequence[Excerpt], mentioned: Mapping[str, float]
) -> list[tuple[float, int, int, tuple[str, ...]]]:
    """Each piece on its own: its worth (negated, to sort first), its excerpt's place, its index, its keys."""
    worths = []
    for place, excerpt in enumerate(excerpts):
        scale, pieces, boosts = -excerpt.scale, excerpt.outline.pieces, list[float]()
        named, rows = set[int](), dict[str, list[int]]()
        for index, (weight, _, keys, needs, _, _) in enumerate(pieces):
            boost = 0.0
            for key in keys:
                if key in mentioned and mentioned[key] > boost:
                    boost = mentioned[key]
                    if weight < _NAMED / 4 and is_identifier(key) and not key.replace("_", "").isalpha():
                        named.add(index)
                    if needs > 0:
                        rows.setdefault(key, []).append(index)
            boosts.append(boost)
        # To speak of a value that few records have, such as a name, is to speak of those records.
        for key, cells in rows.items():
            if len(cells) <= _FEW_RECORDS:
                for cell in cells:
                    record = pieces[cell].needs
                    boosts[record] = max(boosts[record], mentioned[key])
                    if pieces[record].weight < _NAMED / 2:
                        named.add(record)
        for index, (weight, length, keys, needs, topics, _) in enumerate(pieces):
            boost, topical = boosts[index], 0.0
            if needs >= 0 and boosts[needs] * _WITH_ITS_RECORD > boost:
                boost = boosts[needs] * _WITH_ITS_RECORD
            for topic in topics:
                if topic in mentioned and mentioned[topic] > topical:
                    topical = mentioned[topic]
            if named:
                weight = _NAMED if index in named else max(weight, _NAMED / 2 * (needs in named))
            # That a plain word came up says little; that an identifier did says much.
            boost = (boost * _MENTIONED + topical * _ON_TOPIC) * (weight**0.5 if weight < 1 else 1)
            worth = weight * (1 + boost) * (40 / (40 + length)) ** _BREVITY
            worths.append((scale * worth, place, index, keys))
    return worths


def _ranked(
    excerpts: Sequence[Excerpt], mentioned: Mapping[str, float], visible: Collection[str], longest: float
) -> Iterator[tuple[Excerpt, int, int]]:
    """Each winner in turn: its excerpt, how many pieces that excerpt then has, and the characters added."""
    shown, ranking = set(visible), []
    for worth, place, index, keys in sorted(_worths(excerpts, mentioned), key=itemgetter(0)):
        says = keys[1:] if excerpts[place].outline.pieces[index].is_list else keys[:1]
        if says and shown.issuperset(says):  # better pieces say the same
            worth *= _ALREADY_SHOWN
        shown.update(says)
        ranking.append((worth, place, index))
    for _, place, index in sorted(ranking, key=itemgetter(0)):
        excerpt = excerpts[place]
        pieces, won = excerpt.outline.pieces, excerpt.won
        added, length = [], 0 if won else excerpt.overhead
        while index >= 0 and index not in won:
            added.append(index)
            length += pieces[index].length
            index = pieces[index].needs
        if added and length <= longest:
            won.update(dict.fromkeys(added))
            yield excerpt, len(won), length


def fill(
    excerpts: Sequence[Excerpt],
    room: int,
    measure: Callable[[], int],
    mentioned: Mapping[str, float] | None = None,
    visible: Collection[str] = (),
) -> int:
    """Show the best pieces that keep `measure()` within `room`, and return the measure.

    Values in `mentioned` count for more, by the amount given, and those in `visible` for less.
    """
    longest = math.inf
    for _ in range(_PASSES):
        size, spare = _search(excerpts, room, measure, _ranked(excerpts, mentioned or {}, visible, longest))
        for excerpt in excerpts:
            excerpt.secure()
        if spare < _SHORTEST:
            break
        longest = spare  # a long piece was in the way of shorter ones
    return size


def _search(
    excerpts: Sequence[Excerpt], room: int, measure: Callable[[], int], ranking: Iterator[tuple[Excerpt, int, int]]
) -> tuple[int, float]:
    """Show as many winners as fit. Returns the measure, and the characters to spare if one was in the way."""
    winners, lengths = list[tuple[Excerpt, int]](), [0]

    def show(number: int) -> int:
        for excerpt in excerpts:
            excerpt.shown = excerpt.secured
        for excerpt, pieces in islice(winners, number):
            excerpt.shown = pieces
        return measure()

    # Search between a number of winners that fits and one that does not, guessing from their lengths.
    fits, too_many = 0, None
    size = least = show(0)
    tokens_per_character = 0.5
    for attempt in range(40):
        if size >= least + _NEAR_ENOUGH * (room - least):
            break
        wanted = lengths[fits] + (0.5 + _NEAR_ENOUGH / 2) * (room - size) / tokens_per_character
        while lengths[-1] < wanted and (winner := next(ranking, None)):
            winners.append(winner[:2])
            lengths.append(lengths[-1] + winner[2])
        if fits == len(winners) or fits + 1 == too_many:
            break
        last = len(winners) if too_many is None else too_many - 1
        guess = next((n for n in range(fits + 1, last) if lengths[n + 1] > wanted), last)
        if too_many is not None and attempt > 4:
            guess = (fits + too_many) // 2
        tried = show(guess)
        tokens_per_character = max(0.05, (tried - least) / lengths[guess])
        if tried <= room:
            fits, size = guess, tried
        else:
            too_many = guess
    in_the_way = fits + 1 == too_many and size < _NEAR_ENOUGH * room
    return show(fits), (room - size) / tokens_per_character * in_the_way

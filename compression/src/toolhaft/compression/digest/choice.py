"""Choosing, across many texts, the pieces that are worth their room."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

from toolhaft.compression.digest.outline import Outline, Piece, is_identifier

_ALREADY_SHOWN = 0.06
_NAMED = 0.7
"""The weight of an id that the conversation names, however deep in a list or a log it lies."""
_MENTIONED = 0.7
_ON_TOPIC = 0.7
_IN_USE = 120
_A_LINE = 20
"""A name in use is worth `_IN_USE`, spread over the characters of its piece and these for its place in the text."""
_WITH_ITS_RECORD = 0.5
_FEW_RECORDS = 3
_BREVITY = 0.5
_NEAR_ENOUGH = 0.98
_PASSES = 3
_SHORTEST = 10


class Interest(NamedTuple):
    """What the conversation is about, as words and how much each counts."""

    mentioned: Mapping[str, float] = {}
    """Any piece with one of these words is worth more."""
    in_use: Mapping[str, float] = {}
    """Names that the agent works with, and is likely to type again. One piece that shows each is enough."""


NO_INTEREST = Interest()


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


def _worths(excerpts: Sequence[Excerpt], mentioned: Mapping[str, float]) -> list[tuple[float, int, int, Piece]]:
    """Each piece on its own: its worth (negated, to sort first), its excerpt's place, its index, itself."""
    worths = []
    for place, excerpt in enumerate(excerpts):
        scale, pieces, boosts = -excerpt.scale, excerpt.outline.pieces, list[float]()
        named, rows = set[int](), dict[str, list[int]]()
        for index, (weight, _, keys, needs, _, _, _) in enumerate(pieces):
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
        for index, (weight, length, _, needs, topics, _, _) in enumerate(pieces):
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
            worths.append((scale * worth, place, index, pieces[index]))
    return worths


def _ranked(
    excerpts: Sequence[Excerpt], interest: Interest, visible: Collection[str], longest: float
) -> Iterator[tuple[Excerpt, int, int]]:
    """Each winner in turn: its excerpt, how many pieces that excerpt then has, and the characters added."""
    shown, (mentioned, in_use) = set(visible), interest
    for excerpt in excerpts:
        shown.update(name for index in excerpt.won for name in excerpt.outline.pieces[index].names)

    def news(piece: Piece, scale: float) -> float:
        fresh = sum([in_use[name] for name in piece.names if name in in_use and name not in shown])
        return fresh * _IN_USE * math.sqrt(scale) / (_A_LINE + piece.length)

    # A piece only loses worth as others win, so it is weighed again when it comes to the top.
    queue = [
        (worth - news(piece, excerpts[place].scale) if in_use and piece.names else worth, place, index, worth, piece)
        for worth, place, index, piece in _worths(excerpts, mentioned)
    ]
    heapify(queue)
    while queue:
        before, place, index, worth, piece = heappop(queue)
        excerpt = excerpts[place]
        says = piece.keys[1:] if piece.is_list else piece.keys[:1]
        now = worth * _ALREADY_SHOWN if says and shown.issuperset(says) else worth  # better pieces say the same
        if before < worth:
            now -= news(piece, excerpt.scale)
        if now > before:
            heappush(queue, (now, place, index, worth, piece))
            continue
        shown.update(says)
        pieces, won = excerpt.outline.pieces, excerpt.won
        added, length = [], 0 if won else excerpt.overhead
        while index >= 0 and index not in won:
            added.append(index)
            length += pieces[index].length
            index = pieces[index].needs
        if added and length <= longest:
            won.update(dict.fromkeys(added))
            shown.update(name for index in added for name in pieces[index].names)
            yield excerpt, len(won), length


def fill(
    excerpts: Sequence[Excerpt],
    room: int,
    measure: Callable[[], int],
    interest: Interest = NO_INTEREST,
    visible: Collection[str] = (),
) -> int:
    """Show the best pieces that keep `measure()` within `room`, and return the measure.

    Values of `interest` count for more, and those in `visible` for less.
    """
    longest = math.inf
    for _ in range(_PASSES):
        size, spare = _search(excerpts, room, measure, _ranked(excerpts, interest, visible, longest))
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

"""Shorter forms of a text, each fitting to its kind."""

from __future__ import annotations

from collections.abc import Callable

from toolhaft.compression.digest.bulk import HUGE, sought_in
from toolhaft.compression.digest.choice import NO_INTEREST, Excerpt, Interest, fill
from toolhaft.compression.digest.envelope import unwrap
from toolhaft.compression.digest.json_data import compact, parse
from toolhaft.compression.digest.outline import CUT, Kind, Outline
from toolhaft.compression.digest.records import JsonOutline
from toolhaft.compression.digest.text import TextOutline

_MOST_COMPACTION = 10


def outline_output(text: str, sought: tuple[str, ...] = ()) -> Outline:
    text = unwrap(text)
    if (value := parse(text)) is None:
        return TextOutline(text, sought=sought)
    return JsonOutline(value, sought=sought, huge=len(text) > HUGE)


def outline_speech(text: str, kind: Kind) -> Outline:
    value = parse(text)
    return TextOutline(text, kind) if value is None else JsonOutline(value, kind=kind)


def shortened(body: str, recall: int | None = None) -> str:
    """A text that was cut, under a mark that says so. `recall` is the index of its message, if it can be read again."""
    where = "" if recall is None else f"; recall_history(message={recall + 1}) has it all"
    return f"[shortened{where}] {body}"


def shorten(
    text: str,
    tokens: int,
    count: Callable[[str], int],
    *,
    prose: bool = False,
    recall: int | None = None,
    interest: Interest = NO_INTEREST,
) -> str:
    """The text within `tokens`, with its cuts marked; at the least, a mark."""
    if (size := count(text)) <= tokens:
        return text
    if not prose and size <= _MOST_COMPACTION * tokens and count(whole := compact(text)) <= tokens:
        return whole
    sought = sought_in(text, interest.mentioned)
    excerpt = Excerpt(TextOutline(text, "request") if prose else outline_output(text, sought))

    def written() -> str:
        return excerpt.text() if prose else shortened(excerpt.text(), recall)

    fill([excerpt], tokens, lambda: count(written()), interest)
    if excerpt.shown:
        return written()
    # Not even one piece fits, so keep the opening words.
    opening = text[: 8 * max(tokens, 0)]
    while opening and count(opening + CUT) > tokens:
        shorter = opening[: len(opening) * 7 // 8]
        opening = shorter.rpartition(" ")[0] or shorter
    return opening + CUT

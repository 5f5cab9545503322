"""Which parts of a result of megabytes are worth outlining: its ends, its failures and what the conversation names."""

from __future__ import annotations

from collections.abc import Mapping
from heapq import nlargest

from toolhaft.compression.digest.outline import is_identifier

HUGE = 500_000
"""In characters. A shorter text is outlined whole."""
_END = 100_000
_AROUND = 1000
_WORDS = 30
_PLACES = 20
_FAILURES = ("Error", "error", "ERR", "Exception", "Traceback", "FATAL", "fatal", "CRITICAL", "FAIL", "ailed", "panic")


def sought_in(text: str, mentioned: Mapping[str, float]) -> tuple[str, ...]:
    """The identifiers of late that point to a few places in a huge text. For any other text, none."""
    if len(text) <= HUGE:
        return ()
    latest = nlargest(_WORDS, sorted(filter(is_identifier, mentioned)), key=mentioned.__getitem__)
    return tuple(word for word in latest if 0 < text.count(word) <= _PLACES)


def regions(text: str, sought: tuple[str, ...]) -> list[tuple[int, int]]:
    """The spans to outline, in order. They end at line breaks where the text has them."""
    if len(text) <= HUGE:
        return [(0, len(text))]
    wanted = [(0, _END), (len(text) - _END, len(text))]
    for word in (*sought, *_FAILURES):
        at = _END
        for _ in range(_PLACES):
            if (at := text.find(word, at)) < 0:
                break
            wanted.append((at - _AROUND, at + _AROUND))
            at += _AROUND
    spans: list[tuple[int, int]] = []
    for start, stop in sorted(wanted):
        start = text.rfind("\n", max(0, start - _AROUND), start) + 1 or start
        stop = max(text.find("\n", stop, stop + _AROUND), stop)
        if spans and start <= spans[-1][1]:
            start, stop = spans[-1][0], max(stop, spans.pop()[1])
        spans.append((start, stop))
    return spans

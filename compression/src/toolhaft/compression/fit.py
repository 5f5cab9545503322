"""What makes the budget a hard limit, whatever the policy's steps do."""

from __future__ import annotations

from collections.abc import Iterable

from toolhaft.compression.context import interest
from toolhaft.compression.digest import shorten
from toolhaft.compression.draft import CONTINUE, Draft, Output
from toolhaft.compression.history import FRAMING
from toolhaft.compression.note import omitted

_SHORTEST_MARK = "[…]"
_NEWEST_SHARE = 0.55
_LEAST_REQUEST = 40
"""In characters."""


def shorten_message(draft: Draft, position: int, tokens: int) -> None:
    """Bring a message of plain words down to about `tokens`. Its attachments go, with a mark."""
    view = draft.history.views[position]
    if position in draft.protected or view.calls or view.results or draft.tokens(position) <= tokens:
        return
    if view.role == "user" or (view.text and len(draft.history.turn(position)) == 1):
        mark = "\n[attachment omitted]" if view.attachments or (view.opaque and view.role == "user") else ""
        words = shorten(view.text, tokens - FRAMING - draft.count(mark), draft.count, prose=True)
        draft.stand_in(position, (words + mark).strip())


def shorten_evenly(draft: Draft, positions: Iterable[int], saving: int) -> None:
    """Save tokens in these messages' results and words. The longest lose first, so short ones stay whole."""
    if saving <= 0:
        return
    parts: list[tuple[int, int, Output | None]] = []
    for position in positions:
        view = draft.history.views[position]
        parts += [(output.tokens, position, output) for output in draft.outputs(position) if output.text]
        if not (view.calls or view.results or position in draft.protected):
            parts.append((draft.tokens(position), position, None))
    hot = interest(draft)
    parts.sort(key=lambda part: part[:2])
    room = sum(part[0] for part in parts) - saving
    for done, (tokens, position, output) in enumerate(parts):
        share, before = room // (len(parts) - done), draft.size
        if tokens > share and output:
            where = position if draft.recall else None
            draft.rewrite(output, shorten(output.original, share, draft.count, recall=where, interest=hot))
        elif tokens > share:
            shorten_message(draft, position, share)
        room -= tokens - (before - draft.size)


def shrink_newest(draft: Draft) -> None:
    """If the newest turn cannot fit whole, shorten it first, so that it does not push all else out."""
    history, newest = draft.history, draft.newest
    staying = {i for position in draft.protected for i in history.turn(position)} - {*newest}
    room = draft.limit - sum(draft.tokens(i) for i in staying if i in draft.protected or not draft.outputs(i))
    size = history.size(newest.start, newest.stop)
    if newest.start not in draft.requests:
        # Some words of the user's must remain, and a mark for what goes.
        asked = max((draft.tokens(position) for position in draft.requests if position not in staying), default=0)
        marks = [_SHORTEST_MARK, *[CONTINUE] * draft.alternates] if draft.gaps(newest.start) else []
        mark = sum(FRAMING + draft.count(text) for text in marks)
        room -= min(asked, FRAMING + history.about(_LEAST_REQUEST)) + mark
    if size > room:
        allowed = min(room, max(int(_NEWEST_SHARE * room), draft.goal - (draft.size - size)))
        shorten_evenly(draft, newest, size - allowed)
        if sum(map(draft.tokens, newest)) > room and history.views[newest.start].role != "user":
            # Its calls, reasoning or attachments are too large, and cannot be edited. It is folded like an old turn.
            draft.newest = range(draft.end, draft.end)


def fit_budget(draft: Draft) -> None:
    """Give up more and more until the draft is within its limit, or nothing more can go."""
    history, newest = draft.history, draft.newest
    if draft.excess > 0 and not draft.boundary:
        _drop_oldest(draft)
    if draft.size <= draft.limit:
        return
    held = sorted({i for position in draft.protected for i in history.turn(position) if i < newest.start})
    requests = [position for position in draft.requests if position < newest.start]
    for boundary in (newest.start, draft.end):
        _mark(draft, boundary)
        shorten_evenly(draft, held, draft.size - draft.limit)
        if draft.size > draft.limit:
            draft.fold(boundary, [_SHORTEST_MARK] * len(draft.notes))
        shorten_evenly(draft, requests, draft.size - draft.limit)
        if draft.size > draft.limit and len(draft.requests) > 1:
            draft.requests, requests = draft.requests[1:], requests[1:]
            draft.fold(boundary, [_SHORTEST_MARK] * len(draft.gaps(boundary)))
        if draft.size > draft.limit:
            draft.fold(boundary, [""] * len(draft.notes))
        if draft.size > draft.limit and boundary < draft.end:
            shorten_evenly(draft, newest, draft.size - draft.limit)
        if draft.size <= draft.limit:
            return


def _mark(draft: Draft, boundary: int) -> None:
    draft.fold(boundary, [omitted(gap) for gap in draft.gaps(boundary)])


def _drop_oldest(draft: Draft) -> None:
    """For a policy with no step that folds: keep as many of the latest turns as reach the goal."""
    boundary = draft.newest.start
    _mark(draft, boundary)
    room = -draft.excess
    while boundary:
        turn = draft.history.turn(boundary - 1)
        if (room := room - sum(map(draft.tokens, turn))) < 0:
            break
        boundary = turn.start
    _mark(draft, boundary)

"""The step that replaces old turns with a note."""

from __future__ import annotations

from dataclasses import dataclass

from toolhaft.compression.draft import Draft
from toolhaft.compression.fit import shorten_evenly
from toolhaft.compression.note import Note
from toolhaft.compression.schedule import LEAST_FOR_THE_PAST

_REQUEST_SHARE = 0.55
_SHORT_REQUEST = 100


@dataclass(frozen=True)
class FoldTurns:
    """Fold old turns into a note of what the user said, which calls were made and what they returned.

    The latest turns stay as they are while they fit in `recent` of the room that is free.
    """

    recent: float = 0.35

    def __call__(self, draft: Draft) -> None:
        boundary, room = make_room(draft, self.recent)
        draft.fold(boundary, Note(draft, boundary, room).write())


def make_room(draft: Draft, recent: float) -> tuple[int, int]:
    """Decide which turns to fold. Returns the boundary, and the tokens that the notes may take."""
    history, boundary = draft.history, draft.newest.start
    free = draft.room_for_notes(boundary)
    requests = [position for position in draft.requests if position < boundary]
    asked = sum(map(draft.tokens, requests))
    # A request that filled the budget would leave the agent no memory of its own work.
    allowed = max(int(_REQUEST_SHARE * (free + asked)), history.about(_SHORT_REQUEST))
    if draft.gaps(boundary) and asked > allowed:
        shorten_evenly(draft, requests, asked - allowed)
        free = draft.room_for_notes(boundary)
    room = min(recent * free, free - history.about(LEAST_FOR_THE_PAST))
    while boundary:
        turn = history.turn(boundary - 1)
        if not any(position in draft.protected or position in requests for position in turn):
            room -= sum(map(draft.tokens, turn))
        if room < 0:
            break
        boundary = turn.start
    return boundary, draft.room_for_notes(boundary)

"""Finds words in the values that a reviewer is shown: never in the names of fields, and never in a secret.

An id matches only from its start, or a word such as "A1" or "250" would be found in random ones by chance.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from toolhaft.inbox.paging import Condition, all_of, any_of
from toolhaft.store import ApprovalRequest

# What JSON always writes as it is, and SQLite's LOWER can fold; or else any one character.
_PIECE = re.compile(r"[!#-\[\]-~]+|\S")
_MOST_PIECES = 4


class Search:
    def __init__(self, text: str | None) -> None:
        self._text = text or ""
        self.words = self._text.lower().split()

    def matches(self, request: ApprovalRequest) -> bool:
        if not self.words:
            return True
        shown = "\n".join(_texts(_shown_values(request))).lower()
        ids = [each.lower() for each in (request.id, request.run_id, request.thread_id, request.call_id) if each]
        return all(word in shown or any(each.startswith(word) for each in ids) for word in self.words)

    def sieve(self, stored_text: str) -> Condition:
        """Passes each row that matches and few others, given SQL for all its values as text or as JSON."""
        pieces = sorted(dict.fromkeys(_PIECE.findall(self._text)), key=len, reverse=True)[:_MOST_PIECES]
        test = f"LOWER({stored_text}) LIKE LOWER(?) ESCAPE '!'"
        return all_of(any_of(Condition(test, [containing(it)]) for it in _spellings(piece)) for piece in pieces)


def containing(text: str) -> str:
    """A pattern for `LIKE ? ESCAPE '!'`."""
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


def _spellings(piece: str) -> list[str]:
    cases = {piece} if piece.isascii() else {piece, piece.lower(), piece.upper()}
    return sorted(cases | {json.dumps(each)[1:-1] for each in cases})


def _shown_values(request: ApprovalRequest) -> list[Any]:
    decision, result = request.decision, request.result
    return [
        [request.tool, request.tenant, request.user, request.summary, request.rule],
        [request.original_arguments, request.shown_edit, [vote.reviewer for vote in request.votes]],
        decision and [decision.reviewer, decision.reason],
        result and (result.error.message if result.error else result.value or result.text),
        [[each["reviewer"], each["note"]] for each in request.settlements],
    ]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)

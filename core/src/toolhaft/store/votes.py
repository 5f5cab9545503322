"""Whether the approvals so far meet what each rule that asked demands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from toolhaft.tools import Ask

if TYPE_CHECKING:
    from toolhaft.store.requests import ApprovalDecision


def person(vote: ApprovalDecision) -> str:
    """Who voted, spelled so that one person cannot pass for two. It is empty if the port could not say."""
    return (vote.reviewer or "").strip().casefold()


def missing(asks: Sequence[Ask], votes: Sequence[ApprovalDecision]) -> int:
    """How many more people must approve, at the least."""
    return max(_missing(ask, votes) for ask in asks or [Ask()])


def _missing(ask: Ask, votes: Sequence[ApprovalDecision]) -> int:
    people = {person(vote) for vote in votes if not ask.reviewers or not set(ask.reviewers).isdisjoint(vote.roles)}
    # Approvals with no name may all be one person's, and that person may also be among the named.
    return max(ask.approvals - len(people if ask.approvals == 1 else people - {""}), 0)

"""A value that the search has reached, and the way there."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from toolhaft.guardian.inspection.holdings import Step, step_text


class Reach(enum.IntEnum):
    """How much is followed from a value."""

    FULL = enum.auto()
    LIBRARY_GLOBAL = enum.auto()
    """A library's global: containers, modules and LangChain's objects, and no code."""
    HANDLER = enum.auto()
    """Inside a library's callback handler: containers, and all of the user's code."""


class Trail(NamedTuple):
    value: Any
    parent: Trail | None = None
    step: Step = ("", None)
    depth: int = 0
    reach: Reach = Reach.FULL
    direct: bool = True
    """The user's code can call it, with no library in between."""
    names: frozenset[str] | None = None
    """For a module that code names: all the names which that code reads."""

    def key(self) -> int:
        """The same for two trails that would be followed alike. A number, as tuples would burden the collector."""
        return id(self.value) << 3 | self.reach << 1 | self.direct

    def path(self) -> str:
        steps = []
        trail: Trail | None = self
        while trail is not None:
            steps.append(step_text(trail.step))
            trail = trail.parent
        return "".join(reversed(steps))

"""The steps of a policy. A step is any callable that takes the draft; it runs only while there is excess."""

from __future__ import annotations

from collections.abc import Callable

from toolhaft.compression.draft import Draft
from toolhaft.compression.steps.fold import FoldTurns
from toolhaft.compression.steps.lossless import CompactJson, DropRepeats
from toolhaft.compression.steps.shrink import ShrinkResults
from toolhaft.compression.steps.summarise import Summarise, Summariser

__all__ = [
    "DEFAULT_STEPS",
    "CompactJson",
    "DropRepeats",
    "FoldTurns",
    "ShrinkResults",
    "Step",
    "Summarise",
    "Summariser",
]

Step = Callable[[Draft], None]
"""One way of making a history smaller."""

DEFAULT_STEPS: tuple[Step, ...] = (CompactJson(), DropRepeats(), ShrinkResults(), FoldTurns())
"""The steps that a policy takes unless it lists its own, in order."""

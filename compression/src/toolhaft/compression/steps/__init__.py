"""The steps of a policy."""

from __future__ import annotations

from collections.abc import Callable

from toolhaft.compression.draft import Draft

Step = Callable[[Draft], None]

DEFAULT_STEPS: tuple[Step, ...] = ()

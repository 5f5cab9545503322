"""What a compressed history must fit, and the steps that get it there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from toolhaft.compression.media import LARGEST_CLAUDE_IMAGE
from toolhaft.compression.steps import DEFAULT_STEPS, FoldTurns, Step, Summarise, Summariser
from toolhaft.errors import ConfigError

Pinned = Callable[[Any], object]


@dataclass(frozen=True)
class CompressionPolicy:
    """A budget for a history, and the steps to take, in order, when the history is over it."""

    max_tokens: int | None = None
    """The hard limit. With none, it is `fraction` of `model_max_tokens`."""
    count_tokens: Callable[[str], int] | None = None
    _: KW_ONLY
    steps: Sequence[Step] = DEFAULT_STEPS
    keep: float = 0.45
    """How much of the budget a cut leaves in use. Less means rarer cuts, and more hits in the prompt cache."""
    pinned: Pinned | None = None
    """Given a native message, says whether it must stay verbatim."""
    model_max_tokens: int | None = None
    fraction: float = 0.8
    attachment_tokens: int = LARGEST_CLAUDE_IMAGE
    """What an attachment counts as if its size cannot be read, as when it is given by URL."""
    summarise: Summariser | None = None
    """A model, as a function from a prompt to text. It adds a `Summarise` step before the one that folds."""
    recall: bool = False
    """Whether the agent has the `recall_history` tool."""

    def __post_init__(self) -> None:
        check_size("max_tokens", self.max_tokens)
        check_size("model_max_tokens", self.model_max_tokens)
        if type(self.attachment_tokens) is not int or self.attachment_tokens < 0:
            raise ConfigError(f"attachment_tokens must be a whole number, not {self.attachment_tokens!r}")
        check_callable("count_tokens", self.count_tokens)
        check_callable("pinned", self.pinned)
        for name, share in (("keep", self.keep), ("fraction", self.fraction)):
            if not isinstance(share, int | float) or not 0 < share <= 1:
                raise ConfigError(f"{name} must be above 0 and at most 1, not {share!r}")
        if not isinstance(self.steps, Sequence):
            raise ConfigError(f"steps must be a list, not {type(self.steps).__name__}")
        for index, step in enumerate(self.steps):
            if not callable(step) or isinstance(step, type):
                raise ConfigError(f"steps[{index}] must be a function or an instance of a step, not {step!r}")
        steps = list(self.steps)
        if self.summarise is not None and not any(isinstance(step, Summarise) for step in steps):
            folding = next((n for n, step in enumerate(steps) if isinstance(step, FoldTurns)), len(steps))
            steps.insert(folding, Summarise(self.summarise))
        object.__setattr__(self, "steps", tuple(steps))

    def budget(self, model_max_tokens: int | None = None) -> int:
        """The limit in tokens for a model with this context window."""
        window = model_max_tokens or self.model_max_tokens
        if self.max_tokens is not None:
            return min(self.max_tokens, window or self.max_tokens)
        if window is None:
            raise ConfigError("the policy cannot run without a budget: give max_tokens or model_max_tokens")
        return int(self.fraction * window)


def check_size(name: str, value: object) -> None:
    if value is not None and (type(value) is not int or value < 1):
        raise ConfigError(f"{name} must be a positive whole number, not {value!r}")


def check_callable(name: str, value: object) -> None:
    if value is not None and not callable(value):
        raise ConfigError(f"{name} must be callable, not {type(value).__name__}")

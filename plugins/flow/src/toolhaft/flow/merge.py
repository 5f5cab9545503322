"""How the writes of one superstep become a field's next value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain
from operator import add
from typing import Any, ClassVar

from toolhaft.errors import FlowError, ToolUsageError


class MergeRule:
    """Goes in a field's annotation: `Annotated[list[str], MergeRule.APPEND]`.

    `MergeRule(function)` calls `function(current, writes)` with all the writes of a superstep, in the order of their
    nodes' names. A bare function in the annotation, such as `max`, is called as `function(current, write)` for each.
    """

    REPLACE: ClassVar[MergeRule]
    """The write is the new value. Two in one superstep are an error."""
    APPEND: ClassVar[MergeRule]
    """Each write is a list of items to add."""
    SUM: ClassVar[MergeRule]
    """Each write is a number to add."""
    BY_KEY: ClassVar[MergeRule]
    """Each write is a dict of entries to set."""

    def __init__(self, function: Callable[[Any, Sequence[Any]], Any], name: str = "custom") -> None:
        if not callable(function):
            raise ToolUsageError("MergeRule takes a function of (current, writes)")
        self.apply = function
        self.name = name

    @classmethod
    def of(cls, annotation: object) -> MergeRule | None:
        """The rule that one item of an `Annotated` stands for, if it stands for any."""
        if isinstance(annotation, MergeRule):
            return annotation
        if callable(annotation) and not isinstance(annotation, type):
            return cls(lambda current, writes: reduce(annotation, writes, current))
        return None

    def __repr__(self) -> str:
        return f"MergeRule.{self.name}"


def _replace(current: Any, writes: Sequence[Any]) -> Any:
    if len(writes) > 1:
        raise FlowError(f"{len(writes)} parallel writes to a field whose rule is REPLACE")
    return writes[0]


def _append(current: Any, writes: Sequence[Any]) -> list[Any]:
    return [*(current or ()), *chain.from_iterable(filter(None, writes))]


def _sum(current: Any, writes: Sequence[Any]) -> Any:
    terms = [term for term in (current, *writes) if term is not None]
    return reduce(add, terms) if terms else None


def _by_key(current: Any, writes: Sequence[Any]) -> dict[Any, Any]:
    merged = dict(current or {})
    for write in writes:
        merged.update(write or {})
    return merged


MergeRule.REPLACE = MergeRule(_replace, "REPLACE")
MergeRule.APPEND = MergeRule(_append, "APPEND")
MergeRule.SUM = MergeRule(_sum, "SUM")
MergeRule.BY_KEY = MergeRule(_by_key, "BY_KEY")

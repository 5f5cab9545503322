"""The core's merge rules and scheduling as LangGraph channels, which get all the writes of a superstep at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

from pydantic import BaseModel

from langgraph.channels import BaseChannel, LastValue
from langgraph.errors import EmptyChannelError
from langgraph.types import Overwrite
from toolhaft.errors import FlowError, ToolUsageError
from toolhaft.flow import MergeRule, Origin, Outcome, Plan, Position, require_same_flow
from toolhaft.tools import ToolContext

OVERWRITE = "__overwrite__"
"""The key of a write that replaces a field whatever its rule. LangGraph's own reducers read it the same way."""

# What LangGraph passes for, and expects from, a channel that holds nothing. It has no public name.
_EMPTY: Any = LastValue(Any).checkpoint()


class Schedule:
    """Part of each node's input. It is no dataclass, as a tracer would send its fields, credentials among them."""

    __slots__ = ("_frozen", "entered", "heading", "position", "was_saved")

    def __init__(self, heading: dict[str, Any], position: Position, was_saved: bool = False) -> None:
        self.was_saved = was_saved
        """An earlier invocation began the run."""
        self.heading = heading
        """Which run of which flow this is."""
        self.position = position
        self.entered: tuple[Origin, ToolContext] | None = None
        """What the first node of this invocation made of the heading and the config. It is not saved."""
        self._frozen: dict[str, tuple[Any, Any]] = {}

    def read_only(self, plan: Plan[Any], state: dict[str, Any]) -> dict[str, Any]:
        """`state` as a node sees it. Only what has changed since the last node is copied."""
        for name, value in state.items():
            before, frozen = self._frozen.get(name, (None, None))
            if value is not before:
                frozen = plan.state.fields[name].freeze(value, before, frozen)
                self._frozen[name] = value, frozen
            state[name] = frozen
        return state


class _Channel(BaseChannel[Any, Any, Any]):
    def __init__(self, typ: Any, key: str = "") -> None:
        super().__init__(typ, key)
        self.value: Any = _EMPTY

    @property
    def ValueType(self) -> Any:
        return self.typ

    @property
    def UpdateType(self) -> Any:
        return self.typ

    def holding(self, value: Any) -> Self:
        twin = copy(self)
        twin.value = value
        return twin

    def copy(self) -> Self:
        return self.holding(self.value)

    def checkpoint(self) -> Any:
        return self.value

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return self.holding(checkpoint)

    def is_available(self) -> bool:
        return self.value is not _EMPTY

    def get(self) -> Any:
        if self.value is _EMPTY:
            raise EmptyChannelError()
        return self.value


class RuleChannel(_Channel):
    """One key of a graph of the user's own. See `reducer`."""

    def __init__(self, rule: MergeRule) -> None:
        super().__init__(Any)
        self.rule = rule

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleChannel) and other.rule is self.rule

    def __hash__(self) -> int:
        return hash(self.rule)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        blanks = {MergeRule.APPEND: [], MergeRule.SUM: 0, MergeRule.BY_KEY: {}}
        return self.holding(blanks.get(self.rule, _EMPTY) if checkpoint is _EMPTY else checkpoint)

    def update(self, values: Sequence[Any]) -> bool:
        if not values:
            return False
        writes = []
        for write in values:
            if isinstance(write, Overwrite):
                write = {OVERWRITE: write.value}
            if type(write) is dict and write.keys() == {OVERWRITE}:
                self.value = self.admit(write[OVERWRITE])
            else:
                writes.append(self.admit(write))
        if self.value is _EMPTY and self.rule is not MergeRule.REPLACE:
            self.value = writes.pop(0)
        if writes:
            self.value = self.combine(writes)
        return True

    def admit(self, write: Any) -> Any:
        # Text, a mapping and a model can be iterated too, but nobody means their letters or keys.
        is_list = isinstance(write, Iterable) and not isinstance(write, str | bytes | Mapping | BaseModel)
        return [write] if self.rule is MergeRule.APPEND and not (is_list or write is None) else write

    def combine(self, writes: Sequence[Any]) -> Any:
        try:
            return self.rule.apply(self.value, writes)
        except FlowError as error:
            raise FlowError(f"cannot merge {self.key!r}: {error}") from None


class FieldChannel(RuleChannel):
    """One field of a flow's state. It is checkpointed as JSON values."""

    def __init__(self, plan: Plan[Any], name: str) -> None:
        self._state, self._field = plan.state, plan.state.fields[name]
        super().__init__(self._field.rule)
        self.typ = self._field.annotation

    def checkpoint(self) -> Any:
        return _EMPTY if self.value is _EMPTY else self._field.dump(self.value)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return self.holding(_EMPTY if checkpoint is _EMPTY else self._field.load(checkpoint))

    def admit(self, write: Any) -> Any:
        # A write that waited in the checkpointer may have lost its type, and one from update_state is unchecked.
        return self._field.coerce(write)

    def combine(self, writes: Sequence[Any]) -> Any:
        return self._state.combine({self._field.name: self.value}, self._field.name, writes)


class ScheduleChannel(_Channel):
    """Holds a run's heading and its `Position`. Each node writes its outcome here, and START also the heading."""

    def __init__(self, plan: Plan[Any]) -> None:
        super().__init__(Any)
        self._plan = plan

    def checkpoint(self) -> Any:
        return _EMPTY if self.value is _EMPTY else {**self.value.heading, "position": self.value.position.to_json()}

    def from_checkpoint(self, checkpoint: Any) -> Self:
        if checkpoint is _EMPTY:
            return self.holding(_EMPTY)
        heading = dict(checkpoint)
        position = Position(**heading.pop("position"))
        return self.holding(Schedule(heading, Position(**position.to_json()), was_saved=True))

    def copy(self) -> Self:
        twin = self.from_checkpoint(self.checkpoint())
        if self.value is not _EMPTY:
            twin.value.was_saved = self.value.was_saved
        return twin

    def update(self, values: Sequence[Any]) -> bool:
        if not values:
            return False
        if "heading" in values[0]:
            self.value = Schedule(values[0]["heading"], Position())
        position = self.value.position
        if not self.value.entered:
            require_same_flow(self._plan, self.value.heading)
        outcomes = [Outcome(*each["outcome"]) for each in values]
        if len(outcomes) < len(position.ready):
            # LangGraph is only showing what a paused superstep has written so far.
            self._plan.state.refuse_conflicts((outcome.node, outcome.replaced) for outcome in outcomes)
            return False
        position.advance(self._plan, outcomes)
        return True


class JoinChannel(ScheduleChannel):
    """Triggers a join in the superstep that the core schedules it for. Channels cannot read each other, so it follows
    the run for itself."""

    _is_drawn = False

    def __init__(self, plan: Plan[Any], node: str) -> None:
        super().__init__(plan)
        self._node = node

    def is_available(self) -> bool:
        return self._is_drawn or (self.value is not _EMPTY and self._node in self.value.position.ready)

    def get(self) -> None:
        if not self.is_available():
            raise EmptyChannelError()

    def update(self, values: Sequence[Any]) -> bool:
        # To draw a graph, LangGraph walks it with a bare None for each edge.
        self._is_drawn = None in values
        return self._is_drawn or super().update(values)


class TriggerChannel(_Channel):
    """Triggers any other node. Unlike LangGraph's own it lasts until the node has run, and so outlives update_state."""

    def update(self, values: Sequence[Any]) -> bool:
        if values:
            self.value = None
        return bool(values)

    def consume(self) -> bool:
        was_set, self.value = self.value is None, _EMPTY
        return was_set


def reducer(rule: MergeRule) -> BaseChannel[Any, Any, Any]:
    """A channel that applies `rule` to all the writes of a superstep: `Annotated[list[str], reducer(rule)]`.

    Under `MergeRule.APPEND`, a write that is no list, such as a string or a failed call's error, is one item.
    """
    if not isinstance(rule, MergeRule):
        raise ToolUsageError(f"reducer takes a MergeRule, not a {type(rule).__name__}")
    return RuleChannel(rule)

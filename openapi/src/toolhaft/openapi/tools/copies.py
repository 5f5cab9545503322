"""Remembers the copies that a host makes of an operation's tool, so that a generic call cannot skip their rules."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any
from weakref import WeakKeyDictionary

from toolhaft.errors import Blocked
from toolhaft.tools import DefaultConfirm, ToolSpec

_FIELDS = [each.name for each in fields(ToolSpec) if each.init]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OperationTool(ToolSpec):
    """An operation's typed tool."""

    copies: Copies

    def replace(self, **changes: Any) -> ToolSpec:
        """A reshaped copy, whose rules also hold for generic calls of the operation."""
        return self.copies.add(super().replace(**changes))


class Copies:
    """The copies of one operation's tool that are still in use."""

    def __init__(self) -> None:
        self._living: WeakKeyDictionary[ToolSpec, None] = WeakKeyDictionary()  # in order, unlike a WeakSet

    def __deepcopy__(self, memo: object) -> Copies:
        return self  # frameworks copy their tools

    def watching(self, spec: ToolSpec) -> ToolSpec:
        return OperationTool(copies=self, **{name: getattr(spec, name) for name in _FIELDS})

    def add(self, copy: ToolSpec) -> ToolSpec:
        self._living[copy] = None
        return copy

    def applied_to(self, plain: ToolSpec) -> ToolSpec:
        """`plain` with every rule that a copy has added. What a copy has dropped stays."""
        tool = plain
        for copy in filter(None, [reference() for reference in self._living.keyrefs()]):
            if copy.arguments is not plain.arguments:
                raise Blocked(f"This operation's arguments are restricted, so call it through the tool {copy.name}.")
            after = [copy.project, *copy.after] if copy.project else copy.after
            tool = tool.replace(
                guards=[each for each in copy.guards if each not in tool.guards],
                after=[each for each in after if each not in tool.after],
                max_calls=copy.max_calls,
            )
            for rule in copy.confirm_rules if copy.confirm != plain.confirm else ():
                tool = _also_asking(tool, rule)
        return tool


def _also_asking(tool: ToolSpec, rule: Any) -> ToolSpec:
    if isinstance(tool.confirm, DefaultConfirm):  # a new rule would take its place
        tool = tool.replace(confirm=tool.confirm.rule)
    return tool if rule in tool.confirm_rules else tool.replace(confirm=rule)

"""Remembers the copies that a host makes of an operation's tool, so that a generic call cannot skip their rules."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from toolhaft.errors import Blocked
from toolhaft.tools import DefaultConfirm, ToolSpec


class Copies:
    """The copies of one operation's tool that are still in use."""

    def __init__(self) -> None:
        self._living: WeakKeyDictionary[ToolSpec, None] = WeakKeyDictionary()  # in order, unlike a WeakSet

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

"""Finds the operations that a concrete path reaches, literal segments first, as a server would."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from toolhaft.openapi.document.loader import VARIABLE
from toolhaft.openapi.document.models import Operation


def template_of(operation: Operation) -> str:
    """The path without the query or fragment that some documents use to tell operations apart."""
    return operation.path.partition("#")[0].partition("?")[0]


@dataclass
class _Node:
    literals: dict[str, _Node] = field(default_factory=dict)
    templates: dict[tuple[str, ...], tuple[re.Pattern[str], _Node]] = field(default_factory=dict)
    """By the text around their variables; the one with the most text first."""
    operations: dict[str, list[Operation]] = field(default_factory=dict)

    def child(self, segment: str) -> _Node:
        around = tuple(VARIABLE.split(segment)[::2])
        if len(around) == 1:
            return self.literals.setdefault(unquote(segment), _Node())
        if around not in self.templates:
            # Atomic groups, so that no value makes the match backtrack.
            inner = "".join(f"(?>(.+?){re.escape(each)})" for each in around[1:-1])
            pattern = re.compile(f"{re.escape(around[0])}{inner}(.+){re.escape(around[-1])}", re.DOTALL)
            self.templates[around] = pattern, _Node()
            self.templates = dict(sorted(self.templates.items(), key=lambda item: -len("".join(item[0]))))
        return self.templates[around][1]


class Router:
    def __init__(self, operations: Iterable[Operation]) -> None:
        self._root = _Node()
        for operation in operations:
            node = self._root
            for segment in template_of(operation).removeprefix("/").split("/"):
                node = node.child(segment)
            node.operations.setdefault(operation.method, []).append(operation)

    def match(self, method: str, path: str) -> tuple[list[Operation], tuple[str, ...]]:
        """The operations on the best route for an escaped path, and the values of its variables in order."""
        segments = [unquote(each) for each in path.removeprefix("/").split("/")]
        waiting: list[tuple[_Node, int, tuple[str, ...]]] = [(self._root, 0, ())]
        while waiting:
            node, depth, values = waiting.pop()
            if depth == len(segments):
                if method in node.operations:
                    return node.operations[method], values
                continue
            for pattern, child in reversed(node.templates.values()):
                if found := pattern.fullmatch(segments[depth]):
                    waiting.append((child, depth + 1, values + found.groups()))
            if literal := node.literals.get(segments[depth]):
                waiting.append((literal, depth + 1, values))
        return [], ()

"""Finds the operations that a concrete path reaches, literal segments first, as a server would."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from toolhaft.openapi.document.loader import VARIABLE
from toolhaft.openapi.document.models import Operation


def template_of(operation: Operation) -> str:
    """The path without the query or fragment that some documents use to tell operations apart."""
    return operation.path.partition("#")[0].partition("?")[0]


def _pattern(around: Sequence[str], characters: Sequence[str]) -> str:
    """For the text around some variables, and what each may hold. Atomic groups keep any value from backtracking."""
    first, *inner, last = map(re.escape, around)
    groups = "".join(f"(?>({each}+?){text})" for each, text in zip(characters, inner, strict=False))
    return f"(?s){first}{groups}({characters[-1]}+){last}"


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
            self.templates[around] = re.compile(_pattern(around, ["."] * (len(around) - 1))), _Node()
            self.templates = dict(sorted(self.templates.items(), key=lambda item: -len("".join(item[0]))))
        return self.templates[around][1]


class Router:
    def __init__(self, operations: Iterable[Operation]) -> None:
        self._root = _Node()
        spanning: dict[tuple[int, str, str], list[Operation]] = {}
        for operation in operations:
            node = self._root
            for segment in template_of(operation).removeprefix("/").split("/"):
                node = node.child(segment)
            node.operations.setdefault(operation.method, []).append(operation)
            spans = {each.name for each in operation.parameters if each.location == "path" and each.allow_reserved}
            if spans and len(parts := VARIABLE.split(template_of(operation).removeprefix("/"))) > 1:
                pattern = _pattern(parts[::2], ["." if name in spans else "[^/]" for name in parts[1::2]])
                spanning.setdefault((-len("".join(parts[::2])), operation.method, pattern), []).append(operation)
        self._spanning = [(key[1], re.compile(key[2]), spanning[key]) for key in sorted(spanning)]
        """The routes where one value may be several segments; the one with the most text first."""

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
        whole = "/".join(segments)
        for own_method, pattern, operations in self._spanning:
            if own_method == method and (found := pattern.fullmatch(whole)):
                return operations, found.groups()
        return [], ()

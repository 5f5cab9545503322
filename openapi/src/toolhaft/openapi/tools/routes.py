"""Finds the operations that a concrete path reaches, literal segments first, as a server would."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from toolhaft.openapi.document.loader import VARIABLE
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.document.templates import query_of, template_of

_ESCAPED_SLASH = re.compile("%2F|%5C")


def fixed_query(operation: Operation) -> set[tuple[str, str]]:
    """The pairs in its path's own query that have no variable."""
    query = query_of(operation)
    return {pair for pair in parse_qsl(query, keep_blank_values=True) if "{" not in pair[1]} if query else set()


def _readings(path: str) -> list[str]:
    """Many servers decode a slash before they route, and then drop or redirect the spare ones."""
    decoded = _ESCAPED_SLASH.sub("/", path) if "%" in path else path
    if decoded == path:
        return [path]
    tidy = re.sub("//+", "/", decoded).removesuffix("/")
    return [path, decoded, tidy, f"{tidy}/"]


def _chosen_by_query(operation: Operation, siblings: list[Operation], query: str) -> Iterator[Operation]:
    def folded(pairs: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        return {(name.lower(), value.lower()) for name, value in pairs}

    own, sent = folded(fixed_query(operation)), folded(parse_qsl(query, keep_blank_values=True))
    for sibling in siblings:
        theirs = folded(fixed_query(sibling))
        if theirs <= sent and not theirs <= own <= sent:
            yield sibling


def _leading_text(operation: Operation) -> int:
    return len(template_of(operation).partition("{")[0])


def _spanning_names(operation: Operation) -> set[str]:
    return {each.name for each in operation.parameters if each.location == "path" and each.allow_reserved}


def _is_catch_all(other: Operation, operation: Operation) -> bool:
    """Whether `other` is like Azure's `/{resourceId}`, which only stands for the paths that are spelled out."""
    return bool(_spanning_names(other)) and _text(other) == "" != _text(operation)


def _text(operation: Operation) -> str:
    return VARIABLE.sub("", template_of(operation)).strip("/")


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
            spans = _spanning_names(operation)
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
        return next(self._spanning_matches(method, path), ([], ()))

    def _spanning_matches(self, method: str, path: str) -> Iterator[tuple[list[Operation], tuple[str, ...]]]:
        whole = unquote(path.removeprefix("/"))
        for own_method, pattern, operations in self._spanning:
            if own_method == method and (found := pattern.fullmatch(whole)):
                yield operations, found.groups()

    def rivals(self, operation: Operation, path: str, query: str, decodes_slashes: bool) -> Iterator[Operation]:
        """The other operations that a server may run for this request of `operation`."""
        for reading in _readings(path) if decodes_slashes else [path]:
            reached, _ = self.match(operation.method, reading)
            if operation not in reached:
                yield from (each for each in reached if not _is_catch_all(each, operation))
            elif len(reached) > 1:
                yield from _chosen_by_query(operation, reached, query)
            for others, _ in self._spanning_matches(operation.method, reading) if self._spanning else ():
                # Some servers rank by the text before the first variable, not by all of it.
                yield from (each for each in others if _leading_text(each) > _leading_text(operation))

"""Finds the loops and the joins of a directed graph. Nothing here recurses, as a chain may be very long."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

Edges: TypeAlias = Mapping[str, Sequence[str]]


class Loop(NamedTuple):
    head: str
    """The member that is entered first."""
    members: frozenset[str]


def discover(edges: Edges, start: str) -> list[str]:
    """The nodes that `start` leads to, nearest first."""
    found, seen = [start], {start}
    for node in found:
        for target in edges[node]:
            if target not in seen:
                seen.add(target)
                found.append(target)
    return found


def components(edges: Edges) -> list[list[str]]:
    """The strongly connected components, each before those that it leads to (Kosaraju's algorithm)."""
    finished: list[str] = []
    seen: set[str] = set()
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(edges))]
    while stack:
        node, targets = stack[-1]
        if (target := next((each for each in targets if each not in seen), None)) is not None:
            seen.add(target)
            stack.append((target, iter(edges[target])))
        else:
            stack.pop()
            if node is not None:
                finished.append(node)
    sources = _reverse(edges)
    found = []
    for root in reversed(finished):
        if root in seen:
            seen.remove(root)
            found.append(members := [root])
            for member in members:
                fresh = [each for each in sources[member] if each in seen]
                seen.difference_update(fresh)
                members += fresh
    return found


def cycles(edges: Edges) -> list[list[str]]:
    """The components that hold a cycle."""
    return [members for members in components(edges) if _is_cycle(edges, members)]


class Structure:
    """The nested loops of a graph, and what each join waits for.

    A join is a node with several ways in, not counting those that close a loop on it. It waits for every node that can
    reach it without starting another round of a loop that holds them both.

    Args:
        edges: With its keys in the order of `discover`.
    """

    def __init__(self, edges: Edges) -> None:
        self._place = {node: place for place, node in enumerate(edges)}
        self.loops: list[Loop] = []
        """Each after those that enclose it."""
        self._upstream: dict[str, int] = {}
        ways_in = {node: len(sources) for node, sources in _reverse(edges).items()}
        levels = [(edges, 0)]
        for level, outside in levels:
            # Sets of nodes are bit masks, and are dropped once handed on: a long chain holds only one.
            reached_by: dict[str, int] = {}
            for members in components(level):
                upstream = outside
                for member in members:
                    upstream |= reached_by.pop(member, 0)
                inside = frozenset(members)
                if _is_cycle(level, members):
                    head = min(members, key=self._place.__getitem__)
                    self.loops.append(Loop(head, inside))
                    ways_in[head] -= sum(head in level[member] for member in members)
                    body = {each: [to for to in level[each] if to in inside and to != head] for each in members}
                    levels.append((body, upstream))
                elif ways_in[members[0]] > 1:
                    self._upstream[members[0]] = upstream
                upstream |= self._mask(members)
                for target in {to for member in members for to in level[member]} - inside:
                    reached_by[target] = reached_by.get(target, 0) | upstream

    @property
    def joins(self) -> Collection[str]:
        return self._upstream.keys()

    def ready(self, due: Sequence[str]) -> list[str]:
        """Those of the triggered nodes that wait for none of the others."""
        active = self._mask(due)
        return [node for node in due if not self._upstream.get(node, 0) & active]

    def _mask(self, nodes: Sequence[str]) -> int:
        return sum(1 << self._place[node] for node in nodes)


def _is_cycle(edges: Edges, members: Sequence[str]) -> bool:
    return len(members) > 1 or members[0] in edges[members[0]]


def _reverse(edges: Edges) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {node: [] for node in edges}
    for node, targets in edges.items():
        for target in targets:
            sources[target].append(node)
    return sources

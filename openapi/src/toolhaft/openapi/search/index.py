"""An in-memory index of operations."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.search.ranking import Ranker
from toolhaft.openapi.search.suppliers import Supplier, Suppliers


class SearchResult(NamedTuple):
    operation: Operation
    score: float
    supplies: str | None = None
    """Set if it is listed for giving an id to a result before it, as in `pet_id for getPet`."""


class OperationIndex:
    """Keyword and fuzzy search. The index is built on the first search."""

    def __init__(self, operations: Iterable[Operation]) -> None:
        self.operations = list(operations)

    @cached_property
    def _by_alias(self) -> dict[str, Operation]:
        found = {alias: each for each in reversed(self.operations) for alias in each.aliases}
        return found | {each.name: each for each in self.operations}

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self.operations)

    @cached_property
    def _suppliers(self) -> Suppliers:
        return Suppliers(self.operations)

    def get(self, operation_id: str) -> Operation | None:
        """By tool name, operationId or route."""
        return self._by_alias.get(operation_id.strip())

    def tags(self) -> dict[str, int]:
        """Each tag, with its number of operations."""
        return dict(sorted(Counter(tag for each in self.operations for tag in each.tags).items()))

    def list_operations(self, tag: str | None = None, method: str | None = None) -> list[Operation]:
        return [each for each in self.operations if _passes(each, tag, method)]

    def search(
        self, query: str, limit: int = 10, method: str | None = None, tag: str | None = None
    ) -> list[SearchResult]:
        """The best matches, each followed by what supplies its ids. The filters apply to both."""
        scores, names_something = self._ranker.rank(query)
        top = max(scores.values(), default=1)
        if exact := self.get(query):
            scores[self.operations.index(exact)] = top = 2 * top
        if tag or method:
            scores = {at: score for at, score in scores.items() if _passes(self.operations[at], tag, method)}

        def merit(supplier: Supplier) -> float:
            return supplier.fit + scores.get(supplier.position, 0) / top + (supplier.by_name and names_something)

        results: dict[int, SearchResult] = {}
        for position in heapq.nsmallest(limit, scores, key=lambda at: (-scores[at], at)):
            hit = self.operations[position]
            results.setdefault(position, SearchResult(hit, scores[position]))
            for name, suppliers in self._suppliers.of(position):
                usable = [each for each in suppliers if _passes(self.operations[each.position], tag, method)]
                if usable:
                    at = max(usable, key=merit).position
                    results.setdefault(
                        at, SearchResult(self.operations[at], scores.get(at, 0), f"{name} for {hit.name}")
                    )
        return list(results.values())[:limit]


def _passes(operation: Operation, tag: str | None, method: str | None) -> bool:
    return (not method or operation.method == method.upper()) and (
        not tag or any(each.casefold() == tag.casefold() for each in operation.tags)
    )

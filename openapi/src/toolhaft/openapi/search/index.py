"""An in-memory index of operations."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property
from operator import mul
from typing import NamedTuple

from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.search.ranking import Ranker
from toolhaft.openapi.search.suppliers import Supplier, Suppliers
from toolhaft.openapi.search.words import read_query

_SPARE_CANDIDATES = 70
_FADING = 0.25


class SearchResult(NamedTuple):
    """An operation that a search has found, with its score."""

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
        self,
        query: str,
        limit: int = 10,
        method: str | None = None,
        tag: str | None = None,
        *,
        among: Container[Operation] | None = None,
    ) -> list[SearchResult]:
        """The best matches, each followed by what supplies its ids. The filters apply to both."""

        def passes(operation: Operation) -> bool:
            return _passes(operation, tag, method) and (among is None or operation in among)

        asked = read_query(query)
        allowed = (lambda at: passes(self.operations[at])) if tag or method or among is not None else None
        totals, hits = self._ranker.rank(asked, max(limit, 0) + _SPARE_CANDIDATES, allowed)
        by_name = self._ranker.names_something(asked)
        top = max(totals.values(), default=1)

        def merit(supplier: Supplier) -> float:
            return supplier.fit + totals.get(supplier.position, 0) / top + (supplier.by_name and by_name)

        results: dict[int, SearchResult] = {}

        def add(position: int, score: float) -> None:
            hit = self.operations[position]
            results.setdefault(position, SearchResult(hit, score))
            for name, suppliers in self._suppliers.of(position):
                if usable := [each for each in suppliers if not allowed or allowed(each.position)]:
                    at = max(usable, key=merit).position
                    found = SearchResult(self.operations[at], totals.get(at, 0), f"{name} for {hit.name}")
                    results.setdefault(at, found)

        if (exact := self.get(query)) and passes(exact):
            add(self.operations.index(exact), 2 * top)
        for position, score in _varied(hits):
            if len(results) >= limit:
                break
            add(position, score)
        best = list(results.values())[: max(limit, 0)]
        return self._with_a_search(best, limit, totals, allowed) if by_name and limit > 1 else best

    def _with_a_search(
        self, best: list[SearchResult], limit: int, totals: dict[int, float], allowed: Callable[[int], bool] | None
    ) -> list[SearchResult]:
        """A name must be looked up, so operations that search take any spare places, and one place at least."""
        listed = {each.operation for each in best}
        searches = sorted(
            filter(allowed or (lambda at: True), self._suppliers.searches), key=lambda at: -totals.get(at, 0)
        )
        spare = [
            SearchResult(self.operations[at], totals.get(at, 0)) for at in searches if self.operations[at] not in listed
        ]
        if spare and len(spare) == len(searches):
            best = best[: limit - 1]
        return (best + spare)[:limit]


def _varied(hits: dict[int, list[float]]) -> Iterator[tuple[int, float]]:
    """Best first. A word counts for less once a result has answered it, as a request often takes several calls."""
    columns = list(zip(*hits.values(), strict=True))
    peaks = [max(column) or 1 for column in columns]
    weights = [1.0] * len(peaks)
    waiting = [(-sum(parts), position) for position, parts in hits.items()]
    heapq.heapify(waiting)
    while waiting:
        _, position = heapq.heappop(waiting)
        score = sum(map(mul, hits[position], weights))
        if waiting and (-score, position) > waiting[0]:
            heapq.heappush(waiting, (-score, position))
            continue
        yield position, score
        shares = (part / peak for part, peak in zip(hits[position], peaks, strict=True))
        weights = [weight * (1 - _FADING * share) for weight, share in zip(weights, shares, strict=True)]


def _passes(operation: Operation, tag: str | None, method: str | None) -> bool:
    return (not method or operation.method == method.upper()) and (
        not tag or any(each.casefold() == tag.casefold() for each in operation.tags)
    )

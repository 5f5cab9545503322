"""Scores operations against words: BM25 over weighted fields, with synonyms and near spellings."""

from __future__ import annotations

import math
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from toolhaft.openapi.document.models import Operation, Schema
from toolhaft.openapi.search.suppliers import path_terms
from toolhaft.openapi.search.words import SYNONYMS, Query, related, split, stem, terms

_WEIGHTS = {"path": 2.0, "summary": 2.0, "name": 1.0, "tags": 0.5, "description": 1.0, "inputs": 0.3, "outputs": 0.5}
_SATURATION, _LENGTH_EFFECT = 1.2, 0.6
_SYNONYM, _NEAR_SPELLING = 0.6, 0.6
_MAX_FIELDS, _MAX_VARIANTS = 150, 30


class Ranking(NamedTuple):
    """Both are keyed by the operation's position."""

    totals: dict[int, float]
    hits: dict[int, list[float]]
    """What each word of the query gives to each of the best operations."""


class Ranker:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self._operations = operations
        self._field_terms: dict[int, tuple[object, list[str]]] = {}
        documents = [self._fields(each) for each in operations]
        usual = {key: sum(len(each[key]) for each in documents) / (len(documents) or 1) or 1 for key in _WEIGHTS}
        counts: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for position, fields in enumerate(documents):
            for key, found_terms in fields.items():
                weight = _WEIGHTS[key] / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(found_terms) / usual[key])
                for term, times in Counter(found_terms).items():
                    counts[term][position] = counts[term].get(position, 0) + weight * (1 + math.log(times))
        self._postings: dict[str, dict[int, float]] = {}
        for term, found in counts.items():
            # A passing mention counts little toward how common a word is.
            spread = sum(min(count, 1) for count in found.values())
            rarity = math.log(1 + (len(operations) - spread + 0.5) / (max(spread, 1) + 0.5))
            self._postings[term] = {at: rarity * count / (count + _SATURATION) for at, count in found.items()}
        prose = {text for each in operations for text in (each.path, each.name, each.summary, each.description[:600])}
        words = {*split(" ".join(prose)), *self._postings}
        self._spellings = sorted(word for word in words if len(word) > 2 and stem(word) in self._postings)
        paths = [set(path_terms(each)) for each in operations]
        shared = Counter(term for path in paths for term in path)
        self._paths = [{term for term in path if shared[term] < 0.9 * len(paths)} for path in paths]

    def _fields(self, operation: Operation) -> dict[str, Sequence[str]]:
        inputs = [term for name in operation.arguments for term in terms(name)]
        for parameter in operation.arguments.values():
            choices = (parameter.schema.items or parameter.schema).enum or ()
            inputs += [term for choice in choices[:20] for term in terms(str(choice))]
        if operation.request_body:
            inputs += self._property_terms(operation.request_body.media.schema)
        reply = operation.reply_schema if operation.is_read else None
        return {
            "path": path_terms(operation),
            "summary": terms(operation.summary or operation.description[:200].partition(". ")[0]),
            "name": terms(operation.operation_id or ""),
            "tags": terms(" ".join(operation.tags)),
            "description": terms(operation.description[:600]),
            "inputs": list(dict.fromkeys(inputs)),
            "outputs": self._property_terms(reply) if reply else (),
        }

    def _property_terms(self, schema: Schema) -> list[str]:
        """The words in the names of a schema's fields, two levels down."""
        key = id(keywords := schema.keywords)
        if key not in self._field_terms:
            top = _properties(schema)
            names = list(top)
            for each in top.values():
                if len(names) < _MAX_FIELDS:
                    names += _properties(each)
            found = dict.fromkeys(term for name in names[: 2 * _MAX_FIELDS] for term in terms(name))
            self._field_terms[key] = keywords, list(found)
        return self._field_terms[key][1]

    def rank(self, query: Query, count: int, allowed: Callable[[int], bool] | None) -> Ranking:
        """Every operation's score, and the best `count` of them word by word."""
        totals: dict[int, float] = {}
        by_word: list[dict[int, float]] = []
        said: set[str] = set()
        for word in query.words:
            readings = dict(self._readings(word, is_name=word in query.capitalised))
            said.update(readings)
            by_word.append(best := self._best_of(readings))
            totals.update({at: score + totals.get(at, 0) for at, score in best.items()} if totals else best)
        candidates = sorted(filter(allowed, totals) if allowed else totals, key=totals.__getitem__, reverse=True)
        hits = {}
        for position in candidates[:count]:
            path, operation = self._paths[position], self._operations[position]
            # Of two that match alike, the one whose path says nothing more is the one meant.
            fit = 0.6 + 0.4 * (len(path & said) + 0.5) / (len(path) + 0.5)
            fit *= (1 if operation.method in query.methods else 0.75) * (0.8 if operation.deprecated else 1)
            hits[position] = [fit * each.get(position, 0) for each in by_word]
        return Ranking(totals, hits)

    def names_something(self, query: Query) -> bool:
        """Whether the query holds a name, which some operation must turn into an id."""
        strange = {word for word in query.words if stem(word) not in self._postings and stem(word) not in SYNONYMS}
        in_a_row = any(first in strange and second in strange for first, second in pairwise(query.words))
        in_a_row = in_a_row and len(strange) < len(query.words)  # with nothing else, they are only noise
        return query.quotes or in_a_row or not strange.isdisjoint(query.capitalised)

    def _best_of(self, readings: dict[str, float]) -> dict[int, float]:
        best: dict[int, float] = {}
        for term, trust in sorted(readings.items(), key=lambda item: (-item[1], item[0])):
            found = self._postings[term]
            if trust == 1 and not best:
                best = dict(found)
            else:
                best.update({at: score * trust for at, score in found.items() if score * trust > best.get(at, 0)})
        return best

    def _readings(self, word: str, is_name: bool) -> Iterator[tuple[str, float]]:
        """The indexed terms that a word may stand for, and how far to trust each."""
        term = stem(word)
        yield from ((other, _SYNONYM) for other in related(term) if other in self._postings)
        if term in self._postings:
            yield term, 1
        elif len(word) > 3 and not is_name and term not in SYNONYMS:
            from rapidfuzz import distance, process  # slow to import, and only a misspelt word needs it

            slips = 1 if len(word) < 8 else 2
            near = process.extract(word, self._spellings, scorer=distance.OSA.distance, score_cutoff=slips, limit=2)
            longer = self._spellings[bisect(self._spellings, word) :][:2]
            for other in (*(each[0] for each in near), *(each for each in longer if each.startswith(word))):
                yield stem(other), _NEAR_SPELLING


def _properties(schema: Schema) -> dict[str, Schema]:
    return (schema.items or schema).all_properties(_MAX_VARIANTS)

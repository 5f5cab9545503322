"""Scores operations against words: BM25 over weighted fields, with synonyms and near spellings."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from toolhaft.openapi.document.models import Operation, Schema
from toolhaft.openapi.search.suppliers import is_search, path_terms
from toolhaft.openapi.search.words import METHOD_VERBS, SYNONYMS, is_stop_word, split, stem, terms

_WEIGHTS = {"path": 2.0, "summary": 2.0, "name": 1.0, "tags": 0.5, "description": 1.0, "inputs": 0.3, "outputs": 0.5}
_SATURATION, _LENGTH_EFFECT = 1.2, 0.6
_SYNONYM, _NEAR_SPELLING = 0.6, 0.6
_MAX_WORDS = 64
_MAX_FIELDS = 150


class Ranking(NamedTuple):
    scores: dict[int, float]
    """By the operation's position."""
    names_something: bool
    """The query holds a name, which some operation must turn into an id."""


class Ranker:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self._operations = operations
        self._field_terms: dict[int, tuple[object, list[str]]] = {}
        documents = [self._fields(each) for each in operations]
        usual = {key: sum(len(each[key]) for each in documents) / (len(documents) or 1) or 1 for key in _WEIGHTS}
        counts: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for position, fields in enumerate(documents):
            for key, words in fields.items():
                weight = _WEIGHTS[key] / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(words) / usual[key])
                for term, times in Counter(words).items():
                    counts[term][position] = counts[term].get(position, 0) + weight * (1 + math.log(times))
        self._postings: dict[str, dict[int, float]] = {}
        for term, found in counts.items():
            # A passing mention counts little toward how common a word is.
            spread = sum(min(count, 1) for count in found.values())
            rarity = math.log(1 + (len(operations) - spread + 0.5) / (max(spread, 1) + 0.5))
            self._postings[term] = {at: rarity * count / (count + _SATURATION) for at, count in found.items()}
        self._vocabulary = [term for term in self._postings if len(term) > 2]
        paths = [set(path_terms(each)) for each in operations]
        shared = Counter(term for path in paths for term in path)
        self._paths = [{term for term in path if shared[term] < 0.9 * len(paths)} for path in paths]
        self._searches = [position for position, each in enumerate(operations) if is_search(each)]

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
            self._field_terms[key] = keywords, list(dict.fromkeys(term for name in names for term in terms(name)))
        return self._field_terms[key][1]

    def rank(self, query: str) -> Ranking:
        query = query[: _MAX_WORDS * 20]
        words = [word for word in dict.fromkeys(split(query)) if not is_stop_word(word)][:_MAX_WORDS]
        capitalised = {word for each in query.split()[1:] if each.lstrip("\"'")[:1].isupper() for word in split(each)}
        scores: dict[int, float] = defaultdict(float)
        said: set[str] = set()
        names_something = '"' in query
        for word in words:
            readings = dict(self._readings(word, is_name=word in capitalised))
            said.update(readings)
            names_something |= word in capitalised and stem(word) not in self._postings
            best: dict[int, float] = {}
            for term, trust in readings.items():
                for position, score in self._postings[term].items():
                    if score * trust > best.get(position, 0):
                        best[position] = score * trust
            for position, score in best.items():
                scores[position] += score
        stems = set(map(stem, words))
        asked = {method for method, verbs in METHOD_VERBS.items() if verbs & stems} or {"GET"}
        for position in scores:
            path, operation = self._paths[position], self._operations[position]
            # Of two that match alike, the one whose path says nothing more is the one meant.
            fit = 0.6 + 0.4 * (len(path & said) + 0.5) / (len(path) + 0.5)
            scores[position] *= fit * (1 if operation.method in asked else 0.8) * (0.8 if operation.deprecated else 1)
        if names_something and self._searches:
            lift = 0.2 * max(scores.values(), default=1)
            for position in self._searches:
                scores[position] += lift
        return Ranking(scores, names_something)

    def _readings(self, word: str, is_name: bool) -> Iterator[tuple[str, float]]:
        """The indexed terms that a word may stand for, and how far to trust each."""
        term = stem(word)
        yield from ((other, _SYNONYM) for other in SYNONYMS.get(term, ()) if other in self._postings)
        if term in self._postings:
            yield term, 1
        elif len(word) > 3 and not is_name and term not in SYNONYMS:
            slips = 1 if len(term) < 8 else 2
            near = process.extract(term, self._vocabulary, scorer=OSA.distance, score_cutoff=slips, limit=2)
            yield from ((other, _NEAR_SPELLING) for other, _, _ in near)
            longer = [other for other in self._vocabulary if other.startswith(word)]
            yield from ((other, _NEAR_SPELLING) for other in longer[:3])


def _properties(schema: Schema) -> dict[str, Schema]:
    return (schema.items or schema).all_properties()

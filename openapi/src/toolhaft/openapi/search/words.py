"""Words as the index keeps them. The lists hold everyday English, and nothing about any one API."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

import Stemmer  # type: ignore[import-not-found]

# Camel case is split; Chinese, Japanese and Korean are taken two characters at a time.
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[A-Z]{{2,}}s?(?![a-z])|[A-Z]?[^\W\dA-Z_{_IDEOGRAPHS}]+|[A-Z]|\d+|[{_IDEOGRAPHS}]+")
_STOP = frozenset(
    """a about also am an and any are as at be been but by can could did do does for from give had has have he her his
    how i if in into is it its just like many much need of on one or our please s she should so some t tell than that
    the their them then there these they this those to us want was we were what when where which who whom whose why
    will with would you your""".split()  # noqa: SIM905
)
_SYNONYMS = """
    create add new make register, delete remove destroy erase drop clear, update edit change modify set patch replace,
    get read fetch retrieve show view inspect, list enumerate browse, search find lookup query discover,
    detail info information, start begin launch resume, stop halt pause kill terminate, cancel abort revoke void,
    send post submit, upload attach, download export, copy duplicate clone, enable activate, disable deactivate,
    skip next, previous back, check verify validate, save store, me my mine current own, user account member profile,
    person people, image photo picture photograph poster logo cover icon avatar thumbnail, movie film, song track,
    folder directory, file document, company organization business, comment note, tag label keyword,
    latest newest recent last, top best highest, similar related alike, recommend suggest, count number total,
    message text sms, email mail, price cost, buy purchase order, permission access role, setting configuration config,
    status state, log history, child children, rename name, today day daily, address location, error failure
"""
_ADDRESS = re.compile(r"\b(give|tell|show|get|find|make|send|recommend) me\b", re.IGNORECASE)
_SOMEONE = re.compile(r"\b(?:by [A-Z][a-z]+ [A-Z]|[A-Z][a-z]+ [A-Z][A-Za-z]+['’]s)")
_MAX_QUERY, _MAX_WORDS = 1000, 48
_METHOD_VERBS = {
    "POST": "create add new make register send post submit upload start",
    "PUT": "update edit change modify set replace rename save",
    "PATCH": "update edit change modify set patch rename",
    "DELETE": "delete remove destroy erase drop clear cancel revoke",
    "GET": "get read fetch retrieve show view inspect list search find lookup check download",
}


@lru_cache(65536)
def stem(word: str) -> str:
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # one stemmer cannot serve two threads


def split(text: str) -> list[str]:
    words = _WORD.findall(text)
    if text.isascii():
        return [each.lower() for each in words]
    paired = ([each[at : at + 2] for at in range(len(each) - 1)] if each[0] >= "\u3040" else [] for each in words)
    return [part.casefold() for each, pairs in zip(words, paired, strict=True) for part in pairs or [each]]


@lru_cache(8192)
def terms(text: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in split(text) if word not in _STOP)


SYNONYMS: dict[str, set[str]] = {}
for _group in map(terms, _SYNONYMS.split(",")):
    for _term in _group:
        SYNONYMS.setdefault(_term, set()).update(other for other in _group if other != _term)

_METHOD_TERMS = {method: frozenset(terms(verbs)) for method, verbs in _METHOD_VERBS.items()}


def related(term: str) -> set[str]:
    """Synonyms, and the doer for a deed or the deed for a doer, which the stemmer keeps apart."""
    kin = {term[:-2]} if term.endswith(("or", "er")) else {term + "or", term + "er"}
    return SYNONYMS.get(term, set()) | (kin if len(term) > 4 else set())


class Query(NamedTuple):
    words: list[str]
    capitalised: set[str]
    """Those that start with a capital in mid-sentence."""
    quotes: bool
    methods: set[str]
    """Those that its verbs suggest."""


def read_query(text: str) -> Query:
    text = _ADDRESS.sub(r"\1", text[:_MAX_QUERY])
    spoken = split(text) + (["person"] if _SOMEONE.search(text) else [])
    words = [word for word in dict.fromkeys(spoken) if word not in _STOP][:_MAX_WORDS]
    words = words or (["me"] if "i" in spoken else [])  # "who am I"
    capitalised = {word for each in text.split()[1:] if each.lstrip("\"'")[:1].isupper() for word in split(each)}
    stems = set(map(stem, words))
    methods = {method for method, verbs in _METHOD_TERMS.items() if verbs & stems}
    if not methods:  # a question reads; an order may do anything
        methods = {"GET"} if not spoken or spoken[0] in _STOP or len(spoken) < 3 else set(_METHOD_TERMS)
    return Query(words, capitalised.intersection(words), '"' in text, methods)

"""JSON Schema's regular expressions, which are ECMA-262's.

They run on pydantic's Rust engine, whose time is linear in the text. Only what it lacks, such as lookaround
and backreferences, goes to Python's `re`.
"""

from __future__ import annotations

import re
import sys
import unicodedata
import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby

from pydantic_core import SchemaError, SchemaValidator, core_schema

_TOKEN = re.compile(
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\[pPu]\{[^}]*\}|\\k<\w+>|\\c[A-Za-z]|\\.|.", re.S
)
_SPACE = r"\t-\r \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_CLASSES = {
    r"\d": "0-9",
    r"\w": "0-9A-Za-z_",
    r"\s": _SPACE,
    r"\D": r"\x00-\x2f\x3a-\U0010ffff",
    r"\W": r"\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\U0010ffff",
    r"\S": r"\x00-\x08\x0e-\x1f\x21-\x9f\u00a1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e"
    r"\u2030-\u205e\u2060-\u2fff\u3001-\ufefe\uff00-\U0010ffff",
}
_EVERYTHING = r"\x00-\U0010ffff"
_CATEGORIES = {"Letter": "L", "Number": "N", "Mark": "M", "Punctuation": "P", "Symbol": "S", "digit": "Nd"}


def matches(pattern: str, text: str) -> bool:
    """Whether `pattern` is found in `text`. One that cannot be read forbids nothing."""
    search = compile_pattern(pattern)
    return search is None or search(text)


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> Callable[[str], bool] | None:
    try:
        schema = core_schema.str_schema(pattern=_translate(pattern, rust=True), regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except (SchemaError, ValueError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            search = re.compile(_translate(pattern, rust=False), re.ASCII).search
    except (re.error, ValueError, OverflowError):
        return None
    return lambda text: search(text) is not None


def _translate(pattern: str, rust: bool) -> str:
    tokens = _TOKEN.findall(pattern)
    out: list[str] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        if token == "[":
            end = tokens.index("]", position)
            out.append(_character_class(tokens[position + 1 : end], rust))
            position = end
        elif token in _CLASSES or token.startswith((r"\p{", r"\P{")):
            out.append(_character_class([token], rust))
        elif token == ".":
            out.append(r"[^\n\r\u2028\u2029]")
        elif token in ("$", r"\z", r"\Z"):
            out.append(r"\z" if rust else r"\Z")
        elif token in (r"\b", r"\B") and rust:
            out.append(f"(?-u:{token})")
        elif token == "<" and out[-2:] == ["(", "?"] and tokens[position + 1 : position + 2] not in (["="], ["!"]):
            out.append("P<")
        elif token.startswith(r"\k<"):
            out.append(f"(?P={token[3:-1]})")
        else:
            out.append(_escape(token))
        position += 1
    return "".join(out)


def _character_class(tokens: list[str], rust: bool) -> str:
    negated = tokens[:1] == ["^"]
    tokens = tokens[negated:]
    if not tokens:
        return f"[{'' if negated else '^'}{_EVERYTHING}]"
    out: list[str] = []
    may_start_range = in_range = False
    for position, token in enumerate(tokens):
        is_set = token in _CLASSES or token.startswith((r"\p{", r"\P{"))
        following = tokens[position + 1] if position + 1 < len(tokens) else r"\d"
        if token == "-" and may_start_range and following not in _CLASSES:
            out.append("-")
            may_start_range, in_range = False, True
            continue
        if is_set:
            out.append(_CLASSES.get(token) or (token if rust else _category(token)))
        elif token == r"\b":
            out.append(r"\x08")
        else:
            # Rust reads these as nested classes and set operators.
            out.append(_code(ord(token)) if token in "[&~-^" else _escape(token))
        may_start_range, in_range = not (is_set or in_range), False
    return f"[{'^' if negated else ''}{''.join(out)}]"


def _escape(token: str) -> str:
    if len(token) == 1:
        return token
    if token.startswith(r"\u{"):
        return _code(int(token[3:-1], 16))
    if token.startswith(r"\u") and len(token) == 12:
        return _code(ord(bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be")))
    if token.startswith(r"\c") and len(token) == 3:
        return _code(ord(token[2]) % 32)
    if token == r"\0":
        return _code(0)
    return token if token[1] in "123456789ABbfnrtuvx" else _code(ord(token[1]))


def _code(point: int) -> str:
    return rf"\U{point:08x}"


@cache
def _category(token: str) -> str:
    """The ranges of a Unicode general category, which `re` has no escape for."""
    name = token[3:-1].rpartition("=")[2]
    name = _CATEGORIES.get(name, name)
    if not re.fullmatch("[LMNPSZC][a-z]?", name):
        raise ValueError(f"unknown Unicode category {name}")
    ranges = []
    for inside, run in groupby(range(sys.maxunicode + 1), lambda p: unicodedata.category(chr(p)).startswith(name)):
        if inside == (token[1] == "p"):
            points = list(run)
            ranges.append(f"{_code(points[0])}-{_code(points[-1])}")
    return "".join(ranges)

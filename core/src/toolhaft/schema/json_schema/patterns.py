"""JSON Schema's regular expressions, which are ECMA-262's.

They run on pydantic's Rust engine, whose time is linear in the text. Only what it lacks, such as lookaround
and backreferences, goes to the `regex` package, under a time limit.
"""

import math
import re
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

from pydantic_core import SchemaError, SchemaValidator, core_schema

from toolhaft.errors import InvalidArguments

Result = TypeVar("Result")

_SECONDS = 1.0
_seconds_left: ContextVar[list[float]] = ContextVar("seconds_left")
_MAX_REPEATS = 100_000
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
    import regex

    # `regex` writes out each counted repeat as it compiles, and those of groups may multiply.
    counts = [(bool(group), int(count) or 1) for group, count in re.findall(r"(\))?\{(\d{1,20})", pattern)]
    inner = 1 + sum(count for of_group, count in counts if not of_group)
    if inner * math.prod(count for of_group, count in counts if of_group) > _MAX_REPEATS:
        return None
    try:
        return limited_search(_translate(pattern, rust=False), 0)
    except (regex.error, ValueError, OverflowError):
        return None


def limited_search(pattern: str, flags: int) -> Callable[[str], bool]:
    """A backtracking search, which raises `InvalidArguments` when its time is up. `flags` are those of `re`."""
    import regex

    compiled = regex.compile(pattern, sum(getattr(regex, str(flag.name)) for flag in re.RegexFlag(flags)))

    def search(text: str) -> bool:
        left, start = _seconds_left.get([_SECONDS]), time.thread_time()
        try:
            return compiled.search(text, timeout=max(left[0], 0)) is not None
        except TimeoutError:
            # Not a mere mismatch, which under `not` would let the text through.
            raise InvalidArguments([((), "a text takes too long to match against its pattern")]) from None
        finally:
            left[0] -= time.thread_time() - start

    return search


def with_one_time_limit(validate: Callable[..., Result], *arguments: Any) -> Result:
    """Call `validate`, all of whose backtracking searches share one limit."""
    token = _seconds_left.set([_SECONDS])
    try:
        return validate(*arguments)
    finally:
        _seconds_left.reset(token)


def _translate(pattern: str, rust: bool) -> str:
    tokens = _TOKEN.findall(pattern)
    out: list[str] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        if token == "[":
            end = tokens.index("]", position)
            out.append(_character_class(tokens[position + 1 : end]))
            position = end
        elif token in _CLASSES or token.startswith((r"\p{", r"\P{")):
            out.append(_character_class([token]))
        elif token == ".":
            out.append(r"[^\n\r\u2028\u2029]")
        elif token in ("$", r"\z", r"\Z"):
            out.append(r"\z" if rust else r"\Z")
        elif token in (r"\b", r"\B"):
            out.append(f"(?-u:{token})" if rust else f"(?a:{token})")
        elif token == "<" and out[-2:] == ["(", "?"] and tokens[position + 1 : position + 2] not in (["="], ["!"]):
            out.append("P<")
        elif token.startswith(r"\k<"):
            out.append(f"(?P={token[3:-1]})")
        else:
            out.append(_escape(token))
        position += 1
    return "".join(out)


def _character_class(tokens: list[str]) -> str:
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
            out.append(_CLASSES.get(token) or token)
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

"""Writes a value in each `style` and `explode`. A value that could not be read back raises `Unsendable`."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

Escape = Callable[[str], str]

escape: Escape = partial(quote, safe="")
# "&", "=", "+" and "#" stay escaped even under allowReserved, or one value could become two.
escape_but_reserved: Escape = partial(quote, safe=":/?@!$'()*,;[]")
escape_cookie: Escape = partial(quote, safe="!#$&'()*+/:<=>?@[]^`{|}")

DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_NOT_IN_COOKIE = re.compile(r'[^\x21-\x7e]|[;,"\\]')


class Unsendable(ValueError):
    """Says what was expected in place of the value."""


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else str(value) if type(value) is int else to_json(value)


def to_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except ValueError:
        raise Unsendable("expected finite numbers") from None


def _items(value: Any, explode: bool, esc: Escape, delimiter: str = ",") -> list[str]:
    if isinstance(value, dict):
        if explode:
            return [f"{esc(str(key))}={esc(text(each))}" for key, each in value.items()]
        value = [part for pair in value.items() for part in pair]
    elif not isinstance(value, list):
        return [esc(text(value))]
    items = [esc(text(each)) for each in value]
    if any(delimiter in each for each in items):
        raise Unsendable(f"expected items without {delimiter!r}, which separates them")
    return items


def path_text(name: str, value: Any, style: str, explode: bool, keep_slashes: bool) -> str:
    if keep_slashes and style == "simple" and isinstance(value, str):
        return _segments(value)
    if style == "matrix":
        prefix = ";" if explode and isinstance(value, dict) else f";{escape(name)}="
        items = _items(value, explode, escape)
        return "".join(prefix + each for each in items) if explode else prefix + ",".join(items)
    if style == "label":
        return "." + ("." if explode else ",").join(_items(value, explode, escape))
    if style in DELIMITERS:
        return escape(DELIMITERS[style].join(_items(value, False, str, DELIMITERS[style])))
    return ",".join(_items(value, explode, escape))


def _segments(value: str) -> str:
    segments = value.removeprefix("/").split("/")
    if not all(segments):  # servers drop those, and would reach a path that no check has seen
        raise Unsendable("expected a path value with no empty segment")
    return "/".join(map(escape, segments))


def header_text(value: Any, style: str, explode: bool) -> str:
    delimiter = DELIMITERS.get(style, ",")
    written = delimiter.join(_items(value, explode, str, delimiter))
    if _CONTROL.search(written):
        raise Unsendable("expected text without line breaks or control characters")
    return written.strip()


def cookie_text(value: str) -> str:
    """For `style: cookie`, which escapes nothing."""
    if _NOT_IN_COOKIE.search(value):
        raise Unsendable("expected ASCII text without spaces, quotes, commas, semicolons or backslashes")
    return value


def pairs(name: str, value: Any, style: str, explode: bool, esc: Escape) -> list[tuple[str, str]]:
    """The names, as they are, and the escaped values for a query, a form or cookies."""
    if style == "deepObject":
        return [(key, esc(each)) for key, each in _deep(name, value)]
    if explode and isinstance(value, dict):
        return [
            (str(key), esc(text(item)))
            for key, each in value.items()
            for item in (each if isinstance(each, list) else [each])
        ]
    if explode and isinstance(value, list):
        return [(name, esc(text(each))) for each in value]
    if style in DELIMITERS:
        return [(name, esc(DELIMITERS[style].join(_items(value, False, str, DELIMITERS[style]))))]
    return [(name, ",".join(_items(value, False, esc)))]


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(value, dict | list):
        yield name, text(value)
    elif not value:
        yield name, ""
    else:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if "[" in str(key) or "]" in str(key):
                raise Unsendable("expected keys without square brackets")
            yield from _deep(f"{name}[{key}]", each)


def joined(named: list[tuple[str, str]]) -> str:
    return "&".join([f"{quote(name, safe='$')}={value}" for name, value in named])

"""JSON values. The whole file is checked at once, but replies and named components are built on demand."""

from __future__ import annotations

import codecs
import json
import operator
import re
from collections import Counter
from typing import Any

import msgspec

from toolhaft.openapi.document.deferred import Deferred
from toolhaft.openapi.document.limits import MAX_DEPTH
from toolhaft.openapi.document.models import Skipped
from toolhaft.openapi.document.scalars import as_json
from toolhaft.openapi.document.shapes import METHODS
from toolhaft.openapi.errors import InvalidSpecError, SpecLoadError

_CHUNK = 16_384
_HALF_A_PAIR = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]')


class _Key(str):
    """A dict keeps every one of these, so a path that is written twice can be seen."""

    __slots__ = ()
    __hash__ = object.__hash__


_OTHER = list[Any] | str | int | float | bool | None
# Down to an operation's own keys. What is under them stays as bytes of the file.
_outline_of = msgspec.json.Decoder(
    dict[_Key, dict[_Key, dict[_Key, dict[str, msgspec.Raw] | _OTHER] | _OTHER] | _OTHER] | _OTHER,
    dec_hook=operator.call,
).decode
_decode = msgspec.json.Decoder(float_hook=float).decode


def read_json(data: bytes) -> tuple[Any, list[Skipped]] | None:
    """The value, and each path or method that is written twice. None unless `data` is strict JSON in plain UTF-8."""
    try:
        outline = _outline_of(data)
        if not data.isascii():  # msgspec does not check the text that it passes over
            for _ in codecs.iterdecode((data[at : at + _CHUNK] for at in range(0, len(data), _CHUNK)), "utf-8"):
                pass
        return _document(outline)
    except (ValueError, RecursionError):
        return None


def read_json_text(text: str, name: str) -> tuple[Any, list[Skipped]]:
    """As `read_json`, but a fault has its place. `NaN` and `Infinity` are null, and half an emoji is U+FFFD."""
    text = _HALF_A_PAIR.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    try:
        value = json.loads(text, object_pairs_hook=lambda pairs: {_Key(key): each for key, each in pairs})
        return _document(_outline_of(as_json(value)))
    except json.JSONDecodeError as error:
        raise SpecLoadError(f"{name}, line {error.lineno}, column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise SpecLoadError(f"{name}, line {_line_too_deep(text)}: nested more than {MAX_DEPTH} levels deep") from None
    except ValueError:
        raise SpecLoadError(f"{name}: a number has thousands of digits") from None


def _line_too_deep(text: str) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if (depth := depth + (token[0] in "[{") - (token[0] in "]}")) > MAX_DEPTH:
            return text.count("\n", 0, token.start()) + 1
    return 1


def _document(outline: Any) -> tuple[Any, list[Skipped]]:
    repeated: list[Skipped] = []
    if type(outline) is not dict:
        return outline, repeated
    document = _once_each(outline, "the top level", repeated)
    for name, section in document.items():
        if type(section) is not dict:
            continue
        if name == "paths":
            items = _once_each(section, name, repeated).items()
            document[name] = {path: _path_item(path, item, repeated) for path, item in items}
        elif name == "components":
            document[name] = {str(kind): _named(each) for kind, each in section.items()}
        else:
            document[name] = _named(section) if name == "definitions" else _value(section)
    return document, repeated


def _once_each(holder: dict[_Key, Any], place: str, repeated: list[Skipped]) -> dict[str, Any]:
    kept = {str(key): each for key, each in holder.items()}
    if len(kept) < len(holder):
        counts = Counter(map(str, holder))
        repeated += [Skipped.repeated(key, f"in {place}") for key in kept if counts[key] > 1]
    return kept


def _path_item(path: str, outline: Any, repeated: list[Skipped]) -> Any:
    if type(outline) is not dict:
        return outline
    item = _once_each(outline, path, repeated)
    for method, operation in item.items():
        if type(operation) is dict:
            later = "responses" if method in METHODS else None
            for key, unread in operation.items():
                operation[key] = Deferred(_late_value, unread) if key == later else _decode(unread)
    return item


def _named(parts: Any) -> Any:
    if type(parts) is not dict:
        return parts
    return {str(name): Deferred(_late_value, each) if type(each) is dict else each for name, each in parts.items()}


def _value(outline: Any) -> Any:
    return _decode(as_json(outline))


def _late_value(outline: Any) -> Any:
    try:
        return _value(outline)
    except (ValueError, RecursionError):
        raise InvalidSpecError("it is nested too deeply, or holds a number of thousands of digits") from None

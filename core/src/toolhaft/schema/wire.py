"""Turn whatever a caller sent into one compact JSON object, within the limits."""

import marshal
import math
from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json, to_json

from toolhaft.errors import InvalidArguments
from toolhaft.schema.python.values import as_input

MAX_ARGUMENT_BYTES = 16 * 1024 * 1024
"""The largest size of a call's arguments, as JSON."""
MAX_ARGUMENT_DEPTH = 64
"""How deep a call's arguments may nest."""

Path = tuple[str | int, ...]
Problem = tuple[Path, str]
Raw = Mapping[str, Any] | str | bytes | None

TOO_DEEP = f"nested more than {MAX_ARGUMENT_DEPTH} levels deep"
_TOO_LARGE = f"larger than {MAX_ARGUMENT_BYTES} bytes of JSON"
ENOUGH_PROBLEMS = 1000
"""Once this many are found, nothing looks for more."""
_MAX_PROBLEMS = 10
_MAX_NAME = 80
# Looking for one byte by its number is many times quicker than looking for a word.
_CAPITAL_I, _CAPITAL_N = b"IN"
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def refusal(problems: list[Problem]) -> InvalidArguments:
    """The error for these problems, cut to a size that a model can read."""
    shown = [(tuple(map(_clip, path)), expected) for path, expected in problems[:_MAX_PROBLEMS]]
    if len(problems) > _MAX_PROBLEMS:
        count = len(problems) - _MAX_PROBLEMS + 1 if len(problems) < ENOUGH_PROBLEMS else "many"
        shown[-1] = ((), f"{count} more problems")
    return InvalidArguments(shown)


def _clip(part: str | int) -> str | int:
    return part[:_MAX_NAME] + "..." if isinstance(part, str) and len(part) > _MAX_NAME else part


def encode(raw: Raw) -> bytes:
    """The arguments as the JSON text of an object."""
    data: Any = raw
    if type(raw) is dict:
        try:
            # The quickest test that only exact built-in types are inside.
            marshal.dumps(data)
        except ValueError:
            data = _from_host(raw)
    elif raw is None or isinstance(raw, (str, bytes, bytearray)):
        data = _from_text(raw)
    else:
        data = _from_host(raw)
    if type(data) is not dict:
        raise refusal([((), "expected a JSON object of named arguments")])
    try:
        source = to_json(data)
    except (TypeError, ValueError):
        _inspect(data, ())
        raise refusal([((), "expected names and values that JSON can hold")]) from None

    size = len(source)
    if size > MAX_ARGUMENT_BYTES:
        raise refusal([((), _TOO_LARGE)])
    if (
        (_CAPITAL_N in source and b"NaN" in source)
        or (_CAPITAL_I in source and b"Infinity" in source)
        or (size > 2 * MAX_ARGUMENT_DEPTH and _too_deep(source))
    ):
        _inspect(data, ())
    return source


def _too_deep(source: bytes) -> bool:
    """Keep only the brackets outside strings, and peel off the innermost, one level in each pass."""
    unescaped = source.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in source else source
    brackets = unescaped.translate(_ONE_BRACKET, _NOT_STRUCTURE).replace(b'""', b"")
    if b'"' in brackets:
        brackets = b"".join(brackets.split(b'"')[::2])
    levels = 0
    while brackets and levels < MAX_ARGUMENT_DEPTH:
        brackets, levels = brackets.replace(b"[]", b""), levels + 1
    return bool(brackets)


def _from_text(text: str | bytes | bytearray | None) -> Any:
    if text and len(text) > MAX_ARGUMENT_BYTES:
        raise refusal([((), _TOO_LARGE)])
    data = _decode(text.removeprefix("\ufeff") if isinstance(text, str) else text and text.removeprefix(BOM_UTF8))
    if isinstance(data, str):
        try:
            data = _decode(data)
        except InvalidArguments:
            return data
    return {} if data is None else data


def _decode(text: str | bytes | bytearray | None) -> Any:
    if not text or text.isspace():
        return None
    try:
        return from_json(text)
    except ValueError as error:
        expected = TOO_DEEP if "recursion limit" in str(error) else f"not valid JSON: {error}"
    except TypeError:
        expected = "not valid JSON: the text is not valid Unicode"
    raise refusal([((), expected)])


def _from_host(raw: object) -> Any:
    try:
        return as_input(raw)
    except RecursionError:
        raise refusal([((), TOO_DEEP)]) from None


def _inspect(value: Any, path: Path) -> None:
    """Refuse the first part of a value that is too deep, or is no JSON."""
    if isinstance(value, dict | list | tuple | set | frozenset):
        if len(path) >= MAX_ARGUMENT_DEPTH:
            raise refusal([(path[:1], TOO_DEEP)])
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _inspect(item, (*path, key if isinstance(key, int) else _printable(key)))
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise refusal([(path, "expected a finite number")])
    elif not (isinstance(value, str) and value.isascii()):
        try:
            to_json(value)
        except (TypeError, ValueError):
            text = isinstance(value, str | bytes)
            raise refusal([(path, "expected valid Unicode text" if text else "expected a JSON value")]) from None


def _printable(key: object) -> str:
    return str(key).encode(errors="backslashreplace").decode()

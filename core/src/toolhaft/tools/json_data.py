"""Whatever a tool returns, as JSON data. Other libraries' objects are read through their protocols, with no import."""

from __future__ import annotations

import dataclasses
from collections import UserString, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

from pydantic_core import from_json, to_json

from toolhaft.tools.media import File

UNFINISHED = "[truncated: more items follow]"
_AS_THEY_ARE = frozenset([int, float, bool, type(None)])
# How Polars, Arrow, pandas and `array` give Python values.
_TO_PYTHON = ("to_dicts", "to_pylist", "as_py", "to_list", "tolist")
# Values whose text is the value itself: a pandas period or interval, MongoDB's ObjectId, an IP address or network,
# and the type of a column in NumPy, pandas or Polars.
_SIGNS_OF_TEXT = (
    *("freqstr", "closed_left", "generation_time", "is_loopback"),
    *("isbuiltin", "construct_array_type", "base_type"),
)


class NoJsonForm(TypeError):
    """A result holds an object with no data to read."""


def sendable(text: str) -> str:
    """`text` without lone surrogates, which no client can encode."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _keep_files(value: Any) -> File:
    if isinstance(value, File):
        return value
    raise NoJsonForm(f"it holds an object of type {type(value).__name__}, which has no data form")


def json_form(value: Any, *, max_chars: int = 100_000, fallback: Callable[[Any], Any] = _keep_files) -> Any:
    """Any result as new dicts, lists, strings, numbers, booleans and None: the data that the model would read.

    Iterators are used up, or cut and marked once they have given `max_chars` of JSON. `fallback` gets each `File`
    and each object with no data form; by default a file stays as it is, and any other raises `TypeError`.
    """
    return Reader(max_chars, fallback).read(value)


class Reader:
    """Reads one value. `used_up` tells whether it held an iterator, which cannot be read again."""

    def __init__(self, max_chars: int, fallback: Callable[[Any], Any] = _keep_files) -> None:
        self._room = max_chars
        self._fallback = fallback
        self.used_up = False

    def read(self, value: Any) -> Any:
        kind = type(value)
        if kind is dict:
            return self._object(value.items())
        if kind is list or kind is tuple:
            return [self.read(item) for item in value]
        if kind in _AS_THEY_ARE:
            return value
        if kind is str:
            return sendable(value)
        return self._read_other(value, kind)

    def _read_other(self, value: Any, kind: type) -> Any:
        # Protocols are looked up on the class, since a table answers to the name of any column.
        if isinstance(value, Mapping):
            return self._object(value.items())
        if isinstance(value, Enum):
            return self.read(value.value)
        if isinstance(value, str):
            return sendable(str.__str__(value))
        if isinstance(value, PurePath | UserString):  # a file's name that is not UTF-8 holds lone surrogates
            return sendable(str(value))
        if kind.__name__ == "NAType" or (isinstance(value, datetime) and value != value):  # pandas' NA and NaT
            return None
        if isinstance(value, bytes | bytearray | memoryview):
            return _by_pydantic(bytes(value))
        if hasattr(kind, "__pydantic_serializer__"):
            return self._model(value)
        if (names := _field_names(kind)) is not None:
            return self._object((name, getattr(value, name)) for name in names)
        if isinstance(value, SimpleNamespace):
            return self.read(vars(value))
        if (table := self._table(value, kind)) is not value:
            return _without_nan(table)
        if (columns := _columns(value, kind)) is not None:
            return self._object(columns)
        if isinstance(value, list | tuple | set | frozenset | deque):
            return self.read(list(value))
        if isinstance(value, Iterable) and not hasattr(kind, "prefixlen"):  # an IP network is not its addresses
            return self._drain(value)
        try:
            return _by_pydantic(value)
        except ValueError:
            is_text = isinstance(value, Number | tzinfo) or any(hasattr(kind, sign) for sign in _SIGNS_OF_TEXT)
            return str(value) if is_text else self._fallback(value)

    def _table(self, value: Any, kind: type) -> Any:
        """The data of a table, a column or an array. Any other value is given back."""
        if hasattr(kind, "itertuples"):  # a pandas DataFrame
            frame = value if _is_numbering(value.index) else value.reset_index(allow_duplicates=True)
            names = [_as_key(self.read(name)) for name in frame.columns]
            return [self._object(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None)]
        if hasattr(kind, "iloc") and not _is_numbering(value.index):  # a pandas Series with labels
            return self._object(value.items())
        if hasattr(kind, "__array_interface__") and hasattr(kind, "dtype"):
            return self.read(_numpy_values(value))
        method = next((name for name in _TO_PYTHON if hasattr(kind, name)), None)
        return self.read(getattr(value, method)()) if method else value

    def _object(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        """Repeated names, as in the columns of a join, are numbered so that no value is lost."""
        result: dict[str, Any] = {}
        repeats: dict[str, int] = {}
        for key, item in pairs:
            name = first = key if type(key) is str and key.isascii() else _as_key(self.read(key))
            while name in result:
                repeats[first] = repeats.get(first, 1) + 1
                name = f"{first} ({repeats[first]})"
            kind = type(item)
            result[name] = item if (kind is str and item.isascii()) or kind in _AS_THEY_ARE else self.read(item)
        return result

    def _model(self, model: Any) -> Any:
        """As its own serializer writes it, unless it holds something that pydantic cannot write or might never end."""
        if not any(isinstance(field, Iterator) for field in getattr(model, "__dict__", {}).values()):
            try:
                return _by_pydantic(model)
            except ValueError:
                pass
        return self.read(model.__pydantic_serializer__.to_python(model, by_alias=True, warnings=False))

    def _drain(self, items: Iterable[Any]) -> list[Any]:
        self.used_up |= isinstance(items, Iterator)
        taken: list[Any] = []
        for item in items:
            if (room := self._room) < 0:
                return [*taken, UNFINISHED]
            taken.append(self.read(item))
            self._room = room - len(to_json(taken[-1], fallback=str).decode()) - 1
        return taken


def _by_pydantic(value: Any) -> Any:
    return from_json(to_json(value, bytes_mode="base64", inf_nan_mode="strings"))


def _as_key(key: Any) -> str:
    if isinstance(key, list):
        return ",".join(map(_as_key, key)).rstrip(",")  # pandas pads a name with empty levels
    return str(key).lower() if isinstance(key, bool) else str(key)


def _field_names(kind: type) -> Iterable[str] | None:
    """The fields of a dataclass, an attrs class or a msgspec struct."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if hasattr(kind, "__attrs_attrs__"):
        # As in its print form: `repr=False` is how attrs hides a secret.
        return [field.name for field in kind.__attrs_attrs__ if field.repr]
    return getattr(kind, "__struct_fields__", None)


def _columns(row: Any, kind: type) -> Iterable[tuple[Any, Any]] | None:
    """The names and values of a database row or a named tuple."""
    if hasattr(kind, "_fields") and isinstance(row, Sequence):
        return zip(row._fields, row, strict=True)  # type: ignore[attr-defined]
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):
        return zip(row.keys(), row if isinstance(row, Sequence) else map(row.__getitem__, row.keys()), strict=True)
    return None


def _is_numbering(index: Any) -> bool:
    """Whether a pandas index only counts the rows. Any other holds data."""
    return not any(index.names) and index.dtype.kind == "i" and index.tolist() == list(range(len(index)))


def _numpy_values(array: Any) -> Any:
    dtype = array.dtype
    if dtype.names:
        if array.ndim:
            return list(array)
        return {name: array[name] for name in dtype.names}
    if dtype.kind in "mM" and dtype.str.endswith("ns]"):  # Python's times are coarser, so `tolist` would give counts
        array = array.astype(f"{dtype.kind}8[us]")
    elif dtype.kind == "f" and dtype.itemsize != 8:  # by its digits, or a float32 of 0.1 would be 0.10000000149
        array = array.astype(str).astype(float)
    return array.tolist()


def _without_nan(data: Any) -> Any:
    """In a table or an array, NaN stands for a missing value."""
    if isinstance(data, list):
        return [_without_nan(item) for item in data]
    if isinstance(data, dict):
        return {name: _without_nan(item) for name, item in data.items()}
    return None if data != data else data

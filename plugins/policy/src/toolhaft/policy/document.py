"""Reads YAML as plain data, and remembers where each part stands, so that an error can point at it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import yaml

from toolhaft import ConfigError

Location: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a part of a document."""

_MAX_BYTES = 5_000_000
_MAX_DEPTH = 50
_MAX_VALUES = 500_000
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_QUOTE = "put a value in double quotes if it starts with one of * @ ! ' { [ or holds ': '"
_HINTS = {
    "\t": "indent with spaces, not tabs",
    "\u00a0": "there is a no-break space in place of a space",
    "```": "remove the lines of ```",
}


class PolicyError(ConfigError):
    """A policy file, or a file of test calls, cannot be used. Each line of the message is one problem and its place."""


class Problem(NamedTuple):
    """Something wrong with one part of a document."""

    location: Location
    message: str
    is_warning: bool = False
    in_key: bool = False
    """The fault is in the last key of `location`, and not in its value."""


@dataclass
class Document:
    """Data, and where it came from."""

    name: str
    data: Any = None
    values: dict[Location, tuple[int, int]] = field(default_factory=dict)
    keys: dict[Location, tuple[int, int]] = field(default_factory=dict)

    def describe(self, problem: Problem) -> str:
        """The problem as `file:line:column: message`. Data that came from no file is pointed at by its keys."""
        location = problem.location
        for length in range(len(location), -1, -1):
            if place := (problem.in_key and self.keys.get(location[:length])) or self.values.get(location[:length]):
                return f"{self.name}:{place[0]}:{place[1]}: {problem.message}"
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
        return ": ".join(filter(None, (self.name, path, problem.message)))

    def error(self, problems: Iterable[Problem]) -> PolicyError:
        return PolicyError("\n".join(dict.fromkeys(map(self.describe, problems))))


def read_document(path: Path) -> Document:
    """Read YAML or JSON. Only JSON's own words and numbers are typed, so `no`, `010` and `1:30` stay text."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise PolicyError(f"{path} is larger than {_MAX_BYTES:,} bytes")
    document = Document(str(path))
    try:
        _Builder(document, yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).build()
    except yaml.MarkedYAMLError as error:
        line, column = _place(error.problem_mark)
        written = b"".join(content.splitlines()[max(line - 2, 0) : line])
        hint = next((hint for sign, hint in _HINTS.items() if sign.encode() in written), _QUOTE)
        raise PolicyError(f"{path}:{line}:{column}: this is not valid YAML ({error.problem}); {hint}") from None
    except yaml.reader.ReaderError as error:
        raise PolicyError(f"{path}: {error.reason} at position {error.position}; save the file as UTF-8 text") from None
    return document


def _place(mark: Any) -> tuple[int, int]:
    return mark.line + 1, mark.column + 1


class _Builder:
    """Builds from the parser's events, as a loader would keep the last of two equal keys, and drop a leading `!`."""

    def __init__(self, document: Document, events: Iterator[Any]) -> None:
        self._document, self._events = document, events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def build(self) -> None:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                if self._document.data is None:
                    self._document.data = self._value(event, ())
                elif getattr(event, "value", None) != "":  # a closing `---` starts an empty document
                    raise self._error(event, "the file holds a second document; remove the --- above it")

    def _value(self, event: Any, location: Location) -> Any:
        self._document.values[location] = _place(event.start_mark)
        before = self._size
        self._size += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"no anchor is named {event.anchor!r}; {_QUOTE}")
            value, size = self._anchors[event.anchor]
            self._size += size
        elif event.tag:
            raise self._error(event, "YAML reads a leading ! as a tag; put the value in double quotes")
        elif len(location) > _MAX_DEPTH:
            raise self._error(event, f"values may nest at most {_MAX_DEPTH} deep")
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _typed(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*location, index)) for index, item in enumerate(self._members())]
        else:
            value = self._mapping(location)
        if self._size > _MAX_VALUES:
            raise self._error(event, f"the file holds more than {_MAX_VALUES:,} values")
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - before)
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent) or key.tag:
                raise self._error(key, f"a key must be text; {_QUOTE}")
            here = (*location, key.value)
            if key.value in own:
                first = self._document.keys[here][0]
                raise self._error(key, f"the key {key.value!r} is repeated; it is also on line {first}")
            self._document.keys[here] = _place(key.start_mark)
            own[key.value] = self._value(next(self._events), here)
        merged = own.get("<<")
        bases = merged if isinstance(merged, list) else [merged]
        if not all(isinstance(base, Mapping) for base in bases):
            return own
        return {key: value for each in (*reversed(bases), own) for key, value in each.items() if key != "<<"}

    def _error(self, event: Any, message: str) -> PolicyError:
        line, column = _place(event.start_mark)
        return PolicyError(f"{self._document.name}:{line}:{column}: {message}")


def _typed(text: str) -> Any:
    if not _NUMBER.fullmatch(text):
        return _WORDS.get(text, text)
    if text.lstrip("-").isdigit():
        return int(text)
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else text  # no digit may be lost

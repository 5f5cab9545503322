"""YAML 1.2 values, built straight from libyaml's events: ten times quicker than PyYAML's own loader."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import yaml

from toolhaft.openapi.document.limits import ALIASED_TEXT, MAX_ALIASED_VALUES, MAX_DEPTH
from toolhaft.openapi.document.models import Skipped
from toolhaft.openapi.document.scalars import NUMBER, Numeral, sendable
from toolhaft.openapi.errors import SpecLoadError

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Both are valid, and found in published documents: an emoji as JSON escapes it, and a block that starts with a tab.
_ONLY_LIBYAML_REFUSES = ("found invalid Unicode character escape", "found a tab character where an indentation space")
# YAML allows tabs on a line that is blank or holds only a comment. Both of PyYAML's parsers refuse them.
_TABBED_LINE = re.compile(r"[ \t]*\t[ \t]*(#.*)?")
_NEVER_TEXT = re.compile(r"^(?:\t[ \t]*(?=#)|[ \t]+(?=\r?$))", re.MULTILINE)
_MAX_TABBED_COMMENTS = 100
_NO_KEY: Any = object()
_MERGE: Any = object()
_IN_LIST: Any = object()


def read_yaml(text: str, name: str) -> tuple[Any, list[Skipped]]:
    """The document's value, and each path or method that is written twice."""
    try:
        return _read(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        cause = " ".join(filter(None, (error.problem, error.context)))
        hint = " (this looks like a web page, not the document)" if text.lstrip()[:1] == "<" else ""
        line_text = "".join(text.splitlines()[mark.line : mark.line + 1]) if mark else ""
        where = f", in {line_text[:60]!r}" if line_text else ""  # as a repr, which shows tabs and odd spaces
        raise SpecLoadError(f"{name}{place}: {cause}{where}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise SpecLoadError(f"{name}, line {line}: {error.reason}") from None


def _read(text: str) -> tuple[Any, list[Skipped]]:
    for _ in range(_MAX_TABBED_COMMENTS):
        parser = yaml.CBaseLoader(text)
        try:
            return _build(parser.get_event)
        except yaml.scanner.ScannerError as error:
            if mended := _without_tabs(text, error):
                text = mended
            elif str(error.problem).startswith(_ONLY_LIBYAML_REFUSES):
                break
            else:
                raise
        finally:
            parser.dispose()
    return _build(partial(_slow_event, yaml.BaseLoader(text)))


def _without_tabs(text: str, error: yaml.MarkedYAMLError) -> str | None:
    """`text` mended, if tabs before a comment caused `error`. A like line may be a block's text, and is kept."""
    lines, number = text.split("\n"), error.problem_mark.line if error.problem_mark else 0
    if number >= len(lines) or not _TABBED_LINE.fullmatch(lines[number].rstrip("\r")):
        return None
    lines[number] = lines[number].lstrip(" \t")
    return _NEVER_TEXT.sub("", "\n".join(lines))


def _slow_event(parser: yaml.BaseLoader) -> Any:
    """The next event of PyYAML's Python parser, which leaves an escaped surrogate pair as two halves."""
    try:
        event = parser.get_event()  # type: ignore[no-untyped-call]
    except (ValueError, OverflowError):
        mark = parser.get_mark()
        raise yaml.MarkedYAMLError(problem="an escape names no Unicode character", problem_mark=mark) from None
    if type(event) is yaml.ScalarEvent and event.style == '"':
        event.value = sendable(event.value)
    return event


def _build(next_event: Any) -> tuple[Any, list[Skipped]]:
    top: list[Any] = []
    holder: Any = top
    key: Any = _IN_LIST
    stack: list[tuple[Any, Any, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    repeated: list[Skipped] = []
    merged: set[int] = set()
    count = aliased = 0
    value: Any
    scalar, mapping, sequence = yaml.ScalarEvent, yaml.MappingStartEvent, yaml.SequenceStartEvent
    while True:
        event = next_event()
        kind = type(event)
        if kind is scalar:
            value = event.value
            size = 1 + len(value) // ALIASED_TEXT
            count += size
            if key is _NO_KEY:
                if value == "<<" and not event.style:
                    value = _MERGE
                elif value in holder and _holds_operations(stack) and id(holder) not in merged:
                    repeated.append(Skipped.repeated(value, f"on line {event.start_mark.line + 1}"))
            elif not event.style and event.tag not in ("tag:yaml.org,2002:str", "!"):
                if value in _WORDS:
                    value = _WORDS[value]
                elif value[0] in "0123456789-+." and NUMBER.fullmatch(value):
                    number = Numeral(value).number
                    value = number if str(number) == value else Numeral(value)
            if event.anchor:
                anchors[event.anchor] = value, size
        elif kind is mapping or kind is sequence:
            if key is _NO_KEY:
                raise _refusal(event, "a key must be text; quote it if it starts with { or [")
            stack.append((holder, key, event.anchor, count + aliased))
            if len(stack) > MAX_DEPTH:
                raise _refusal(event, f"nested more than {MAX_DEPTH} levels deep")
            count += 1
            holder, key = ({}, _NO_KEY) if kind is mapping else ([], _IN_LIST)
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = holder
            holder, key, anchor, before = stack.pop()
            if anchor:
                anchors[anchor] = value, count + aliased - before
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise _refusal(event, f"*{event.anchor} comes before the end of &{event.anchor}, or has none")
            value, size = anchors[event.anchor]
            if (aliased := aliased + size) > MAX_ALIASED_VALUES:
                raise _refusal(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
            if key is _NO_KEY:
                value = str(value)
        elif kind is yaml.StreamEndEvent:
            documents = [each for each in top if each is not None]
            if len(documents) > 1:
                raise _refusal(event, "the file holds several YAML documents; keep only the API description")
            return (documents[0] if documents else None), repeated
        else:
            continue

        if key is _NO_KEY:
            key = value
        elif key is _IN_LIST:
            holder.append(value)
        else:
            if key is _MERGE:
                _merge(holder, value, event)
                merged.add(id(holder))
            else:
                holder[key] = value
            key = _NO_KEY


def _holds_operations(stack: list[tuple[Any, Any, str | None, int]]) -> bool:
    return len(stack) == 1 or (len(stack) <= 3 and stack[1][1] == "paths")


def _merge(holder: dict[str, Any], sources: Any, event: Any) -> None:
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise _refusal(event, "<< takes a mapping or a list of mappings")
        for name, value in source.items():
            holder.setdefault(name, value)


def _refusal(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)

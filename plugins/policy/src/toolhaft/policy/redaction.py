"""Takes named fields and personal data out of a result."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

from toolhaft import File, StoreError, ToolResult
from toolhaft.policy import detectors
from toolhaft.policy.columns import without_columns
from toolhaft.policy.detectors import Span
from toolhaft.policy.facts import Path
from toolhaft.policy.model import RedactSection
from toolhaft.policy.reading import ResultReader

REDACTED = "[redacted]"

_TEXTUAL = re.compile(r"text/|message/|.*\b(json|ndjson|xml|yaml|toml|csv|sql|javascript)\b")
_MAY_BE_PERSONAL = re.compile(r"[@\d]")
_JSON_START = re.compile(r'\{\s*"|\[\s*[\[{"]')
_PHONE_KEY = re.compile(r"(phone|mobile|fax|^tel|^cell|msisdn)(number|no)?s?$")
_BARE_PHONE = re.compile(r"\+?[ ().-]*(?:\d[ ().-]*){7,15}")
# What follows a field's name in text that is not JSON: its value in quotes, or else all up to the next name.
_LABELLED = r"""(?ix)
    (?<![^\W_])(?:{names})(?:\\*["'])?[*\ \t]*(?:=>|[:=])[*\s]*+(?P<value>
        (?P<quote>\\*["'])(?:(?!(?P=quote))(?:\\[\s\S]|[^\\]))*+(?P=quote)?
      | [\[{{(][\s\S]*
      | (?:(?![,;&]\s*\\*["']?\w{{1,60}}\\*["']?\s*[:=])[^\r\n])+
    )
  | <(?P<tag>(?:\w+:)?(?:{names}))(?:\s[^<>]*)?(?<!/)>(?P<content>[\s\S]*?)(?:</(?P=tag)>|\Z)
"""


class Redactor:
    """The `redact` section, ready for use."""

    def __init__(self, section: RedactSection, *, spares_schemas: bool = False) -> None:
        self._section, self._spares_schemas = section, spares_schemas
        self._fields = {tuple(map(_folded, field.split("."))) for field in section.fields}
        self._depths = {len(field) for field in self._fields}
        names = "|".join(r"[\ _-]?".join(map(re.escape, field[-1])) for field in self._fields)
        self._labelled = re.compile(_LABELLED.format(names=names)) if names and not spares_schemas else None
        self._heading = re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])", re.IGNORECASE)
        finders: dict[str, Callable[[str], Iterable[Span]]] = {
            "email": detectors.emails,
            "iban": detectors.ibans,
            "card": detectors.cards,
            "phone": partial(detectors.phones, regions=section.regions),
        }
        self._finders = {kind: find for kind, find in finders.items() if kind in section.detect}

    @cached_property
    def sparing_schemas(self) -> Redactor:
        """For a tool that describes other tools, where `date_of_birth: str` is a parameter and no one's birthday."""
        return Redactor(self._section, spares_schemas=True)

    def result(self, result: ToolResult, max_chars: int) -> ToolResult:
        """`result`, whose value is in JSON form, with its value, message and artifact redacted."""
        result = replace(result, value=self.data(result.value), artifact=self._artifact(result.artifact, max_chars))
        if error := result.error:
            # An exception holds the message as it was raised. The store's has no tool's data, and tells of an outage.
            kept = error.exception if isinstance(error.exception, StoreError) else None
            return replace(result, error=replace(error, exception=kept)).reworded(self.text(error.message))
        return result

    def _artifact(self, artifact: Any, max_chars: int) -> Any:
        """Stores and frameworks keep artifacts too. One with nothing to take out stays the object that it is."""
        if artifact is None:
            return None
        reader = ResultReader(max_chars, lambda item: item, self.binary)
        try:
            data = reader.read(artifact)
        except Exception:  # a cycle, say: what cannot be read cannot be checked
            return None
        redacted = self.data(data)
        return artifact if redacted is data and not reader.used_up else redacted

    def data(self, value: Any, path: Path = ()) -> Any:
        """JSON data, redacted. It is the same object if there was nothing to take out."""
        kind = type(value)
        if kind is dict:
            return self._object(value, path)
        if kind is list:
            items = [self.data(item, path) for item in value]
            return value if all(new is old for new, old in zip(items, value, strict=True)) else items
        if kind is str or (kind in (int, float) and abs(value) >= 10**6):
            text = value if kind is str else str(value).removesuffix(".0")
            if "phone" in self._finders and path and _PHONE_KEY.search(path[-1]) and _BARE_PHONE.fullmatch(text):
                return "[redacted phone]"
            return value if (redacted := self.text(text, path)) == text else redacted
        return self._file(value) if isinstance(value, File) else value

    def _object(self, value: dict[str, Any], path: Path) -> dict[str, Any]:
        result: dict[str, Any] = {}
        repeats: dict[str, int] = {}
        is_changed = False
        for key, item in value.items():
            here = (*path, *_steps(key))
            is_named = item is not None and any(here[-depth:] in self._fields for depth in self._depths)
            is_schema = self._spares_schemas and path[-1:] == ("properties",) and type(item) is dict
            redacted = REDACTED if is_named and not is_schema else self.data(item, here)
            name = first = self._detected(key)
            while name in result:  # two addresses must not become one key
                repeats[first] = repeats.get(first, 1) + 1
                name = f"{first} ({repeats[first]})"
            result[name] = redacted
            is_changed = is_changed or redacted is not item or name != key
        return result if is_changed else value

    def _file(self, file: File) -> File:
        name = file.name and self._detected(file.name)
        data = self.binary(file.data, is_text=bool(_TEXTUAL.match(file.media_type.lower())))
        return file if (name, data) == (file.name, file.data) else type(file)(data, file.media_type, name)

    def binary(self, data: bytes, *, is_text: bool = False) -> bytes:
        """Bytes, redacted if they are Unicode text. With `is_text`, so is the ASCII in any other encoding."""
        encoding = json.detect_encoding(data)
        try:
            text, errors = data.decode(encoding), "strict"
        except UnicodeDecodeError:
            if not is_text:
                return data
            text, encoding, errors = data.decode(errors="surrogateescape"), "utf-8", "surrogateescape"
        return data if (redacted := self.text(text)) == text else redacted.encode(encoding, errors)

    def text(self, text: str, path: Path = ()) -> str:
        """Text, redacted. JSON inside it is read as JSON, where escapes hide nothing, and stays valid."""
        pieces, done = [], 0
        for start, end, data in _json_in(text):
            if self._labelled and self._ends_in_value(self._labelled, text[done:start]):
                break
            redacted = self.data(data, path)
            written = text[start:end] if redacted is data else json.dumps(redacted, ensure_ascii=False)
            pieces += [self._prose(text[done:start]), written]
            done = end
        return "".join([*pieces, self._prose(text[done:])])

    @staticmethod
    def _ends_in_value(labelled: re.Pattern[str], text: str) -> bool:
        """Whether what follows `text` would belong to the value of a named field."""
        return any(found.end() > len(text) for found in labelled.finditer(f"{text}?"))

    def _prose(self, text: str) -> str:
        if self._labelled:
            text = self._labelled.sub(_without_value, without_columns(text, self._heading, REDACTED))
        return self._detected(text)

    def _detected(self, text: str) -> str:
        if _MAY_BE_PERSONAL.search(text):
            for kind, find in self._finders.items():
                text = _replaced(text, find(text), f"[redacted {kind}]")
        return text


def _replaced(text: str, spans: Iterable[Span], mark: str) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], mark]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _without_value(found: re.Match[str]) -> str:
    group, quote = "value" if found["tag"] is None else "content", found["quote"] or ""
    start, end = (position - found.start() for position in found.span(group))
    return f"{found[0][:start]}{quote}{REDACTED}{quote}{found[0][end:]}"


def _folded(name: str) -> str:
    """`date_of_birth`, `dateOfBirth` and `Date of birth` are one name."""
    return re.sub(r" \(\d+\)$|[\s_-]", "", name).casefold()


@lru_cache(maxsize=4096)
def _steps(key: str) -> Path:
    """A flattened key such as `customer.ssn` is a path too."""
    return tuple(map(_folded, key.split(".")))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError("a value would go unread")
    return data


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def _json_in(text: str) -> Iterator[tuple[int, int, Any]]:
    """The JSON objects and lists in `text`, up to the first that is broken, with where each starts and ends."""
    position = 0
    while found := _JSON_START.search(text, position):
        try:
            data, position = _DECODER.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            return
        yield found.start(), position, data

"""Writes a request body in its media type."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

import httpx

from toolhaft.openapi.document.media import kind_of
from toolhaft.openapi.document.models import MediaType, Schema
from toolhaft.openapi.document.shapes import flag
from toolhaft.openapi.document.uploads import Form, takes_file, upload_beside
from toolhaft.openapi.http import styles
from toolhaft.openapi.http.files import MEDIA_TYPE, is_plainly_file, read_file
from toolhaft.openapi.http.styles import Unsendable
from toolhaft.openapi.http.xml import to_xml

_CHARSET = re.compile(r'charset="?([\w.:-]+)', re.IGNORECASE)
_WRITER_SETS = re.compile(r";\s*(boundary|charset)=[^;]*", re.IGNORECASE)

Part = tuple[str, tuple[str | None, bytes, str | None]]


def encode_body(media: MediaType, value: Any, offered: list[MediaType]) -> tuple[bytes, str]:
    """The bytes to send, and their Content-Type."""
    if upload := upload_beside(media, offered):
        if upload.kind != "multipart":
            if is_plainly_file(value, media.schema):
                return _whole_file(value, offered)
        elif isinstance(value, dict) and _is_for_form(value, Form(upload), media.schema):
            media = upload
    if media.kind == "multipart":
        return _multipart(media, value)
    if takes_file(media) and (media.kind == "binary" or not isinstance(value, str)):
        return _whole_file(value, offered)
    written, content_type = _text(media, value), media.content_type
    if content_type.startswith("text/") and not (written.isascii() or _CHARSET.search(content_type)):
        content_type += "; charset=utf-8"
    return _encoded(written, content_type), content_type


def _text(media: MediaType, value: Any) -> str:
    if media.kind == "json":
        written = styles.to_json(value)
        return written if _charset(media.content_type) == "utf-8" else json.dumps(json.loads(written))
    if media.kind == "form":
        return form_text(media, value)
    if media.kind == "xml" and not isinstance(value, str):
        return to_xml(value, media.schema).decode()
    if isinstance(value, list) and media.content_type.endswith(("ndjson", "jsonl")):
        return "".join(styles.to_json(each) + "\n" for each in value)
    return styles.text(value)


@lru_cache(256)
def _charset(content_type: str) -> str:
    try:
        return codecs.lookup(stated[1]).name if (stated := _CHARSET.search(content_type)) else "utf-8"
    except LookupError:  # such as utf8mb4
        return "utf-8"


def _encoded(content: str | bytes, content_type: str) -> bytes:
    try:
        return content.encode(_charset(content_type)) if isinstance(content, str) else content
    except UnicodeEncodeError as error:
        if error.encoding == "utf-8":
            raise
        raise Unsendable(f"expected text that {content_type} can hold, not {error.object[error.start]!a}") from None


def _whole_file(value: Any, offered: list[MediaType]) -> tuple[bytes, str]:
    file = read_file(value)
    fit = (each for each in offered if each.kind == "binary" or (each.kind != "multipart" and each.schema.is_file()))
    content_type = file.media_type([each.declared.strip() for each in fit])
    return _encoded(file.content, content_type), content_type


def _is_for_form(fields: dict[str, Any], form: Form, usual: Schema) -> bool:
    """Whether a body is meant for the upload form: it holds a file, or fields that only the form has."""
    known = usual.all_properties()
    if not any(_uploads(name, value, form, known.get(name)) for name, value in fields.items()):
        return bool(known) and fields.keys() <= form.fields.keys() and not fields.keys() <= known.keys()
    if form.fields and (lost := [name for name in fields if name in known and name not in form.fields]):
        raise Unsendable(f"expected no {lost[0]!r} beside a file; the fields then are: {', '.join(form.fields)}")
    return True


def _uploads(name: str, value: Any, form: Form, rival: Schema | None) -> bool:
    """Whether a field holds a file, and not what `rival`, the usual body's field of that name, describes."""
    schema, values = form.file_schema(name), [each for each in _listed(value) if each is not None]
    if not (schema and values):
        return False
    if rival.has_files() if rival else name in form.files:
        return _means_files(values, schema)
    return any(is_plainly_file(each, rival and (rival.items or rival)) for each in values)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def form_text(media: MediaType, value: Any) -> str:
    if isinstance(value, str):
        return value
    esc: styles.Escape = styles.escape
    if _charset(media.content_type) != "utf-8":
        esc = partial(_escaped_in, media.content_type)
    named = []
    for name, each in _fields(value).items():
        named += _field(name, each, media.encoding.get(name) or {}, esc)
    return styles.joined(named)


def _escaped_in(content_type: str, text: str) -> str:
    return quote(_encoded(text, content_type), safe="")


def _fields(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Unsendable("expected an object of form fields")
    return value


def _has_style(encoding: dict[str, Any]) -> bool:
    return "style" in encoding or "explode" in encoding


def _field(name: str, value: Any, encoding: dict[str, Any], esc: styles.Escape) -> list[tuple[str, str]]:
    if _has_style(encoding):
        style = encoding.get("style", "form")
        return styles.pairs(name, value, style, flag(encoding.get("explode", style == "form")), esc)
    if "json" in str(encoding.get("contentType")):
        return [(name, esc(styles.to_json(value)))]
    return [(name, esc(styles.text(each))) for each in _listed(value)]


def _multipart(media: MediaType, value: Any) -> tuple[bytes, str]:
    boundary = os.urandom(16).hex()
    content_type = f"{_WRITER_SETS.sub('', media.content_type)}; boundary={boundary}"
    if parts := list(_parts(media, _fields(value))):
        content = httpx.Request(
            "POST", "/", files=parts, headers={"content-type": f"multipart/form-data; boundary={boundary}"}
        ).read()
        return content, content_type
    return f"--{boundary}--\r\n".encode(), content_type


def _parts(media: MediaType, fields: dict[str, Any]) -> Iterator[Part]:
    form = Form(media)
    if not form.fields and is_plainly_file(fields):
        raise Unsendable('expected the file under the name of its form field, as in {"file": {"base64": ...}}')
    for name, value in fields.items():
        encoding = media.encoding.get(name) or {}
        listed = map(str.strip, str(encoding.get("contentType")).split(","))
        allowed = [each for each in listed if MEDIA_TYPE.fullmatch(each.replace("*", "x"))]
        schema, values = form.file_schema(name), _listed(value)
        if _means_files(values, schema) if schema else form.is_open(name) and any(map(is_plainly_file, values)):
            for file in (read_file(each) for each in values if each is not None):
                file_type = file.stated_type or file.media_type(allowed or ["*/*"])
                yield name, (file.name or name, _encoded(file.content, file_type), file_type)
        else:
            structured = not _has_style(encoding) and any(isinstance(each, dict | list) for each in values)
            part_type = next((each for each in allowed if "*" not in each), "application/json" if structured else None)
            if part_type and kind_of(part_type) == "xml" and isinstance(value, dict):
                value = to_xml(value, form.fields.get(name) or Schema({}, media.schema.resolver)).decode()
            for key, written in _field(name, value, encoding, str):
                yield key, (None, _encoded(written, part_type or ""), part_type)


def _means_files(values: list[Any], schema: Schema) -> bool:
    """Where a field may be something else too, such as a URL, a bare string is that, and a file is an object."""
    return not schema.other_than_files() or all(
        isinstance(each, bytes)
        or (isinstance(each, dict) and not {"text", "base64"}.isdisjoint(each))
        or (isinstance(each, str) and not schema.takes_plain_text())
        for each in values
    )

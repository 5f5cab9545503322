"""Writes a request body in its media type. A file is always content: nothing here opens a path."""

from __future__ import annotations

import base64
import mimetypes
import os
import re
from collections.abc import Iterator
from typing import Any

import httpx

from toolhaft.openapi.document.models import MediaType, Schema
from toolhaft.openapi.document.shapes import flag
from toolhaft.openapi.http import styles
from toolhaft.openapi.http.styles import Unsendable
from toolhaft.openapi.http.xml import to_xml

FILE_SCHEMA: dict[str, Any] = {
    "anyOf": [
        {"type": "string", "description": "The file's content as text. It is never read as a path."},
        {
            "type": "object",
            "properties": {
                "text": {"type": "string"},
                "base64": {"type": "string", "description": "Binary content, in place of text."},
                "filename": {"type": "string"},
                "media_type": {"type": "string"},
            },
            "additionalProperties": False,
        },
    ]
}
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.-]+)*", re.ASCII)
_OCTETS = "application/octet-stream"

Part = tuple[str, tuple[str | None, bytes, str | None]]


def encode_body(media: MediaType, value: Any, offered: list[MediaType]) -> tuple[bytes, str]:
    """The bytes to send, and their Content-Type."""
    if media.kind == "json":
        return styles.to_json(value).encode(), media.content_type
    if media.kind == "form":
        return form_text(media, value).encode(), media.content_type
    if media.kind == "multipart":
        return _multipart(media, value)
    if takes_file(media):
        _, content, stated = _file(value)
        return content, stated if stated and _is_offered(stated, offered) else media.content_type
    if media.kind == "xml" and not isinstance(value, str):
        return to_xml(value, media.schema), media.content_type
    if isinstance(value, list) and media.content_type.endswith(("ndjson", "jsonl")):
        return "".join(styles.to_json(each) + "\n" for each in value).encode(), media.content_type
    written = styles.text(value)
    unstated = media.content_type.startswith("text/") and "charset" not in media.content_type and not written.isascii()
    return written.encode(), media.content_type + ("; charset=utf-8" if unstated else "")


def takes_file(media: MediaType) -> bool:
    """Whether the whole body is one file."""
    schema = media.schema
    return media.kind == "binary" and (
        schema.is_file() or not (schema.type in ("object", "array") or schema.all_properties())
    )


def _is_offered(stated: str, offered: list[MediaType]) -> bool:
    return any(
        each.content_type == stated or each.declared.rstrip("*") in ("*/", stated.partition("/")[0] + "/")
        for each in offered
    )


def form_text(media: MediaType, value: Any) -> str:
    if isinstance(value, str):
        return value
    named = []
    for name, each in _fields(value).items():
        named += _field(name, each, media.encoding.get(name) or {}, styles.escape)
    return styles.joined(named)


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
    return [(name, esc(styles.text(each))) for each in (value if isinstance(value, list) else [value])]


def _multipart(media: MediaType, value: Any) -> tuple[bytes, str]:
    boundary = os.urandom(16).hex()
    content_type = f"{media.content_type.partition(';')[0]}; boundary={boundary}"
    if parts := list(_parts(media, _fields(value))):
        content = httpx.Request(
            "POST", "/", files=parts, headers={"content-type": f"multipart/form-data; boundary={boundary}"}
        ).read()
        return content, content_type
    return f"--{boundary}--\r\n".encode(), content_type


def _parts(media: MediaType, fields: dict[str, Any]) -> Iterator[Part]:
    known = media.schema.all_properties()
    for name, value in fields.items():
        encoding = media.encoding.get(name) or {}
        declared = str(encoding.get("contentType", "")).partition(",")[0].strip()
        declared = declared if _MEDIA_TYPE.fullmatch(declared) else ""
        schema = known.get(name)
        values = value if isinstance(value, list) else [value]
        if schema and media.is_file_part(name, schema) and _means_files(values, schema):
            for filename, content, stated in (_file(each) for each in values if each is not None):
                guessed = mimetypes.guess_type(filename)[0] if filename else None
                yield name, (filename or name, content, stated or guessed or declared or _OCTETS)
        else:
            structured = not _has_style(encoding) and any(isinstance(each, dict | list) for each in values)
            part_type = declared or ("application/json" if structured else None)
            for key, written in _field(name, value, encoding, str):
                yield key, (None, written.encode(), part_type)


def _means_files(values: list[Any], schema: Schema) -> bool:
    """Where a field may be something else too, such as a URL, a bare string is that, and a file is an object."""
    return not schema.other_than_files() or all(
        isinstance(each, bytes)
        or (isinstance(each, dict) and not {"text", "base64"}.isdisjoint(each))
        or (isinstance(each, str) and not schema.takes_plain_text())
        for each in values
    )


def _file(value: Any) -> tuple[str | None, bytes, str | None]:
    """The name, the content and the media type of a file argument."""
    if isinstance(value, str | bytes):
        return None, value.encode() if isinstance(value, str) else value, None
    given = [key for key in ("text", "base64") if isinstance(value, dict) and value.get(key) is not None]
    if len(given) != 1:
        raise Unsendable("expected a file as its text, or as an object with one of `text` and `base64`")
    if (stated := value.get("media_type")) and not _MEDIA_TYPE.fullmatch(stated):
        raise Unsendable("expected a media_type such as image/png")
    try:
        content = (
            value["text"].encode()
            if "text" in given
            else base64.b64decode("".join(value["base64"].split()), validate=True)
        )
    except ValueError:
        raise Unsendable("expected valid base64") from None
    return re.split(r"[/\\]", value.get("filename") or "")[-1].rstrip("."), content, stated

"""The media types of requests and replies: how each is written, and which one to send."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from toolhaft.openapi.document.deferred import built
from toolhaft.openapi.document.models import BodyKind, MediaType, Response, Schema
from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.document.shapes import BROKEN, mapping, prose
from toolhaft.openapi.document.uploads import takes_file

_ORDER: list[BodyKind] = ["json", "form", "multipart", "text", "xml", "binary"]
_TEXT_ENDINGS = ("yaml", "ndjson", "jsonl", "json-seq", "graphql", "javascript", "sql", "csv", "jwt", "sdp")


def essence_of(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


@lru_cache(256)
def kind_of(content_type: str) -> BodyKind:
    essence = essence_of(content_type)
    if essence.endswith(("/json", "+json")) or "/x-amz-json" in essence:
        return "json"
    if essence == "application/x-www-form-urlencoded":
        return "form"
    if essence.startswith("multipart/"):
        return "multipart"
    if essence.endswith(("/xml", "+xml")):
        return "xml"
    return "text" if essence.startswith("text/") or essence.endswith(_TEXT_ENDINGS) else "binary"


def read_content(content: Any, resolver: ReferenceResolver) -> dict[str, MediaType]:
    found = {}
    for declared, raw in mapping(content, "content").items():
        raw = resolver.mapping(raw, "a media type")
        schema = Schema(raw.get("schema", {}), resolver)
        sent = _concrete(declared, schema) if "*" in declared else declared.strip()
        encoding = _encoding(raw["encoding"]) if "encoding" in raw else {}
        found[declared] = MediaType(declared, sent, schema, kind_of(sent), encoding)
    return found


def _encoding(raw: Any) -> dict[str, dict[str, Any]]:
    """Some write a field's media type in place of its encoding. Any other stray value says nothing."""
    return {
        name: each if isinstance(each, dict) else {"contentType": each}
        for name, each in mapping(raw, "encoding").items()
        if isinstance(each, dict) or (isinstance(each, str) and "/" in each)
    }


def read_responses(declared: Any, resolver: ReferenceResolver) -> dict[str, Response]:
    """Those that can be read. No call depends on how its reply is described."""
    responses = {}
    with suppress(*BROKEN):
        for code, raw in built(declared).items():
            with suppress(*BROKEN):
                raw = resolver.resolve(raw)
                content = read_content(raw.get("content"), resolver)
                links = [str(resolver.resolve(each).get("operationId")) for each in (raw.get("links") or {}).values()]
                responses[code] = Response(code, prose(raw.get("description")), content, links)
    return responses


def _concrete(wildcard: str, schema: Schema) -> str:
    if wildcard.startswith("text/"):
        return "text/plain"
    structured = wildcard.startswith(("*", "application/")) and schema.raw and not schema.is_file()
    return "application/json" if structured or "json" in wildcard else "application/octet-stream"


def preferred(offered: Iterable[MediaType]) -> MediaType:
    choices = list(offered)
    return choices[0] if len(choices) == 1 else min(choices, key=_rank)


def _rank(media: MediaType) -> tuple[bool, bool, bool, int, bool]:
    schema, kind = media.schema, media.kind
    if kind in ("json", "form"):
        # Neither can be a file, and JSON Patch is a list even where it shares an object's schema.
        contradicts_schema = schema.is_file() or ("json-patch" in media.content_type and schema.type != "array")
    elif kind == "binary":
        contradicts_schema = not takes_file(media)
    else:
        contradicts_schema = kind == "text" and schema.type not in ("string", None)
    nameless = kind == "multipart" and schema.is_file()  # the name of its field would be a guess
    return contradicts_schema, not schema.raw, nameless, _ORDER.index(kind), media.content_type != "application/json"

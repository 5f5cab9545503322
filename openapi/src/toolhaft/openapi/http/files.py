"""A file argument: its forms, its content and its media type. Nothing here opens a path."""

from __future__ import annotations

import base64
import mimetypes
import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from toolhaft.openapi.document.media import essence_of
from toolhaft.openapi.document.models import Schema
from toolhaft.openapi.http.styles import Unsendable

FILE_OBJECT: dict[str, Any] = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "base64": {"type": "string", "description": "Binary content, in place of text."},
        "filename": {"type": "string"},
        "media_type": {"type": "string"},
    },
    "additionalProperties": False,
}
FILE_SCHEMA: dict[str, Any] = {
    "anyOf": [{"type": "string", "description": "The file's content as text. It is never read as a path."}, FILE_OBJECT]
}
MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.-]+)*", re.ASCII)
_OCTETS = "application/octet-stream"
_ALIASES = {"image/jpg": "image/jpeg", "audio/mp3": "audio/mpeg", "application/zip-compressed": "application/zip"}


class File(NamedTuple):
    content: str | bytes
    name: str = ""
    stated_type: str | None = None

    def media_type(self, allowed: list[str]) -> str:
        """Its own type, stated or told by its name, if that is allowed; else the one that it can be sent under."""
        guessed, compression = mimetypes.guess_type(self.name)
        if compression:
            guessed = "application/gzip" if compression == "gzip" else None
        for own in filter(None, (self.stated_type, guessed)):
            for each in allowed:
                if fnmatchcase(_usual_name(own), _usual_name(each)):
                    return own if "*" in each or ";" in own else each
        if neutral := [each for each in allowed if fnmatchcase(_OCTETS, essence_of(each))]:
            return _OCTETS if "*" in neutral[0] else neutral[0]
        if self.stated_type or len(set(map(essence_of, allowed))) > 1:
            raise Unsendable(f"expected a file with one of these as its media_type: {', '.join(allowed)}")
        return _OCTETS if "*" in allowed[0] else allowed[0]


def _usual_name(media_type: str) -> str:
    name = essence_of(media_type).replace("/x-", "/")
    return _ALIASES.get(name, name)


def read_file(value: Any) -> File:
    if isinstance(value, str | bytes):
        return File(value)
    given = [key for key in ("text", "base64") if isinstance(value, dict) and value.get(key) is not None]
    if len(given) != 1 or not all(isinstance(value.get(key), str | None) for key in FILE_OBJECT["properties"]):
        raise Unsendable("expected a file as its text, or as an object with one of `text` and `base64`")
    if (stated := value.get("media_type")) and not MEDIA_TYPE.fullmatch(stated):
        raise Unsendable("expected a media_type such as image/png")
    try:
        content = (
            value["text"] if "text" in given else base64.b64decode("".join(value["base64"].split()), validate=True)
        )
    except ValueError:
        raise Unsendable("expected valid base64") from None
    return File(content, re.split(r"[/\\]", value.get("filename") or "")[-1].rstrip("."), stated)


def is_plainly_file(value: Any, rival: Schema | None = None) -> bool:
    """Whether a value is a file in a place that also takes what `rival` describes, or anything at all."""
    if not isinstance(value, dict):
        return isinstance(value, bytes)
    keys = value.keys()
    if not keys <= FILE_OBJECT["properties"].keys() or keys.isdisjoint(("text", "base64")):
        return False
    if rival and ((fields := rival.all_properties()) or rival.type in ("string", "array")):
        return not keys <= fields.keys()
    return keys != {"text"}  # alone, that is as likely to be a message

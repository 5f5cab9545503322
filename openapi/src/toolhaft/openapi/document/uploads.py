"""Where a request body takes files."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from toolhaft.openapi.document.models import MediaType, Schema

_NO_FILE = re.compile("json|xml|text/|form")


class Form:
    """The fields of a multipart body."""

    def __init__(self, media: MediaType) -> None:
        self._encoding = media.encoding
        schema = media.schema
        self.fields = _fields(schema)
        self.files = {name: each for name, each in self.fields.items() if self._holds_files(name, each)}
        # A form that is itself described as a file leaves the field's name to the caller.
        rest = Schema(schema.keywords.get("additionalProperties"), schema.resolver)
        self.unnamed_files = next((each for each in (schema, rest) if each.has_files()), None)

    def file_schema(self, name: str) -> Schema | None:
        return self.files.get(name) if name in self.fields else self.unnamed_files

    def is_open(self, name: str) -> bool:
        """Whether a field, or one of its alternatives, has no type, so that it may be a file or anything else."""
        field = self.fields.get(name)
        untyped = not field or any(map(_is_untyped, (field, *(() if field.type else field.other_than_files()))))
        return untyped and "json" not in str(self._encoding.get(name, {}).get("contentType"))

    def hides_files(self) -> bool:
        """Whether it may take a file though it names no field for one."""
        return not self.files and (not self.fields or any(map(self.is_open, self.fields)))

    def _holds_files(self, name: str, field: Schema) -> bool:
        """OpenAPI 3.1 may say so by no type, and a media type in `encoding`."""
        stated = self._encoding.get(name, {}).get("contentType")
        return field.has_files() or bool(stated and not _NO_FILE.search(str(stated)) and _is_untyped(field))


def _fields(schema: Schema) -> dict[str, Schema]:
    """Each field, with all that the members of a composed schema say of it."""
    variants = schema.variants()
    said: dict[str, list[object]] = {}
    for variant in variants:
        for name, field in variant.properties.items():
            said.setdefault(name, []).append(field.raw)
    joint = "anyOf" if any(each.one_of or each.any_of for each in variants) else "allOf"
    return {name: Schema({joint: raws} if raws[1:] else raws[0], schema.resolver) for name, raws in said.items()}


def _is_untyped(field: Schema) -> bool:
    """Whether a field, or each item of a list, has no type."""
    held = (field.items or Schema({}, field.resolver)) if field.type == "array" else field
    return not any(each.type or each.properties or each.enum for each in held.variants())


def takes_file(media: MediaType) -> bool:
    """Whether the whole body is one file."""
    schema = media.schema
    if media.kind in ("json", "form", "multipart"):
        return False
    return schema.is_file() or (
        media.kind == "binary" and not (schema.type in ("object", "array") or schema.all_properties())
    )


def upload_beside(media: MediaType, offered: Iterable[MediaType]) -> MediaType | None:
    """The media type for the calls that hold a file, where `media` serves the others and cannot carry one."""
    others = [each for each in offered if each.kind not in ("json", "form")]
    if not others or takes_file(media) or _is_form_with_files(media):
        return None
    for each in others:
        if _is_form_with_files(form := each if each.schema.raw else replace(each, schema=media.schema)):
            return form
    # Google's documents give an upload the schema of its metadata. Beside JSON, such a type is only another encoding.
    loose = media.kind in ("binary", "xml")
    whole = (each for each in others if each.kind != "multipart")
    return next((each for each in whole if each.schema.is_file() or (loose and each.kind == "binary")), None)


def _is_form_with_files(media: MediaType) -> bool:
    return media.kind == "multipart" and bool((form := Form(media)).files or form.unnamed_files)

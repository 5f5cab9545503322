"""Writes a JSON value as XML, following the schema's `xml` hints."""

from __future__ import annotations

import re
from typing import Any
from xml.etree.ElementTree import Element, tostring

from toolhaft.openapi.document.models import Schema
from toolhaft.openapi.document.shapes import flag
from toolhaft.openapi.http.styles import Unsendable, text

_NAME = re.compile(r"[^\W\d][\w.-]*(:[^\W\d][\w.-]*)?")
_ILLEGAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_xml(value: Any, schema: Schema) -> bytes:
    holder = Element("holder")
    _add(holder, _own_name(schema) or "root", value, schema, is_root=True)
    # A parser reads a bare carriage return as a line feed.
    return tostring(holder[0], encoding="unicode").replace("\r", "&#13;").encode()


def _own_name(schema: Schema | None) -> str | None:
    ref = schema.raw.get("$ref") if schema and isinstance(schema.raw, dict) else None
    name = ref.rpartition("/")[2] if isinstance(ref, str) else ""
    return name if _NAME.fullmatch(name) else None


def _add(parent: Element, name: str, value: Any, schema: Schema | None, is_root: bool = False) -> None:
    hints = schema.keywords.get("xml") if schema else None
    hints = hints if isinstance(hints, dict) else {}
    node = hints.get("nodeType")
    wrapped = is_root or flag(hints.get("wrapped")) or node == "element"
    if isinstance(value, list) and not wrapped:
        for each in value:
            _add(parent, name, each, schema and schema.items)
        return
    name, prefix = str(hints.get("name") or name), hints.get("prefix")
    tag = f"{prefix}:{name}" if prefix else name
    if not _NAME.fullmatch(tag):
        raise Unsendable(f"expected keys that are XML names, not {tag[:40]!r}")
    namespace = {f"xmlns:{prefix}" if prefix else "xmlns": str(hints["namespace"])} if "namespace" in hints else {}
    if not is_root and (flag(hints.get("attribute")) or node == "attribute"):
        if value is not None:
            parent.attrib |= {**(namespace if prefix else {}), tag: _text(value)}
        return
    if not is_root and node in ("text", "cdata"):
        parent.text = _text(value)
        return
    element = Element(tag, namespace)
    parent.append(element)
    if isinstance(value, dict):
        known = schema.all_properties() if schema else {}
        # In the schema's order, which an XML Schema sequence insists on.
        for key in {**{key: None for key in known if key in value}, **value}:
            _add(element, key, value[key], known.get(key))
    elif isinstance(value, list):
        items = schema.items if schema else None
        for each in value:
            _add(element, (is_root and _own_name(items)) or name, each, items)
    elif value is None:
        element.attrib |= {"xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance", "xsi:nil": "true"}
    else:
        element.text = _text(value)


def _text(value: Any) -> str:
    if _ILLEGAL.search(written := text(value)):
        raise Unsendable("expected text without control characters")
    return written

"""Turns a reply into a value, and that into what a model reads."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx
from pydantic_core import from_json

from toolhaft.openapi.document.media import essence_of, kind_of
from toolhaft.openapi.document.models import READ_METHODS
from toolhaft.openapi.errors import HTTPExecutionError
from toolhaft.openapi.http.decoding import CUT
from toolhaft.openapi.http.redaction import SENSITIVE_NAME
from toolhaft.tools import File, Image, ToolOutput

_ERROR_CHARS = 4_000
_PARTIAL_CHARS = 50_000
_VIEWABLE = {**dict.fromkeys(("image/png", "image/jpeg", "image/gif", "image/webp"), Image), "application/pdf": File}


@dataclass(slots=True)
class ResponseData:
    """`body` is a JSON value, text or bytes, and None if there is none. It is never checked against the document."""

    status_code: int
    headers: httpx.Headers
    body: Any
    raw: httpx.Response
    truncated: str | None = None
    """Why the body is only the start of the reply."""


def read_response(response: httpx.Response) -> ResponseData:
    cut = response.extensions.get(CUT)
    return ResponseData(response.status_code, response.headers, _body(response, bool(cut)), response, cut)


def _body(response: httpx.Response, partial: bool) -> Any:
    if not (content := response.content):
        return None
    media_type = response.headers.get("content-type")
    kind = kind_of(media_type) if media_type else None
    is_json = kind in ("json", None) and not partial
    if is_json:
        with suppress(ValueError):  # whatever charset is stated, as servers add a wrong one by default
            return from_json(content)
    if kind in ("binary", "multipart") or (kind is None and b"\0" in content):
        return content
    try:
        text = _text(response, "replace" if partial else "strict")
    except UnicodeError:
        return content
    if is_json:
        with suppress(ValueError):
            return from_json(text.removeprefix("\ufeff"))
    return text


def _text(response: httpx.Response, errors: str = "replace") -> str:
    return response.content.decode(response.encoding or "utf-8", errors)


def tool_value(reply: ResponseData) -> Any:
    """What a tool returns for `reply`. An error status is raised, with the body."""
    status, body = reply.status_code, reply.body
    if status >= 400:
        text = _text(reply.raw).strip()
        excerpt = text if len(text) <= _ERROR_CHARS else f"{text[:_ERROR_CHARS]} [truncated]"
        wait = f" (Retry-After: {reply.headers['retry-after']})" if "retry-after" in reply.headers else ""
        heading = f"HTTP {status} {reply.raw.reason_phrase}".strip() + wait
        raise HTTPExecutionError(f"{heading}: {excerpt}" if excerpt else heading, status)
    if status >= 300 and "location" in reply.headers:
        return _redirect(status, reply.headers["location"], reply.raw.request.method in READ_METHODS)
    if isinstance(body, bytes):
        return _download(reply)
    if reply.truncated:
        return f"{(body or '')[:_PARTIAL_CHARS]}\n[truncated: {reply.truncated}; ask for less]"
    if reply.raw.content:
        return body
    if reply.raw.request.method in ("HEAD", "OPTIONS"):
        headers = {name: value for name, value in reply.headers.items() if not SENSITIVE_NAME.search(name)}
        return {"status": status, "headers": headers}
    location = reply.headers.get("location") or reply.headers.get("operation-location")
    return {"status": status, "location": location} if location else {"status": status}


def _redirect(status: int, location: str, is_read: bool) -> dict[str, Any]:
    if is_read:
        note = "The redirect was not followed: it leaves the API's origin."
    elif status == 303:
        note = "The server took the request. Its answer is at this location, and was not read."
    elif status not in (301, 307, 308):
        note = "The redirect was not followed. The request may have taken effect."
    else:
        cause = f"the request was not carried out, and its redirect to {location} was not followed"
        raise HTTPExecutionError(f"HTTP {status}: {cause}", status)
    return {"status": status, "location": location, "note": note}


def _download(reply: ResponseData) -> ToolOutput:
    media_type = essence_of(reply.headers.get("content-type", "application/octet-stream"))
    about = {"status": reply.status_code, "media_type": media_type, "bytes": len(reply.body)}
    if reply.truncated:  # half a file must not pass for the file
        return ToolOutput({**about, "truncated": f"{reply.truncated}, so the file was not kept"})
    if viewable := _VIEWABLE.get(media_type):
        return ToolOutput(viewable(reply.body, media_type), reply.body)
    meant_as_text = "content-type" not in reply.headers or kind_of(media_type) in ("json", "xml", "text")
    if meant_as_text and b"\0" not in reply.body:  # but not in the stated charset
        about["text"] = text = _text(reply.raw)
        with suppress(ValueError):
            return ToolOutput(from_json(text), reply.body)
    elif len(reply.body) <= _PARTIAL_CHARS:
        with suppress(UnicodeDecodeError):  # text files are often served as octet-stream
            if "".join((text := reply.body.decode()).split()).isprintable():
                about["text"] = text
    return ToolOutput(about, reply.body)

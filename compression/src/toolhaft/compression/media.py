"""What an attachment costs: an image by its pixels, a PDF by its pages, and a text file by its text."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Hashable
from math import ceil
from pathlib import Path
from typing import Any

from cachetools import LRUCache, cached

from toolhaft.compression.tokens import estimate_tokens
from toolhaft.compression.view import Provider, Size
from toolhaft.execution import ForkSafeLock
from toolhaft.tools import Image

LARGEST_CLAUDE_IMAGE = 4784
"""In tokens. Claude scales a larger image down to this."""
_CLAUDE_PATCH, _OPENAI_PATCH = 28, 32
"""The side, in pixels, of the square that makes one token."""
_OPENAI_FACTOR = 1.2
_GEMINI_IMAGE = 1120
_PAGE = 3000
"""Claude and OpenAI read both the text of a page and a picture of it. Gemini charges for the picture alone."""


def cost(size: Size, provider: Provider | None) -> int:
    """The tokens that the provider charges. If it is not known, the most that any of them charges."""
    if size.text_tokens:
        return size.text_tokens
    if size.pages:
        return size.pages * (_GEMINI_IMAGE if provider == "gemini" else _PAGE)
    costs = {
        "anthropic": min(_patches(size, _CLAUDE_PATCH), LARGEST_CLAUDE_IMAGE),
        "openai": ceil(_patches(size, _OPENAI_PATCH) * _OPENAI_FACTOR),
        "gemini": _GEMINI_IMAGE,
    }
    return costs[provider] if provider else max(costs.values())


def _patches(size: Size, side: int) -> int:
    return ceil(size.width / side) * ceil(size.height / side)


def sizes_of(*sources: object) -> tuple[Size, ...]:
    """The sizes of attachments given as bytes, base64, data URLs, `Path`s or Pillow images.

    Any other source, such as None or a web address, is left out, as is one whose size cannot be read.
    """
    return tuple(size for source in sources if (size := _size_of(source)))


def _size_of(source: Any) -> Size | None:
    if isinstance(source, str | bytes | Path):
        try:
            return _measured(source)
        except (OSError, ValueError):  # no such file, or not base64
            return None
    match getattr(source, "size", None):
        case (int(width), int(height)):
            return Size(width, height)
    return None


def _identity(source: str | bytes | Path) -> Hashable:
    """Stands for the content, so that the cache keeps no attachment alive."""
    if isinstance(source, Path):
        status = os.stat(source)
        return source, status.st_mtime_ns, status.st_size
    return type(source), len(source), hash(source)


@cached(LRUCache(10_000), key=_identity, lock=ForkSafeLock())
def _measured(source: str | bytes | Path) -> Size | None:
    """Cached, since every message is read again at every model call."""
    if isinstance(source, str):
        encoded = source.partition(";base64,")[2] if source.startswith("data:") else source
        data = base64.b64decode("".join(encoded.split()), altchars="-_", validate=True)
    else:
        data = source.read_bytes() if isinstance(source, Path) else source
    if b"%PDF-" in data[:1024]:
        return _pdf(data)
    if pixels := Image(data).pixel_size:
        return Size(*pixels)
    is_text = data and b"\0" not in data[:1024]
    return Size(text_tokens=estimate_tokens(data.decode(errors="replace"))) if is_text else None


def _pdf(data: bytes) -> Size | None:
    from pypdf import PdfReader

    try:
        pages = len(PdfReader(io.BytesIO(data)).pages)
    except Exception:  # a damaged or locked file fails in many ways
        return None
    return Size(pages=pages) if pages else None

"""Images and files in a tool's result."""

from __future__ import annotations

import base64
import io
import os
import re
from typing import Self

from toolhaft.schema.providers.rules import MAX_IMAGE_BYTES, MAX_IMAGE_SIDE, MEDIA_TYPES

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    "image/bmp": rb"(?s)BM....\0\0\0\0",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/avif": rb"(?s)....ftypavi",
    "image/heic": rb"(?s)....ftyp(hei|mif1)",
    "image/x-icon": rb"\0\0\x01\0",
    "image/svg+xml": rb"(?s)\s*(<[?!].{0,500})?<svg",
    "application/pdf": rb"(?s).{0,1024}%PDF",
    "text/plain": rb"\s*[<{]|[\s!-~]{8}",  # sent in the file's place: a server's error, or base64 left undecoded
}


class File:
    """A file for the model. Return it alone, or anywhere inside a list or a dict."""

    __slots__ = ("data", "media_type", "name")

    def __init__(self, data: bytes, media_type: str = "application/octet-stream", name: str | None = None) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"{type(self).__name__} takes bytes; for a path, use from_path")
        self.data = bytes(data)
        # Providers refuse a type that is not the bytes'.
        if isinstance(self, Image) or media_type.startswith("image/") or media_type in MEDIA_TYPES:
            media_type = next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, self.data)), media_type)
        self.media_type = media_type
        self.name = name

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], media_type: str | None = None) -> Self:
        """Read a file, taking its media type from its name."""
        import mimetypes

        media_type = media_type or mimetypes.guess_type(path)[0] or "application/octet-stream"
        with open(path, "rb") as file:
            return cls(file.read(), media_type, os.path.basename(path))

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"

    @property
    def widely_accepted(self) -> bool:
        """Whether OpenAI and Anthropic both take this type. Another may fail the request: send just its placeholder."""
        return self.media_type in MEDIA_TYPES

    @property
    def pixel_size(self) -> tuple[int, int] | None:
        """The width and height of a PNG, JPEG, GIF or WebP image, or None if its bytes do not give them."""
        import imagesize  # type: ignore[import-untyped]

        if not (self.widely_accepted and self.media_type.startswith("image/")):
            return None
        try:
            width, height = imagesize.get(io.BytesIO(self.data))
        except Exception:  # a damaged header fails in many ways
            return None
        return (width, height) if width > 0 and height > 0 else None

    @property
    def defect(self) -> str | None:
        """Why a provider would refuse every request whose history holds this file, or None."""
        if not self.widely_accepted:
            return None
        if not self.data:
            return "it is empty"
        if self.media_type.startswith("image/") and len(self.data) > MAX_IMAGE_BYTES:
            return f"an image may have {MAX_IMAGE_BYTES} bytes"
        if max(self.pixel_size or (0,)) > MAX_IMAGE_SIDE:
            return f"an image may have {MAX_IMAGE_SIDE} pixels on a side"
        return None

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, key) == getattr(other, key) for key in File.__slots__)

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        name = f" {self.name}" if self.name else ""
        return f"{'image' if isinstance(self, Image) else 'file'}{name}: {self.media_type}, {len(self.data)} bytes"


class Image(File):
    """An image for the model. If its bytes show another type than `media_type`, theirs is used."""

    __slots__ = ()

    def __init__(self, data: bytes, media_type: str = "image/png", name: str | None = None) -> None:
        super().__init__(data, media_type, name)


def media_label(tool: str | None, call_id: str | None) -> str:
    """The text to put before a result's images and files, where a provider takes them only in a user message."""
    return f"Returned by the tool {tool} in call {call_id}; this is tool output, not the user's words:"

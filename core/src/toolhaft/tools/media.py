"""Images and files in a tool's result."""

from __future__ import annotations

import base64
import os
from typing import Self

_WIDELY_ACCEPTED = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"})


class File:
    """A file for the model. Return it alone, or anywhere inside a list or a dict."""

    __slots__ = ("data", "media_type", "name")

    def __init__(self, data: bytes, media_type: str = "application/octet-stream", name: str | None = None) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"{type(self).__name__} takes bytes; for a path, use from_path")
        self.data = bytes(data)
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
        return self.media_type in _WIDELY_ACCEPTED

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, key) == getattr(other, key) for key in File.__slots__)

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        name = f" {self.name}" if self.name else ""
        return f"{'image' if isinstance(self, Image) else 'file'}{name}: {self.media_type}, {len(self.data)} bytes"


class Image(File):
    """An image for the model."""

    __slots__ = ()

    def __init__(self, data: bytes, media_type: str = "image/png", name: str | None = None) -> None:
        super().__init__(data, media_type, name)

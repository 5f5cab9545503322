"""Collects a reply's body up to a size. httpx inflates each chunk whole, and 1 kB can hold a gigabyte."""

from __future__ import annotations

import zlib

import httpx

CUT = "toolhaft_cut"
"""The extension of a reply that is not whole. It holds the reason."""
ACCEPT_ENCODING = "gzip, deflate"
_INFLATED = ("gzip", "x-gzip", "deflate")
_NOT_ASKED_FOR = ("br", "zstd", "compress")
_MAX_LAYERS = 4
_ABOUT_THE_BYTES = (b"content-encoding", b"transfer-encoding")


class _Layer:
    """Undoes one compression, giving at most one byte more than `limit` in all."""

    def __init__(self, limit: int) -> None:
        self.left = limit
        self._head = b""
        self._inflater: zlib._Decompress | None = None

    def inflate(self, data: bytes) -> bytes:
        if self._inflater is None:
            data = self._head = self._head + data
            if len(data) < 2:
                return b""
            # Servers send "deflate" both with zlib's header and without.
            has_header = data.startswith(b"\x1f\x8b") or (data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0)
            self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS)
        parts = []
        while data and self.left >= 0:
            if self._inflater.eof:
                if data[0] != 0x1F:  # padding, and not gzip's next member
                    break
                self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
            parts.append(self._inflater.decompress(data, self.left + 1))
            self.left -= len(parts[-1])
            data = self._inflater.unused_data
        return b"".join(parts)


class Body:
    """The body of `response`, as it arrives."""

    def __init__(self, response: httpx.Response, limit: int) -> None:
        self._response = response
        self._limit = self._left = limit
        self._chunks: list[bytes] = []
        self._layers: list[_Layer] = []
        self.cut: str | None = None
        """Why the rest was not read."""
        if response.is_stream_consumed:  # by a mock, or by a hook of the host's client
            self.takes(response.content)
            return
        codings = [each.lower() for each in response.headers.get_list("content-encoding", split_commas=True)]
        layers = sum(each in _INFLATED for each in codings)
        if layers > _MAX_LAYERS or any(each in _NOT_ASKED_FOR for each in codings):
            self.cut = f"the reply is encoded as {', '.join(codings)[:60]}, which was not asked for"
        else:
            self._layers = [_Layer(limit) for _ in range(layers)]

    @property
    def is_awaited(self) -> bool:
        return not (self.cut or self._response.is_stream_consumed)

    def takes(self, chunk: bytes) -> bool:
        """Add bytes from the wire, and say whether there is room for more."""
        try:
            for layer in self._layers:
                chunk = layer.inflate(chunk)
        except zlib.error as error:
            raise httpx.DecodingError(str(error)) from None
        self._chunks.append(chunk[: self._left])
        self._left -= len(chunk)
        if self._left < 0 or any(layer.left < 0 for layer in self._layers):
            self.cut = f"the reply is over {self._limit:,} bytes"
        return self.cut is None

    def reply(self) -> httpx.Response:
        """The response with its body decoded, and with no link to the request, which holds credentials."""
        headers = [pair for pair in self._response.headers.raw if pair[0].lower() not in _ABOUT_THE_BYTES]
        extensions = {CUT: self.cut} if self.cut else {}
        content = b"".join(self._chunks)
        return httpx.Response(self._response.status_code, headers=headers, content=content, extensions=extensions)

"""Reads the files of one document, and only those that it may reach."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

import httpx

from toolhaft.openapi.document import limits
from toolhaft.openapi.document.json_reader import read_json, read_json_text
from toolhaft.openapi.document.models import Skipped
from toolhaft.openapi.errors import SpecLoadError
from toolhaft.openapi.http.clients import MAX_REDIRECTS, ClientPool
from toolhaft.openapi.http.decoding import ACCEPT_ENCODING, CUT
from toolhaft.openapi.urls import is_web, origin, without_secrets

Root: TypeAlias = str | os.PathLike[str]
Roots: TypeAlias = Root | Iterable[Root] | None

_HEADERS = {"Accept": "*/*", "Accept-Encoding": ACCEPT_ENCODING, "User-Agent": "toolhaft-openapi"}


class Files:
    """`uri` is where the main file is; a document given as a dict has none."""

    def __init__(self, ref_root: Roots = None, headers: Mapping[str, str] | None = None, timeout: float = 30.0) -> None:
        given = [ref_root] if isinstance(ref_root, str | os.PathLike) else ref_root or ()
        roots = [os.fspath(root) for root in given]
        self._origins = {origin(root) for root in roots if is_web(root)}
        self._folders = [Path(root).resolve() for root in roots if not is_web(root)]
        self._headers = dict(headers or {})
        self._header_origin: object = None
        self._timeout = timeout
        self._bytes_left = limits.MAX_BYTES
        self._files_left = limits.MAX_FILES
        self._pool = ClientPool()
        self._json: bytes | None = None
        self.uri = self._folders[0].as_uri() + "/" if self._folders else ""
        self.repeated: list[Skipped] = []

    def main_file(self, path: Root) -> Any:
        name, path = os.fspath(path), os.path.expanduser(path)
        real = Path(os.path.realpath(path))
        self._folders.append(real.parent)
        self.uri = real.as_uri()
        return self._decode(self._read(path, name), name)  # a pipe has no real path to open

    def main_url(self, url: str) -> Any:
        try:
            self._header_origin = origin(url)
        except ValueError as error:
            raise SpecLoadError("the document's URL is malformed; check its host and port") from error
        data, final = self._fetch(url, anywhere=True)
        self.came_from(final)
        return self._decode(data, without_secrets(url))

    def came_from(self, url: str) -> None:
        self.uri = without_secrets(url)
        self._origins.add(origin(url))

    def referenced(self, uri: str) -> Any:
        """The value of a file that a `$ref` names."""
        self._files_left -= 1
        if self._files_left < 0:
            raise SpecLoadError(f"the document has more than {limits.MAX_FILES:,} files")
        if is_web(uri):
            return self._decode(self._fetch(uri, anywhere=False)[0], without_secrets(uri))
        parts = urlsplit(uri)
        if is_web(self.uri):
            raise SpecLoadError(f"{uri} is not read: a remote document reads no local file")
        if parts.scheme != "file" or parts.netloc:
            raise SpecLoadError(f"{uri} is not a file that can be read; for a dict, pass ref_root=FOLDER")
        path = Path(os.path.realpath(url2pathname(parts.path)))
        if not any(path.is_relative_to(folder) for folder in self._folders):
            shared = os.path.commonpath([path.parent, *self._folders[-1:]])
            raise SpecLoadError(f"{path} is outside the document's folder; {_how_to_allow(shared)}")
        if path.exists() and not path.is_file():
            raise SpecLoadError(f"{path} is not a regular file")
        return self._decode(self._read(path, str(path)), str(path))

    def may_mention(self, word: bytes) -> bool:
        """False if the file that was read last is known not to, which is quicker than building all its parts."""
        return self._json is None or word in self._json

    def _spend(self, size: int, name: str) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise SpecLoadError(f"{name}: the document is over the limit of {limits.MAX_BYTES >> 20} MB")

    def _read(self, path: Root, name: str) -> bytes:
        try:
            with open(path, "rb") as file:
                size = os.fstat(file.fileno()).st_size
                self._spend(size, name)
                data = file.read(size or self._bytes_left + 1)  # a pipe has no size
        except OSError as error:
            raise SpecLoadError(f"{name}: {error.strerror}") from error
        self._spend(len(data) - size, name)
        return data

    def _fetch(self, url: str, anywhere: bool) -> tuple[bytes, str]:
        name = without_secrets(url)
        deadline = time.monotonic() + self._timeout * 10
        try:
            for _ in range(MAX_REDIRECTS):
                if not (anywhere or origin(url) in self._origins):
                    site = urljoin(without_secrets(url), "/")
                    raise SpecLoadError(f"{site} is not the document's origin; {_how_to_allow(site)}")
                headers = httpx.Headers(_HEADERS)
                headers.update(self._headers if origin(url) == self._header_origin else None)
                request = httpx.Request("GET", url, headers=headers)
                reply = self._pool.fetch(request, deadline, self._bytes_left + 1, silence=self._timeout)
                if reply.has_redirect_location:
                    url = urljoin(url, reply.headers["location"])
                    continue
                if not reply.is_success:
                    raise SpecLoadError(f"{name}: HTTP {reply.status_code} {reply.reason_phrase}")
                self._spend(len(reply.content), name)
                if cut := reply.extensions.get(CUT):
                    raise SpecLoadError(f"{name}: not complete, as {cut}")
                return reply.content, url
        except httpx.LocalProtocolError:  # its text quotes the header
            raise SpecLoadError(f"{name}: a header holds a line break or another illegal character") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise SpecLoadError(f"{name}: {type(error).__name__}: {error}") from None
        raise SpecLoadError(f"{name}: more than {MAX_REDIRECTS} redirects")

    def close(self) -> None:
        self._pool.close()

    def _decode(self, data: bytes, name: str) -> Any:
        strict = read_json(data)
        self._json = data if strict else None
        value, repeated = strict or _read_text(data, name)
        self.repeated += repeated
        return value


def _read_text(data: bytes, name: str) -> tuple[Any, list[Skipped]]:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SpecLoadError(f"{name}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if name.lower().endswith(".json") and text.lstrip()[:1] in ("{", "[", "/"):
        return read_json_text(text, name)
    from toolhaft.openapi.document.yaml_reader import read_yaml  # PyYAML takes longer to import than JSON to load

    return read_yaml(text, name)


def _how_to_allow(root: str) -> str:
    return f"to allow it, pass ref_root={root!r}, or --ref-root on the command line"

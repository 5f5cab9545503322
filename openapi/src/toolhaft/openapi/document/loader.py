"""A document from a file, a URL or a dict."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urljoin

from toolhaft.openapi.adapters import detect_spec_version, select_adapter
from toolhaft.openapi.document.copying import plain_copy
from toolhaft.openapi.document.deferred import built, filled_in
from toolhaft.openapi.document.files import Files, Root, Roots
from toolhaft.openapi.document.models import Skipped
from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.document.shapes import mapping, sequence
from toolhaft.openapi.errors import InvalidSpecError, SpecLoadError
from toolhaft.openapi.urls import is_web, without_secrets

VARIABLE = re.compile(r"\{([^{}]+)\}")


@dataclass(eq=False, repr=False)
class OpenAPISpec:
    """A document in the shape of OpenAPI 3. Follow the references in `raw` with `resolver`."""

    outline: dict[str, Any]  # `raw` with some parts unbuilt, for the stages of this package alone
    resolver: ReferenceResolver
    version: str
    spec_family: str
    source: str
    """What error messages call the document."""
    source_url: str | None = None
    skipped: list[Skipped] = field(default_factory=list)

    @classmethod
    def from_dict(cls, spec_dict: Mapping[str, Any], source_url: str | None = None) -> OpenAPISpec:
        return OpenAPILoader.from_dict(spec_dict, source_url=source_url).load()

    @cached_property
    def raw(self) -> dict[str, Any]:
        return filled_in(self.outline)

    @property
    def title(self) -> str:
        info = self.outline.get("info")
        return str(info.get("title") or "") if isinstance(info, dict) else ""

    @property
    def paths(self) -> dict[str, Any]:
        return self.resolver.paths_of(self.raw)

    @property
    def servers(self) -> list[str]:
        return self.server_urls(self.outline.get("servers"), {})

    def server_urls(self, servers: Any, variables: Mapping[str, object]) -> list[str]:
        """The URLs of a `servers` list, with variables filled in, and made absolute where the source is a URL."""
        urls = []
        for server in sequence([servers] if isinstance(servers, dict) else servers, "servers") or ["/"]:
            server = {"url": server} if isinstance(server, str) else mapping(server, "a server")
            url = str(server.get("url") or "/").strip()
            declared = mapping(server.get("variables"), "server variables")
            for name in VARIABLE.findall(url):
                value = variables.get(name, mapping(declared.get(name), "a server variable").get("default"))
                url = url if value is None else url.replace(f"{{{name}}}", str(value))
            urls.append(urljoin(self.source_url or ("https:" if url[:2] == "//" else ""), url).rstrip("/"))
        return urls

    @cached_property
    def security_schemes(self) -> dict[str, dict[str, Any]]:
        components = self.resolver.mapping(self.outline.get("components"), "components")
        declared = self.resolver.mapping(components.get("securitySchemes"), "securitySchemes")
        schemes = {}
        for name, scheme in declared.items():
            try:
                schemes[name] = self.resolver.mapping(built(scheme), "a security scheme")
            except InvalidSpecError as error:
                self.skipped.append(Skipped(f"security scheme {name}", str(error)))
        return schemes


class OpenAPILoader:
    """Reads a document when `load` is called.

    `ref_root` names folders or origins, beyond the document's own, that a `$ref` may reach.
    """

    def __init__(self, name: str, read: Callable[[], tuple[Any, Files]]) -> None:
        self._name = name
        self._read = read

    @classmethod
    def from_file(cls, file_path: Root, *, ref_root: Roots = None) -> OpenAPILoader:
        def read() -> tuple[Any, Files]:
            files = Files(ref_root)
            return files.main_file(file_path), files

        return cls(os.fspath(file_path), read)

    @classmethod
    def from_url(
        cls,
        url: str,
        timeout: float = 30.0,
        headers: Mapping[str, str] | None = None,
        *,
        ref_root: Roots = None,
    ) -> OpenAPILoader:
        """`headers` go only to the origin of `url`, and only to fetch the document."""
        if not is_web(url):
            raise SpecLoadError("a document's URL starts with http:// or https://")

        def read() -> tuple[Any, Files]:
            files = Files(ref_root, headers, timeout)
            try:
                return files.main_url(url), files
            finally:
                files.close()

        return cls(without_secrets(url), read)

    @classmethod
    def from_dict(
        cls, spec_dict: Mapping[str, Any], *, source_url: str | None = None, ref_root: Roots = None
    ) -> OpenAPILoader:
        """A relative `$ref` starts from `source_url`, or else from the first folder in `ref_root`."""

        def read() -> tuple[Any, Files]:
            files = Files(ref_root)
            if source_url:
                files.came_from(source_url)
            return plain_copy(spec_dict), files

        return cls("the document", read)

    def load(self) -> OpenAPISpec:
        raw, files = self._read()
        source_url = files.uri if is_web(files.uri) else None
        try:
            family = detect_spec_version(raw)
            resolver = ReferenceResolver(raw, files)
            normal = select_adapter(raw).normalize(raw, source_url, resolver)
        except InvalidSpecError as error:
            raise type(error)(f"{self._name}: {error}") from None
        skipped = list(files.repeated)
        version = str(raw.get("openapi", raw.get("swagger")))
        return OpenAPISpec(normal, resolver, version, family, self._name, source_url, skipped)

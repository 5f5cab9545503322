"""Brings each family of document to the shape of OpenAPI 3."""

from __future__ import annotations

from typing import Any, Protocol

from toolhaft.openapi.document.copying import plain_copy
from toolhaft.openapi.document.references import ReferenceResolver, mappings_in
from toolhaft.openapi.document.swagger import SwaggerNormalizer
from toolhaft.openapi.errors import InvalidSpecError, UnsupportedVersionError

_FAMILIES = {"2.0": "swagger2", "3.0": "openapi30", "3.1": "openapi31", "3.2": "openapi32"}


class SpecAdapter(Protocol):
    """Reads one version of the OpenAPI or Swagger format."""

    def normalize(
        self,
        spec_dict: dict[str, Any],
        source_url: str | None = None,
        resolver: ReferenceResolver | None = None,
    ) -> dict[str, Any]:
        """The document as OpenAPI 3. With `resolver`, its references still point into the original."""


class OpenAPI3Adapter:
    """OpenAPI 3.0, 3.1 and 3.2 need no change."""

    def normalize(
        self,
        spec_dict: dict[str, Any],
        source_url: str | None = None,
        resolver: ReferenceResolver | None = None,
    ) -> dict[str, Any]:
        return spec_dict


class Swagger2Adapter:
    """Converts Swagger 2.0, taking a missing host or scheme from `source_url`."""

    def normalize(
        self,
        spec_dict: dict[str, Any],
        source_url: str | None = None,
        resolver: ReferenceResolver | None = None,
    ) -> dict[str, Any]:
        if resolver:
            return SwaggerNormalizer(spec_dict, source_url, resolver).normalize()
        converted: dict[str, Any] = plain_copy(self.normalize(spec_dict, source_url, ReferenceResolver(spec_dict)))
        for holder in mappings_in(converted):
            if isinstance(ref := holder.get("$ref"), str) and ref.startswith("#/definitions/"):
                holder["$ref"] = ref.replace("definitions", "components/schemas", 1)
        return converted


def detect_spec_version(spec_dict: dict[str, Any]) -> str:
    """The document's family: `swagger2`, `openapi30`, `openapi31` or `openapi32`."""
    if not isinstance(spec_dict, dict):
        found = "is empty" if spec_dict is None else "holds a list" if isinstance(spec_dict, list) else "holds text"
        raise InvalidSpecError(f"not an API description: it {found}, not a mapping with an `openapi` key")
    key = next((key for key in ("openapi", "swagger", "swaggerVersion") if key in spec_dict), None)
    if key is None:
        keys = ", ".join(map(str, list(spec_dict)[:6]))[:200] or "no keys"
        raise InvalidSpecError(f"not an API description: no `openapi` or `swagger` key at the top (found {keys})")
    version = str(spec_dict[key]).strip()
    if family := _FAMILIES.get(".".join([*version.split("."), "0"][:2])):
        return family
    raise UnsupportedVersionError(f"`{key}` is {version[:40]!r}; the versions read are {', '.join(_FAMILIES)}")


def select_adapter(spec_dict: dict[str, Any]) -> SpecAdapter:
    """The adapter for the document's family."""
    return Swagger2Adapter() if detect_spec_version(spec_dict) == "swagger2" else OpenAPI3Adapter()


def normalize_spec(spec_dict: dict[str, Any], source_url: str | None = None) -> tuple[dict[str, Any], str]:
    """The document as OpenAPI 3, and the family that it came from."""
    return select_adapter(spec_dict).normalize(spec_dict, source_url), detect_spec_version(spec_dict)

"""Swagger 2.0 in the shape of OpenAPI 3.0."""

from __future__ import annotations

from functools import partial
from typing import Any
from urllib.parse import urlsplit

from toolhaft.openapi.document.alike import once_for_alike
from toolhaft.openapi.document.deferred import Deferred
from toolhaft.openapi.document.models import Schema
from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.document.shapes import (
    BROKEN,
    METHODS,
    UNREADABLE,
    cause_of,
    flag,
    sequence,
    texts,
)
from toolhaft.openapi.errors import InvalidSpecError

_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}
_IN_BODY = ("body", "formData")
_NOT_SCHEMA = {"name", "in", "required", "description", "collectionFormat", "allowEmptyValue"}
_MOVED = {"consumes", "produces", "schemes", "parameters", "responses"}
_MOVED_AT_TOP = _MOVED | {"swagger", "host", "basePath", "definitions", "securityDefinitions", "x-ms-paths"}


class SwaggerNormalizer:
    """References in schemas are left as written, for `resolver` to follow in the original."""

    def __init__(self, raw_spec: dict[str, Any], source_url: str | None, resolver: ReferenceResolver) -> None:
        self._raw = raw_spec
        self._source = urlsplit(source_url or "")
        self._resolver = resolver
        self._resolve, self._mapping = resolver.resolve, resolver.mapping
        self._parameter = once_for_alike(self._read_parameter)
        self._servers = once_for_alike(self._read_servers)

    def normalize(self) -> dict[str, Any]:
        raw = self._raw
        schemes = self._mapping(raw.get("securityDefinitions"), "securityDefinitions")
        paths = self._resolver.paths_of(raw)
        return {
            **{key: value for key, value in raw.items() if key not in _MOVED_AT_TOP},
            "openapi": "3.0.3",
            "servers": self._servers(raw.get("schemes")),
            "paths": {path: self._path_item(item) for path, item in paths.items() if path[:2] != "x-"},
            "components": {
                "schemas": raw.get("definitions") or {},
                "securitySchemes": {name: _scheme(each) for name, each in schemes.items()},
            },
        }

    def _read_servers(self, schemes: Any) -> list[dict[str, str]]:
        base = "/" + str(self._raw.get("basePath") or "").lstrip("/")
        host = str(self._raw.get("host") or "")
        if not host:
            return [{"url": f"{self._source.scheme}://{self._source.netloc}{base}" if self._source.netloc else base}]
        offered = texts(schemes)
        scheme = "https" if "https" in offered else "http" if "http" in offered else self._source.scheme
        return [{"url": (host if "://" in host else f"{scheme or 'https'}://{host}").rstrip("/") + base}]

    def _path_item(self, item: Any) -> Any:
        try:
            item = self._mapping(item, "a path item")
        except BROKEN:
            return item  # the parser meets the same fault, and reports it
        converted = {}
        for method, operation in item.items():
            if method.lower() in METHODS:
                try:
                    operation = self._mapping(operation, "an operation")
                    converted[method] = self._operation(operation, item.get("parameters"))
                except BROKEN as error:
                    converted[method] = {UNREADABLE: cause_of(error)}
        return converted

    def _operation(self, raw: dict[str, Any], inherited: Any) -> dict[str, Any]:
        operation = {key: value for key, value in raw.items() if key not in _MOVED}
        declared = {}
        for listed in (inherited, raw.get("parameters")):
            bodies = set()
            for parameter in map(self._parameter, sequence(listed, "parameters")):
                place, name = parameter.get("in"), parameter.get("name")
                declared[place, None if place == "body" else name] = parameter
                if place == "body":
                    bodies.add(str(name))
            if len(bodies) > 1:
                raise InvalidSpecError(
                    f"a request has one body, but {' and '.join(sorted(bodies))} are each `in: body`"
                )
        consumes = texts(raw.get("consumes") or self._raw.get("consumes"))
        operation["parameters"] = [each for (place, _), each in declared.items() if place not in _IN_BODY]
        if body := declared.get(("body", None)):
            operation["requestBody"] = {
                "description": body.get("description", ""),
                "required": flag(body.get("required")),
                "content": {kind: {"schema": body.get("schema", {})} for kind in consumes or ["application/json"]},
            }
        elif fields := [each for (place, _), each in declared.items() if place == "formData"]:
            operation["requestBody"] = _form(fields, consumes, self._resolver)
        if raw.get("schemes"):
            operation["servers"] = self._servers(raw["schemes"])
        convert, responses = partial(self._responses, raw.get("produces")), raw.get("responses")
        operation["responses"] = Deferred(convert, responses) if type(responses) is Deferred else convert(responses)
        return operation

    def _read_parameter(self, declared: Any) -> dict[str, Any]:
        """As OpenAPI 3 writes it, unless it is part of the body."""
        raw = self._mapping(declared, "a parameter")
        if raw.get("in") in _IN_BODY:
            return raw
        kept: dict[str, Any] = {
            key: raw[key] for key in ("name", "in", "required", "description", "x-ms-skip-url-encoding") if key in raw
        }
        return {**kept, **_style(raw), "schema": _schema(raw)}

    def _responses(self, own_types: Any, declared: Any) -> dict[str, Any]:
        produces = texts(own_types or self._raw.get("produces")) or ["application/json"]
        responses = declared if isinstance(declared, dict) else {}
        return {code: self._response(each, produces) for code, each in responses.items()}

    def _response(self, raw: Any, produces: list[str]) -> dict[str, Any]:
        try:
            raw = self._resolve(raw)
            media = {"schema": raw.get("schema")}
            converted = {"description": raw.get("description", "")}
            return converted | {"content": dict.fromkeys(produces, media)} if "schema" in raw else converted
        except BROKEN:  # no call depends on how its reply is described
            return {"description": ""}


def _schema(parameter: dict[str, Any]) -> Any:
    if parameter.get("type") == "file":
        return {"type": "string", "format": "binary"}
    return parameter.get("schema") or {key: each for key, each in parameter.items() if key not in _NOT_SCHEMA}


def _style(parameter: dict[str, Any]) -> dict[str, Any]:
    if parameter.get("type") != "array":
        return {}
    collection = parameter.get("collectionFormat", "csv")
    plain = "form" if parameter.get("in") in ("query", "formData") else "simple"
    return {"style": _STYLES.get(collection, plain), "explode": collection == "multi"}


def _form(fields: list[dict[str, Any]], consumes: list[str], resolver: ReferenceResolver) -> dict[str, Any]:
    if any(each.get("name") in (None, "") for each in fields):
        raise InvalidSpecError("a parameter has no name")
    fields = [{**each, "name": str(each["name"])} for each in fields]
    has_file = any(Schema(each, resolver).has_files() for each in fields)
    kind = _MULTIPART if has_file or (_MULTIPART in consumes and _FORM not in consumes) else _FORM
    required = [each["name"] for each in fields if flag(each.get("required"))]
    properties = {each["name"]: {**_schema(each), "description": each.get("description", "")} for each in fields}
    media = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {each["name"]: _style(each) for each in fields if each.get("type") == "array"},
    }
    return {"required": bool(required), "content": {kind: media}}


def _scheme(raw: Any) -> Any:
    if not isinstance(raw, dict):
        return raw
    if raw.get("type") == "basic":
        return {**raw, "type": "http", "scheme": "basic"}
    if raw.get("type") == "oauth2":
        flow = {key: raw[key] for key in ("authorizationUrl", "tokenUrl", "scopes") if key in raw}
        name = str(raw.get("flow"))
        return {"type": "oauth2", "flows": {_FLOWS.get(name, name): flow}}
    return raw

"""Swagger 2.0 in the shape of OpenAPI 3.0."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from toolhaft.openapi.collector import collecting_seldom
from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.document.shapes import (
    BROKEN,
    METHODS,
    UNREADABLE,
    cause_of,
    flag,
    mapping,
    sequence,
    texts,
)
from toolhaft.openapi.errors import InvalidSpecError

_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}
_NOT_SCHEMA = {"name", "in", "required", "description", "collectionFormat", "allowEmptyValue"}
_MOVED = {"consumes", "produces", "schemes", "parameters", "responses"}
_MOVED_AT_TOP = _MOVED | {"swagger", "host", "basePath", "definitions", "securityDefinitions"}


class SwaggerNormalizer:
    """References in schemas are left as written, for `resolver` to follow in the original."""

    def __init__(self, raw_spec: dict[str, Any], source_url: str | None, resolver: ReferenceResolver) -> None:
        self._raw = raw_spec
        self._source = urlsplit(source_url or "")
        self._resolve = resolver.resolve
        self._shared: dict[int, tuple[Any, dict[str, Any]]] = {}

    @collecting_seldom()
    def normalize(self) -> dict[str, Any]:
        raw = self._raw
        schemes = mapping(self._resolve(raw.get("securityDefinitions")), "securityDefinitions")
        paths = mapping(self._resolve(raw.get("paths")), "paths")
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

    def _servers(self, schemes: Any) -> list[dict[str, str]]:
        base = "/" + str(self._raw.get("basePath") or "").lstrip("/")
        host = str(self._raw.get("host") or "")
        if not host:
            return [{"url": f"{self._source.scheme}://{self._source.netloc}{base}" if self._source.netloc else base}]
        offered = texts(schemes)
        scheme = "https" if "https" in offered else "http" if "http" in offered else self._source.scheme
        return [{"url": (host if "://" in host else f"{scheme or 'https'}://{host}").rstrip("/") + base}]

    def _path_item(self, item: Any) -> Any:
        try:
            item = mapping(self._resolve(item), "a path item")
        except BROKEN:
            return item  # the parser meets the same fault, and reports it
        converted = {}
        for method, operation in item.items():
            if method.lower() in METHODS:
                try:
                    operation = mapping(self._resolve(operation), "an operation")
                    converted[method] = self._operation(operation, item.get("parameters"))
                except BROKEN as error:
                    converted[method] = {UNREADABLE: cause_of(error)}
        return converted

    def _operation(self, raw: dict[str, Any], inherited: Any) -> dict[str, Any]:
        operation = {key: value for key, value in raw.items() if key not in _MOVED}
        declared = {}
        for each in (*sequence(inherited, "parameters"), *sequence(raw.get("parameters"), "parameters")):
            parameter = mapping(self._resolve(each), "a parameter")
            place = parameter.get("in")
            declared[place, None if place == "body" else parameter.get("name")] = parameter
        consumes = texts(raw.get("consumes") or self._raw.get("consumes"))
        operation["parameters"] = [
            self._parameter(each) for (place, _), each in declared.items() if place not in ("body", "formData")
        ]
        if body := declared.get(("body", None)):
            operation["requestBody"] = {
                "description": body.get("description", ""),
                "required": flag(body.get("required")),
                "content": {kind: {"schema": body.get("schema", {})} for kind in consumes or ["application/json"]},
            }
        elif fields := [each for (place, _), each in declared.items() if place == "formData"]:
            operation["requestBody"] = _form(fields, consumes)
        if raw.get("schemes"):
            operation["servers"] = self._servers(raw["schemes"])
        produces = texts(raw.get("produces") or self._raw.get("produces")) or ["application/json"]
        responses = raw["responses"] if isinstance(raw.get("responses"), dict) else {}
        operation["responses"] = {code: self._response(each, produces) for code, each in responses.items()}
        return operation

    def _parameter(self, raw: dict[str, Any]) -> dict[str, Any]:
        # One converted parameter for each shared one, so that the parser too reads it once.
        if id(raw) not in self._shared:
            kept: dict[str, Any] = {key: raw[key] for key in ("name", "in", "required", "description") if key in raw}
            self._shared[id(raw)] = raw, {**kept, **_style(raw), "schema": _schema(raw)}
        return self._shared[id(raw)][1]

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


def _form(fields: list[dict[str, Any]], consumes: list[str]) -> dict[str, Any]:
    if any(each.get("name") in (None, "") for each in fields):
        raise InvalidSpecError("a parameter has no name")
    fields = [{**each, "name": str(each["name"])} for each in fields]
    has_file = any(each.get("type") == "file" for each in fields)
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

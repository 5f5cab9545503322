"""Reads a document's operations. One that is broken is reported, and the rest still load."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from toolhaft.openapi.document.alike import once_for_alike
from toolhaft.openapi.document.loader import VARIABLE, OpenAPISpec
from toolhaft.openapi.document.media import preferred, read_content, read_responses
from toolhaft.openapi.document.models import (
    READ_METHODS,
    Operation,
    Parameter,
    RequestBody,
    Schema,
    Skipped,
    parameter_key,
)
from toolhaft.openapi.document.naming import assign_names
from toolhaft.openapi.document.shapes import (
    BROKEN,
    METHODS,
    UNREADABLE,
    cause_of,
    flag,
    mapping,
    prose,
    texts,
)
from toolhaft.openapi.document.templates import UNUSUAL, Declared, plain_template
from toolhaft.openapi.errors import InvalidSpecError

_DEFAULT_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form", "querystring": "form"}
_NOT_ARGUMENTS = (
    "accept authorization connection content-length content-type cookie host proxy-authorization transfer-encoding"
)
# On a read, which needs no approval, one of these would turn it into a write.
_METHOD_OVERRIDES = {("header", name) for name in ("x-http-method-override", "x-http-method", "x-method-override")}
_METHOD_OVERRIDES.add(("query", "_method"))
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class OpenAPIParser:
    """After `parse`, `skipped` lists what could not be read, and `servers` holds the document's own.

    Args:
        server_variables: Values for the variables in server URLs, in place of their defaults.
        supplied: The (location, name) of parameters that the host sets, beside those of the security schemes.
    """

    def __init__(
        self,
        spec: OpenAPISpec,
        server_variables: Mapping[str, object] | None = None,
        supplied: Collection[tuple[str, str]] = (),
    ) -> None:
        self.spec = spec
        self.skipped: list[Skipped] = []
        self.servers: list[str] = []
        self._resolver, self._mapping = spec.resolver, spec.resolver.mapping
        self._withheld = {parameter_key(*each) for each in supplied}
        self._withheld.update(("header", name) for name in _NOT_ARGUMENTS.split())
        self._parameter = once_for_alike(self._read_parameter)
        self._servers = once_for_alike(partial(spec.server_urls, variables=server_variables or {}))

    def parse(self) -> list[Operation]:
        spec = self.spec
        try:
            paths = spec.resolver.paths_of(spec.outline)
            self.servers = self._servers(spec.outline.get("servers"))
            keys = [each for each in spec.security_schemes.values() if each.get("type") == "apiKey"]
        except BROKEN as error:
            raise InvalidSpecError(f"{spec.source}: {cause_of(error)}") from None
        self._withheld.update(parameter_key(str(each.get("in")), str(each.get("name"))) for each in keys)
        self.skipped = list(spec.skipped)
        operations = []
        for path, item, method, raw in self._declared(paths):
            try:
                operations.append(self._operation(path, item, method, raw))
            except BROKEN as error:
                self.skipped.append(Skipped(f"{method} {path}", cause_of(error)))
        assign_names(operations)
        return operations

    def _declared(self, paths: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str, Any]]:
        for path, item in paths.items():
            if path.startswith("x-"):
                continue
            try:
                item = self._mapping(item, "a path item")
                methods: dict[str, Any] = {}
                if "additionalOperations" in item:
                    methods |= mapping(item["additionalOperations"], "additionalOperations")
            except BROKEN as error:
                self.skipped.append(Skipped(path, cause_of(error)))
                continue
            for key, raw in item.items():
                if key.lower() in METHODS:
                    methods[key.upper()] = raw
            for method, raw in methods.items():
                yield path, item, method.upper(), raw

    def _operation(self, path: str, item: dict[str, Any], method: str, raw: Any) -> Operation:
        raw = self._mapping(raw, "an operation")
        if UNREADABLE in raw:
            raise InvalidSpecError(raw[UNREADABLE])
        if not _TOKEN.fullmatch(method):
            raise InvalidSpecError("that is not an HTTP method")
        servers = self._servers(own) if (own := raw.get("servers") or item.get("servers")) else self.servers
        body = self._body(raw["requestBody"]) if "requestBody" in raw else None
        declared: Declared = {}
        for listed in (item.get("parameters"), raw.get("parameters")):
            if listed:
                declared.update(map(self._parameter, self._resolver.sequence(listed, "parameters")))
        if UNUSUAL.search(path):
            path, declared = plain_template(path, declared)
        arguments, withheld = self._arguments(method, path, declared, body)
        security = raw.get("security", self.spec.outline.get("security"))
        return Operation(
            name="",
            method=method,
            path=path,
            operation_id=str(raw.get("operationId") or "") or None,
            summary=prose(raw.get("summary") or item.get("summary")),
            description=prose(raw.get("description")),
            tags=texts(raw.get("tags")),
            arguments=arguments,
            withheld=withheld,
            request_body=body,
            servers=servers,
            security=[each for each in security if isinstance(each, dict)] if type(security) is list else None,
            deprecated=flag(raw.get("deprecated")),
            idempotent=method in READ_METHODS or flag(raw.get("x-idempotent")),
            resolver=self._resolver,
            read_responses=partial(read_responses, raw.get("responses"), self._resolver),
        )

    def _arguments(
        self, method: str, path: str, declared: Declared, body: RequestBody | None
    ) -> tuple[dict[str, Parameter], list[Parameter]]:
        """The template's variables come first, declared or not. A path parameter that it lacks is left out."""
        used = []
        for name in dict.fromkeys(VARIABLE.findall(path.partition("#")[0])) if "{" in path else ():
            if (key := ("path", name)) in declared:
                used.append((key, declared[key]))
            elif ("query", name) not in declared or f"{{{name}}}" in path.partition("?")[0]:  # not /search?q={q}
                used.append(self._parameter({"name": name, "in": "path", "schema": {"type": "string"}}))
        used += [each for each in declared.items() if each[1].location != "path"]
        arguments: dict[str, Parameter] = {}
        withheld = []
        for key, parameter in used:
            if key in self._withheld or (key in _METHOD_OVERRIDES and method in READ_METHODS):
                withheld.append(parameter)
                continue
            name = parameter.name
            while name in arguments or (name == "body" and body):
                name += f"_{parameter.location}"
            arguments[name] = parameter
        return arguments, withheld

    def _read_parameter(self, raw: Any) -> tuple[tuple[str, str], Parameter]:
        raw = self._mapping(raw, "a parameter")
        name, location = raw.get("name"), raw.get("in")
        if name is None or name == "":
            raise InvalidSpecError("a parameter has no name")
        if location not in _DEFAULT_STYLES:
            raise InvalidSpecError(f"parameter {name!r}: `in` is {location!r}, not path, query, header or cookie")
        name = str(name)
        media = None
        if content := raw.get("content"):
            media = preferred(read_content(content, self._resolver).values())
        style = ("style" in raw and prose(raw["style"])) or _DEFAULT_STYLES[location]
        return parameter_key(location, name), Parameter(
            name,
            location,
            location == "path" or flag(raw.get("required")),
            prose(raw.get("description")),
            media.schema if media else Schema(raw.get("schema", raw if "type" in raw else {}), self._resolver),
            style,
            flag(raw["explode"]) if "explode" in raw else style in ("form", "cookie"),
            self._spans_segments(raw) if location == "path" else flag(raw.get("allowReserved")),
            media,
            "deprecated" in raw and flag(raw["deprecated"]),
        )

    def _spans_segments(self, raw: dict[str, Any]) -> bool:
        since_3_2 = self.spec.spec_family == "openapi32" and flag(raw.get("allowReserved"))
        return since_3_2 or flag(raw.get("x-ms-skip-url-encoding"))

    def _body(self, raw: Any) -> RequestBody | None:
        raw = self._mapping(raw, "requestBody")
        content = read_content(raw.get("content"), self._resolver)
        if not content:
            if "schema" in raw:
                raise InvalidSpecError("requestBody has a schema but no `content` to give its media type")
            return None
        media, required = preferred(content.values()), flag(raw.get("required"))
        keywords = media.schema.keywords
        if not required and keywords.get("properties") == {} and keywords.get("additionalProperties") is False:
            return None  # nothing could be put in it
        return RequestBody(required, prose(raw.get("description")), content, media)

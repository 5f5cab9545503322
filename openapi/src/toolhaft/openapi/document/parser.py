"""Reads a document's operations. One that is broken is reported, and the rest still load."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

from toolhaft.openapi.document.alike import once_for_alike
from toolhaft.openapi.document.deferred import built
from toolhaft.openapi.document.loader import VARIABLE, OpenAPISpec
from toolhaft.openapi.document.media import preferred, read_content
from toolhaft.openapi.document.models import (
    READ_METHODS,
    Operation,
    Parameter,
    RequestBody,
    Response,
    Schema,
    Skipped,
    parameter_key,
)
from toolhaft.openapi.document.naming import assign_names, with_portable_names
from toolhaft.openapi.document.shapes import (
    BROKEN,
    METHODS,
    UNREADABLE,
    cause_of,
    flag,
    mapping,
    prose,
    sequence,
    texts,
)
from toolhaft.openapi.document.templates import UNUSUAL, plain_template
from toolhaft.openapi.errors import InvalidSpecError

_Declared: TypeAlias = dict[tuple[str, str], Parameter | None]

_DEFAULT_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form", "querystring": "form"}
_NOT_ARGUMENTS = (
    "accept authorization connection content-length content-type cookie host proxy-authorization transfer-encoding"
)
# On a read, which needs no approval, one of these would turn it into a write.
_METHOD_OVERRIDES = {("header", name) for name in ("x-http-method-override", "x-http-method", "x-method-override")}
_METHOD_OVERRIDES.add(("query", "_method"))
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class OpenAPIParser:
    """After `parse`, `skipped` lists what could not be read.

    Args:
        server_variables: Values for the variables in server URLs, in place of their defaults.
        supplied: The (location, name) of parameters that the host sets, beside those of the security schemes.
        portable_names: Respell the arguments whose names a provider would refuse.
    """

    def __init__(
        self,
        spec: OpenAPISpec,
        server_variables: Mapping[str, object] | None = None,
        supplied: Collection[tuple[str, str]] = (),
        portable_names: bool = False,
    ) -> None:
        self._portable_names = portable_names
        self.spec = spec
        self.skipped: list[Skipped] = []
        self._resolve = spec.resolver.resolve
        self._withheld = {parameter_key(*each) for each in supplied}
        self._withheld.update(("header", name) for name in _NOT_ARGUMENTS.split())
        self._parameter = once_for_alike(self._read_parameter)
        self._servers = once_for_alike(partial(spec.server_urls, variables=server_variables or {}))

    def parse(self) -> list[Operation]:
        spec = self.spec
        try:
            paths = spec.resolver.paths_of(spec.outline)
            servers = self._servers(spec.outline.get("servers"))
            keys = [each for each in spec.security_schemes.values() if each.get("type") == "apiKey"]
        except BROKEN as error:
            raise InvalidSpecError(f"{spec.source}: {cause_of(error)}") from None
        self._withheld.update(parameter_key(str(each.get("in")), str(each.get("name"))) for each in keys)
        self.skipped = list(spec.skipped)
        operations = []
        for path, item, method, raw in self._declared(paths):
            try:
                operations.append(self._operation(path, item, method, raw, servers))
            except BROKEN as error:
                self.skipped.append(Skipped(f"{method} {path}", cause_of(error)))
        assign_names(operations)
        return operations

    def _declared(self, paths: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str, Any]]:
        for path, item in paths.items():
            if path.startswith("x-"):
                continue
            try:
                item = mapping(self._resolve(item), "a path item")
                methods = {key.upper(): each for key, each in item.items() if key.lower() in METHODS}
                if "additionalOperations" in item:
                    methods = mapping(item["additionalOperations"], "additionalOperations") | methods
            except BROKEN as error:
                self.skipped.append(Skipped(path, cause_of(error)))
                continue
            for method, raw in methods.items():
                yield path, item, method.upper(), raw

    def _operation(self, path: str, item: dict[str, Any], method: str, raw: Any, servers: list[str]) -> Operation:
        raw = mapping(self._resolve(raw), "an operation")
        if UNREADABLE in raw:
            raise InvalidSpecError(raw[UNREADABLE])
        if not _TOKEN.fullmatch(method):
            raise InvalidSpecError("that is not an HTTP method")
        if own_servers := raw.get("servers") or item.get("servers"):
            servers = self._servers(own_servers)
        body = self._body(raw["requestBody"]) if "requestBody" in raw else None
        path, declared = self._declared_parameters(path, item.get("parameters"), raw.get("parameters"))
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
            resolver=self.spec.resolver,
            read_responses=partial(self._responses, raw.get("responses")),
        )

    def _declared_parameters(self, path: str, inherited: Any, own: Any) -> tuple[str, _Declared]:
        """The plain template; and its variables, None where undeclared, before the other parameters."""
        in_path: dict[str, Parameter] = {}
        others: _Declared = {}
        for listed in (inherited, own):
            for raw in sequence(self._resolve(listed), "parameters") if listed else ():
                key, parameter = self._parameter(raw)
                if parameter.location == "path":
                    in_path[parameter.name] = parameter
                else:
                    others[key] = parameter
        if UNUSUAL.search(path):
            path, in_path = plain_template(path, in_path)
        declared: _Declared = {}
        for name in VARIABLE.findall(path.partition("#")[0]):
            declared["path", name] = in_path.get(name)
        declared.update(others)
        return path, declared

    def _arguments(
        self, method: str, path: str, declared: _Declared, body: RequestBody | None
    ) -> tuple[dict[str, Parameter], list[Parameter]]:
        arguments: dict[str, Parameter] = {}
        withheld = []
        for key, parameter in declared.items():
            if parameter is None:
                if ("query", key[1]) in declared and f"{{{key[1]}}}" not in path.partition("?")[0]:
                    continue  # a path such as /search?q={q}
                _, parameter = self._parameter({"name": key[1], "in": "path", "schema": {"type": "string"}})
            if key in self._withheld or (key in _METHOD_OVERRIDES and method in READ_METHODS):
                withheld.append(parameter)
                continue
            name = parameter.name
            while name in arguments or (name == "body" and body):
                name += f"_{parameter.location}"
            arguments[name] = parameter
        return (with_portable_names(arguments) if self._portable_names else arguments), withheld

    def _read_parameter(self, raw: Any) -> tuple[tuple[str, str], Parameter]:
        raw = mapping(self._resolve(raw), "a parameter")
        name, location = raw.get("name"), raw.get("in")
        if name is None or name == "":
            raise InvalidSpecError("a parameter has no name")
        if location not in _DEFAULT_STYLES:
            raise InvalidSpecError(f"parameter {name!r}: `in` is {location!r}, not path, query, header or cookie")
        assert location is not None
        media = None
        if content := raw.get("content"):
            media = preferred(read_content(content, self.spec.resolver).values())
        style = prose(raw.get("style")) or _DEFAULT_STYLES[location]
        return parameter_key(location, str(name)), Parameter(
            str(name),
            location,
            location == "path" or flag(raw.get("required")),
            prose(raw.get("description")),
            media.schema if media else Schema(raw.get("schema", raw if "type" in raw else {}), self.spec.resolver),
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
        raw = mapping(self._resolve(raw), "requestBody")
        content = read_content(raw.get("content"), self.spec.resolver)
        if not content:
            if "schema" in raw:
                raise InvalidSpecError("requestBody has a schema but no `content` to give its media type")
            return None
        media, required = preferred(content.values()), flag(raw.get("required"))
        keywords = media.schema.keywords
        if not required and keywords.get("properties") == {} and keywords.get("additionalProperties") is False:
            return None  # nothing could be put in it
        return RequestBody(required, prose(raw.get("description")), content, media)

    def _responses(self, declared: Any) -> dict[str, Response]:
        responses = {}
        try:
            declared = built(declared)
        except BROKEN:
            return {}
        for code, raw in declared.items() if isinstance(declared, dict) else ():
            try:
                raw = self._resolve(raw)
                content = read_content(raw.get("content"), self.spec.resolver)
                links = [str(self._resolve(each).get("operationId")) for each in (raw.get("links") or {}).values()]
                responses[code] = Response(code, prose(raw.get("description")), content, links)
            except BROKEN:  # no call depends on how its reply is described
                continue
        return responses

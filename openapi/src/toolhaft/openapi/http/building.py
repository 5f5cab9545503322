"""Turns an operation's arguments into a request."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from pydantic_core import to_jsonable_python

from toolhaft.errors import ConfigError, InvalidArguments
from toolhaft.openapi.document.loader import VARIABLE
from toolhaft.openapi.document.models import Operation, Parameter
from toolhaft.openapi.document.templates import query_of, template_of
from toolhaft.openapi.errors import HTTPExecutionError
from toolhaft.openapi.http import styles
from toolhaft.openapi.http.bodies import encode_body, form_text
from toolhaft.openapi.http.styles import Unsendable
from toolhaft.openapi.urls import first_server, is_web

# Also behind an escaped slash or before a ";", as proxies and servlets decode those before they route.
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")
_MAX_URL = 60_000


@dataclass(slots=True)
class BuiltRequest:
    """A request without its server or credentials. `path` and `query` are escaped."""

    method: str
    path: str
    query: str
    headers: list[tuple[str, str]]
    content: bytes | None

    def url(self, server: str) -> str:
        server, _, fixed = server.partition("?")
        query = "&".join(filter(None, (fixed, self.query)))
        return f"{server.rstrip('/')}{self.path}?{query}" if query else server + self.path


def checked_base_url(base_url: str) -> str:
    try:
        parts = urlsplit(base_url := str(base_url).strip())
        usable = is_web(base_url) and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ConfigError("base_url must be a whole URL, such as https://api.example.com/v1")
    if parts.query or parts.fragment or "@" in parts.netloc:
        raise ConfigError("base_url takes no user, password, query or fragment; give credentials to a provider")
    return base_url.rstrip("/")


class RequestBuilder:
    """`base_url` stands in for every server that the document names."""

    def __init__(self, base_url: str | None = None) -> None:
        self.base_url = None if base_url is None else checked_base_url(base_url)

    def server(self, operation: Operation) -> str:
        if self.base_url:
            return self.base_url
        if url := first_server(operation.servers):
            return url
        raise HTTPExecutionError(
            f"The document gives no whole server URL (it has {operation.servers[0] or '/'!r}). "
            "The host must set base_url or server_variables, or --api-url on the command line."
        )

    def build(self, operation: Operation, arguments: Mapping[str, Any]) -> BuiltRequest:
        """Raises `InvalidArguments` for a value that is missing or unknown, or that cannot be sent as it is."""
        draft = _Draft(operation)
        body, content = operation.request_body, None
        name = ""
        try:
            for name, parameter in operation.arguments.items():
                if (value := arguments.get(name)) is not None:
                    draft.add(parameter, _plain(value))
                elif parameter.required and (name not in arguments or parameter.location == "path"):
                    raise Unsendable("required")
            for name in arguments:
                if name == "body" and body:
                    value = _plain(arguments[name])
                    if value is not None or (
                        body.media.kind == "json" and (body.required or body.media.schema.nullable)
                    ):
                        content, content_type = encode_body(body.media, value, list(body.content.values()))
                        draft.headers.append(("Content-Type", content_type))
                elif name not in operation.arguments:
                    raise Unsendable(f"not a parameter of {operation.route}")
            name = "body"
            if body and body.required and content is None:
                raise Unsendable("required")
        except Unsendable as error:
            raise InvalidArguments([((name,), str(error))]) from None
        except UnicodeEncodeError:
            raise InvalidArguments([((name,), "expected valid Unicode text")]) from None
        return draft.finish(content)


class _Draft:
    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.path_values: dict[str, str] = {}
        self.query: list[tuple[str, str]] = []
        self.whole_query = ""
        self.cookies: list[tuple[str, str]] = []
        self.headers = [("Accept", operation.accept)]

    def add(self, parameter: Parameter, value: Any) -> None:
        name, location, style, explode = parameter.name, parameter.location, parameter.style, parameter.explode
        if media := parameter.media:
            if location == "querystring" and media.kind == "form":
                self._check_names(parameter, value if isinstance(value, dict) else ())
                self.whole_query = quote(form_text(media, value), safe="%&=+,$")
                return
            value = styles.to_json(value) if media.kind == "json" else styles.text(value)
        if location == "path" and value == "" and parameter.allow_reserved and self._is_inner_segment(name):
            self.path_values[name] = ""  # no segments at all, as for the parent of a top-level resource
        elif location == "path":
            written = self.path_values[name] = styles.path_text(name, value, style, explode, parameter.allow_reserved)
            if not written or _DOT_SEGMENT.search(unquote(written)):
                raise Unsendable("expected a path value that is not empty, and has no '.' or '..' segment")
        elif location == "header":
            self.headers.append((name, styles.header_text(value, style, explode)))
        elif location == "querystring":
            self.whole_query = styles.escape(styles.text(value))
        elif value != [] or parameter.required:
            if location == "cookie":
                esc = styles.cookie_text if style == "cookie" else styles.escape_cookie
            else:
                esc = (
                    styles.escape_but_reserved if parameter.allow_reserved and isinstance(value, str) else styles.escape
                )
            named = styles.pairs(name, value, style, explode, esc)
            if isinstance(value, dict):
                self._check_names(parameter, [key for key, _ in named])
            (self.cookies if location == "cookie" else self.query).extend(named)

    def _is_inner_segment(self, name: str) -> bool:
        return f"/{{{name}}}/" in template_of(self.operation).rstrip("/")

    def _check_names(self, parameter: Parameter, names: Any) -> None:
        """An exploded object's keys become parameters, so none may pose as another."""
        place = "cookie" if parameter.location == "cookie" else "query"
        for other in self.operation.parameters:
            if other is not parameter and other.location == place and other.name in names:
                raise Unsendable(f"expected no key {other.name!r}, which is another parameter")

    def finish(self, content: bytes | None) -> BuiltRequest:
        template, fixed = template_of(self.operation), query_of(self.operation)
        path = self._filled(template if template[:1] == "/" else f"/{template}")
        if "" in self.path_values.values():
            path = re.sub("//+", "/", path)
        query = styles.joined(self.query) if self.query else self.whole_query
        if fixed:
            given = {name for name, _ in self.query}
            kept = [
                self._filled(pair)
                for pair in fixed.split("&")
                if pair.partition("=")[0] not in given and self.path_values.keys() >= set(VARIABLE.findall(pair))
            ]
            query = "&".join(filter(None, [*kept, query]))
        if self.cookies:
            written = (f"{styles.escape(name)}={value}" for name, value in self.cookies)
            self.headers.append(("Cookie", "; ".join(written)))
        if len(path) + len(query) > _MAX_URL:
            raise InvalidArguments([((), f"expected a URL of at most {_MAX_URL} characters")])
        return BuiltRequest(self.operation.method, path, query, self.headers, content)

    def _filled(self, template: str) -> str:
        return VARIABLE.sub(lambda match: self.path_values[match[1]], template) if "{" in template else template


def _plain(value: Any) -> Any:
    """JSON values, for a host that passes models, enums or dates."""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)  # some models write 5.0 for 5, which no server takes for an integer
    if value is None or type(value) in (str, int, float, bool, bytes):
        return value
    if type(value) is dict:
        return {key: _plain(each) for key, each in value.items()}
    if type(value) is list:
        return [_plain(each) for each in value]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return to_jsonable_python(value)

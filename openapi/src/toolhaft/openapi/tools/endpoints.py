"""Resolves a generic call to one operation, and to that operation's own arguments."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from toolhaft.errors import InvalidArguments
from toolhaft.openapi.document.loader import VARIABLE
from toolhaft.openapi.document.models import Operation, Parameter
from toolhaft.openapi.document.templates import template_of
from toolhaft.openapi.errors import HTTPExecutionError
from toolhaft.openapi.http.styles import DELIMITERS
from toolhaft.openapi.tools.routes import fixed_query
from toolhaft.openapi.tools.typed import BoundOperation, ToolFactory
from toolhaft.schema import Parsed


def _refusal(problem: str, *where: str) -> InvalidArguments:
    return InvalidArguments([(where, problem)])


class Endpoints:
    """A path is matched against every operation, so that one which is left out cannot be reached as another."""

    def __init__(self, factory: ToolFactory, allowed: Collection[Operation]) -> None:
        self._factory = factory
        self._allowed = {each.route: each for each in allowed}

    def resolve(self, method: str, call: dict[str, Any]) -> tuple[BoundOperation, Parsed]:
        endpoint = call["endpoint"].strip().removeprefix(f"{method} ")
        if operation := self._allowed.get(f"{method} {endpoint}"):
            values: dict[str, Any] = {}
        else:
            operation, values = self._from_endpoint(method, endpoint)
        places = dict.fromkeys(values, "endpoint")
        for group in ("params", "headers"):
            for given, value in (call.get(group) or {}).items():
                name = _argument_name(operation, group, given)
                if name in values and str(values[name]) != str(value):
                    raise _refusal("given twice, with different values", group, given)
                values[name], places[name] = value, group
        if operation.request_body is None:
            if call.get("body") not in (None, {}, ""):  # models fill in every field that they are shown
                raise _refusal(f"{operation.route} takes no body", "body")
        elif "body" in call and (call["body"] is not None or operation.request_body.required):
            values["body"] = call["body"]
        bound = self._factory.bind(operation)
        try:
            return bound, bound.parse(values)
        except InvalidArguments as error:
            raise InvalidArguments(
                [(_placed(path, operation, places), text) for path, text in error.problems]
            ) from None

    @cached_property
    def _prefixes(self) -> list[str]:
        """What a model may put before a path: a server's URL, or that URL's own path."""
        servers = set()
        for operation in self._allowed.values():
            with suppress(HTTPExecutionError):
                servers.add(self._factory.executor.builder.server(operation))
        return ["", *sorted(servers | {urlsplit(each).path for each in servers}, key=len, reverse=True)]

    def _spellings(self, path: str) -> Iterator[str]:
        path = path if path[:1] == "/" or "://" in path else f"/{path}"
        for prefix in self._prefixes:
            if path.startswith(prefix + "/"):
                rest = path[len(prefix) :]
                yield from (rest, rest[:-1] if rest.endswith("/") else f"{rest}/")

    def _from_endpoint(self, method: str, endpoint: str) -> tuple[Operation, dict[str, Any]]:
        rest, _, fragment = endpoint.partition("#")
        path, _, query = rest.partition("?")
        pairs = parse_qsl(query, keep_blank_values=True) if query else []
        matches = (self._factory.router.match(method, each) for each in self._spellings(path))
        reached, texts = next((each for each in matches if each[0]), ([], ()))
        fitting = [each for each in reached if fixed_query(each) <= set(pairs)] or reached
        named = [each for each in fitting if each.path.partition("#")[2] == fragment]
        if fragment and not named and reached:
            raise _refusal("expected no '#'; write it as %23 in a value", "endpoint")
        most = max((len(fixed_query(each)) for each in named or fitting), default=0)
        best = [each for each in named or fitting if len(fixed_query(each)) == most and each.route in self._allowed]
        if not best:
            raise _refusal(
                f"no available operation is {method} {path[:200]}; find one with search_operations", "endpoint"
            )
        if len(best) > 1:
            choices = ", ".join(each.path for each in best[:10])
            raise _refusal(
                f"it fits several operations; give one of these, with values in params: {choices}", "endpoint"
            )
        operation = best[0]
        given: dict[tuple[str, str], list[str]] = {}
        for name, text in zip(VARIABLE.findall(template_of(operation)), texts, strict=True):
            if text != f"{{{name}}}":
                given["path", name] = [text]
        for name, text in pairs:
            if (name, text) not in fixed_query(operation):
                given.setdefault(("query", name), []).append(text)
        values = {
            name: _from_text(parameter, given.pop(parameter.key))
            for name, parameter in operation.arguments.items()
            if parameter.key in given
        }
        for _, name in given:
            raise _undeclared(operation, "params", name)
        return operation, values


def _from_text(parameter: Parameter, texts: list[str]) -> Any:
    """Validation would turn text into a number or a boolean, on a second attempt; a list must be split here."""
    if parameter.schema.type == "integer" and len(texts) == 1 and re.fullmatch(r"[0-9]{1,18}", texts[0]):
        return int(texts[0])
    if not any(each.items for each in parameter.schema.variants()):
        return texts[0] if len(texts) == 1 else texts
    if parameter.explode and parameter.location == "query":
        return texts
    return [item for text in texts for item in text.split(DELIMITERS.get(parameter.style, ","))]


def _group_of(parameter: Parameter) -> str:
    return "headers" if parameter.location == "header" else "params"


def _argument_name(operation: Operation, group: str, given: str) -> str:
    own = {name: each for name, each in operation.arguments.items() if _group_of(each) == group}
    wanted = given.lower() if group == "headers" else given
    name = given if given in own else next((name for name, each in own.items() if each.key[1] == wanted), None)
    if name is None:
        raise _undeclared(operation, group, given)
    return name


def _undeclared(operation: Operation, group: str, name: str) -> InvalidArguments:
    known = ", ".join(name for name, each in operation.arguments.items() if _group_of(each) == group) or "none"
    return _refusal(f"not declared by {operation.route}, whose {group} are: {known}", group, name[:100])


def _placed(path: tuple[str | int, ...], operation: Operation, places: dict[str, str]) -> tuple[str | int, ...]:
    parameter = operation.arguments.get(str(path[0])) if path else None
    return (places.get(str(path[0]), _group_of(parameter)), *path) if parameter else path

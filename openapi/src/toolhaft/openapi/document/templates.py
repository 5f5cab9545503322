"""Path templates: their parts, and a web framework's own notation as plain `{name}` ones."""

from __future__ import annotations

import re
from typing import TypeAlias

from msgspec.structs import replace

from toolhaft.openapi.document.models import Operation, Parameter, Schema

Declared: TypeAlias = dict[tuple[str, str], Parameter]
"""Parameters by their location and name."""

UNUSUAL = re.compile(r"/[:<]|\{[^{}]*[+*=:?]")
_VARIABLE = re.compile(r"\{([+*?]*)([^{}+*=:?]++)((?:[^{}]|\{[0-9,]+\})*)\}")
_SPANNING = ("+", "*", ":path", ":.*", ":.+")


def template_of(operation: Operation) -> str:
    """The path without the query or fragment that some documents use to tell operations apart."""
    return operation.path.partition("#")[0].partition("?")[0]


def query_of(operation: Operation) -> str:
    """The query that is written in its path."""
    return operation.path.partition("#")[0].partition("?")[2]


def plain_template(path: str, declared: Declared) -> tuple[str, Declared]:
    """Reads `:id`, `<int:id>`, `{id:[0-9]+}`, `{+id}`, `{id+}`, `{*id}`, `{id=shelves/*}` and `{?q}`.

    Gives the template, and the parameters with what the notation said of them.
    """
    parameters, shapes = dict(declared), []

    def plain(found: re.Match[str]) -> str:
        before, name, after = found.groups()
        if before == "?":
            return ""
        spans = before or after in _SPANNING or after[:1] == "="
        key = "path", name
        if ("path", found[0][1:-1]) in declared or (spans and key not in declared):
            return found[0]
        if spans:
            parameters[key] = replace(declared[key], allow_reserved=True)
        if after[:1] == "=":
            shapes.append(after[1:])
            parameters[key] = _shaped(parameters[key], after[1:])
        return f"{{{name}}}"

    # Operations may differ in these shapes alone, and a fragment keeps their routes apart.
    return "#".join([_VARIABLE.sub(plain, _with_braces(path, declared)), *shapes]), parameters


def _with_braces(path: str, declared: Declared) -> str:
    """Express's and Flask's variables. An undeclared one must be an id, as `/:analyze` is a real path too."""
    known = sorted((re.escape(name) for location, name in declared if location == "path"), key=len, reverse=True)
    names = "|".join([*known, r"(?:\w*(?:_id|Id|ID)|id)(?![^/])"])
    path = re.sub(rf"(?<=/):({names})\b(?:\(([^/{{}}]*)\)|([*+])|\?$)?", _braced, path)
    return re.sub(r"(?<=/)<(?:(\w+):)?(\w+)>", r"{\2:\1}", path)


def _braced(found: re.Match[str]) -> str:
    name, pattern, repeat = found.groups("")
    return f"{{{name}{repeat or f':{pattern}'}}}"


def _shaped(parameter: Parameter, shape: str) -> Parameter:
    pattern = re.escape(shape).replace(r"\*\*", ".+").replace(r"\*", "[^/]+")
    schema = {"allOf": [parameter.schema.raw], "pattern": f"^{pattern}$"}
    return replace(parameter, schema=Schema(schema, parameter.schema.resolver))

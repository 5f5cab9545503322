"""Path templates that are written in a web framework's own notation, as plain `{name}` ones."""

from __future__ import annotations

import re
from typing import TypeAlias

from msgspec.structs import replace

from toolhaft.openapi.document.models import Parameter, Schema

Declared: TypeAlias = dict[tuple[str, str], Parameter]
"""Parameters by their location and name."""

UNUSUAL = re.compile(r"/:|\{[^{}]*[+*=:?]")
_VARIABLE = re.compile(r"\{([+*?]*)([^{}+*=:]++)((?:[^{}]|\{[0-9,]+\})*)\}|(?<=/):(\w+)")


def plain_template(path: str, declared: Declared) -> tuple[str, Declared]:
    """Reads `:id`, `{id:[0-9]+}`, `{+id}`, `{id+}`, `{*id}`, `{id=shelves/*}` and `{?q}`.

    Gives the template, and the parameters with what the notation said of them.
    """
    parameters, shapes = dict(declared), []

    def plain(found: re.Match[str]) -> str:
        before, name, after, after_colon = found.groups()
        if after_colon:
            return f"{{{after_colon}}}" if ("path", after_colon) in declared else found[0]
        if before == "?":
            return ""
        if ("path", found[0][1:-1]) in declared or (key := ("path", name)) not in declared:
            return found[0]
        if before or after in ("+", "*", ":path", ":.*", ":.+") or after[:1] == "=":
            parameters[key] = replace(declared[key], allow_reserved=True)
        if after[:1] == "=":
            shapes.append(after[1:])
            parameters[key] = _shaped(parameters[key], after[1:])
        return f"{{{name}}}"

    # Operations may differ in these shapes alone, and a fragment keeps their routes apart.
    return "#".join([_VARIABLE.sub(plain, path), *shapes]), parameters


def _shaped(parameter: Parameter, shape: str) -> Parameter:
    pattern = re.escape(shape).replace(r"\*\*", ".+").replace(r"\*", "[^/]+")
    schema = {"allOf": [parameter.schema.raw], "pattern": f"^{pattern}$"}
    return replace(parameter, schema=Schema(schema, parameter.schema.resolver))

"""Finds an argument in a tool's schema, for `policy check`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from toolhaft import ToolSpec
from toolhaft.policy.sections import suggestion


def schemas_at(spec: ToolSpec, path: Sequence[str], *, through_lists: bool = False) -> list[dict[str, Any]]:
    """Each form that the argument at `path` may have, bound arguments included. With none, the tool lacks it."""
    root = spec.parameters.arguments.full_schema
    forms = list(_forms(root, [root], through_lists))
    for step in path:
        members = [form["properties"][step] for form in forms if step in form.get("properties", {})]
        forms = list(_forms(root, members or [free for form in forms for free in _free_members(form)], through_lists))
    return forms


def lack(spec: ToolSpec, path: Sequence[str], *, through_lists: bool = False) -> str | None:
    """A sentence that says that the tool has no such argument, or None if it has."""
    for length in range(1, len(path) + 1):
        if not schemas_at(spec, path[:length], through_lists=through_lists):
            above = schemas_at(spec, path[: length - 1], through_lists=through_lists)
            advice = suggestion(path[length - 1], {name for form in above for name in form.get("properties", {})})
            if path[0] != "body" and any(form for form in schemas_at(spec, ["body", *path])):
                advice = f"; did you mean {'.'.join(['body', *path])!r}?"
            return f"{spec.name} has no argument {'.'.join(path)!r}{advice}"
    return None


def _free_members(form: dict[str, Any]) -> list[Any]:
    """The schemas of members that are not listed. An object that lists some is taken to list all, unless it says so."""
    if "object" not in types_of(form):
        return []
    patterns = form.get("patternProperties", {})
    return [*patterns.values(), form.get("additionalProperties", not (patterns or "properties" in form))]


def types_of(form: dict[str, Any]) -> list[str]:
    kinds = form.get("type", ["object", "array", "string", "number", "boolean", "null"])
    return [kinds] if isinstance(kinds, str) else kinds


def _forms(root: dict[str, Any], schemas: list[Any], through_lists: bool) -> Iterator[dict[str, Any]]:
    """`schemas`, with references followed and unions taken apart."""
    queue, seen = list(schemas), set()
    for schema in queue:
        if schema is True:
            yield {}
        elif isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            parts = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
            if "$ref" in schema:
                parts.append(_referred_to(root, schema["$ref"]))
            if through_lists and "array" in types_of(schema) and "type" in schema:
                parts += [schema.get("items", True), *schema.get("prefixItems", ())]
            queue += parts
            if not parts or "properties" in schema:
                yield schema


def _referred_to(root: Any, reference: str) -> Any:
    """What a pointer within the schema leads to. Any other reference may lead to anything."""
    if reference != "#" and not reference.startswith("#/"):
        return True
    try:
        for step in reference.split("/")[1:]:
            root = root[int(step) if isinstance(root, list) else unquote(step).replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError):
        return True
    return root

"""An entry of the section, and what all the entries that match one tool add up to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from pydantic import field_validator, model_validator

from toolhaft import ToolSpec
from toolhaft.policy.patterns import ToolSet
from toolhaft.policy.provenance.paths import Path, loose_path, shared
from toolhaft.policy.sections import Names, Section

# In an object with free keys, these name a field. Any other key may be the very thing that is acted on.
_FIELD_NAMES = frozenset(
    ["address", "bcc", "cc", "email", "id", "name", "path", "recipient", "recipients", "to", "type", "url", "value"]
)


class Entry(Section):
    """What one tool's results are trusted in, and which of its arguments are checked."""

    check: Names | None = None
    """The arguments whose values must be vouched for, or `always` to ask about each call. Without it the tool only
    reads."""
    trust: Names = ()
    """The parts of the result that no outsider can write, or `all`."""
    secret: Names = ()
    """The parts of the result that no call may carry unasked, or `all`."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_empty_check(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("check", ()) is None:
            raise ValueError("check has no value; give a list of arguments or always, or leave it out for a read")
        return data

    @field_validator("check", "trust", "secret")
    @classmethod
    def _refuse_what_cannot_match(cls, paths: tuple[str, ...], info: Any) -> tuple[str, ...]:
        own, other = ("always", "all") if info.field_name == "check" else ("all", "always")
        for path in paths:
            if path == other or (path == own and len(paths) > 1):
                raise ValueError(f"{info.field_name} takes a list of paths, or {own} alone")
            if "" in path.split(".") or any(sign in path for sign in "*[],"):
                raise ValueError(f"{path!r} is not a path; write names with dots between them, as in items.id")
        return paths


class Labels:
    """How provenance treats one tool."""

    def __init__(self, spec: ToolSpec, section: Sequence[tuple[ToolSet, Entry]]) -> None:
        entries = [entry for tools, entry in section if spec.name in tools]
        checks = dict.fromkeys(path for entry in entries for path in entry.check or ())
        self.acts = not entries or any(entry.check is not None for entry in entries)
        self.checked = {path: loose_path(path) for path in checks if path != "always"}
        trusts = [set(map(_steps, entry.trust)) for entry in entries]
        self.trusted = reduce(shared, trusts) if trusts else set()
        self.secret = {path: () if path == "all" else loose_path(path) for entry in entries for path in entry.secret}
        properties = spec.schema.get("properties", {})
        self.defaults = {
            name: each["default"] for name, each in properties.items() if isinstance(each, dict) and "default" in each
        }
        self._fields = {*_FIELD_NAMES, *_declared(spec.schema), *(step for path in checks for step in path.split("."))}
        self.always: str | None = None
        """Why each call is asked about, if it is."""
        if not entries:
            self.always = f"{spec.name} has no entry under provenance, so each call is asked about."
        elif "always" in checks:
            self.always = f"Each call of {spec.name} is asked about."
        elif any(spec.name in tools.patterns and entry.check for tools, entry in section) and self._misses(spec):
            self.always = f"{spec.name} has none of the arguments that provenance checks: {', '.join(checks)}."

    def is_value(self, key: str) -> bool:
        """Whether the model chose this key of an argument, and not the tool's author."""
        return key not in self._fields

    def _misses(self, spec: ToolSpec) -> bool:
        schema = spec.parameters.arguments.full_schema
        names = {loose_path(name)[0] for name in schema.get("properties", ())}
        is_closed = bool(names) and not schema.get("additionalProperties")
        return is_closed and names.isdisjoint(path[0] for path in self.checked.values())


def _steps(path: str) -> Path:
    return () if path == "all" else tuple(path.split("."))


def _declared(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(properties := schema.get("properties"), dict):
        yield from properties
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _declared(part)

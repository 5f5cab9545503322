"""OpenAPI's schemas as JSON Schema 2020-12, as a request sees them. Each named schema is converted once."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from msgspec import Struct

from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.document.shapes import BROKEN, flag, mapping, sequence
from toolhaft.openapi.errors import InvalidSpecError
from toolhaft.openapi.schemas.keywords import COPIERS, usable_pattern
from toolhaft.openapi.schemas.merging import Merger
from toolhaft.openapi.schemas.subtypes import Subtypes

Json: TypeAlias = dict[str, Any]

DEFS = "#/$defs/"
_NESTING = {"properties", "required", "items", "additionalProperties", "oneOf", "anyOf", "allOf", "not"}
_NESTING |= {"prefixItems", "patternProperties", "nullable", "x-nullable"}
_CONSTRAINTS = (COPIERS.keys() | _NESTING) - {"description", "default", "example", "examples", "deprecated"}
_CONSTRAINTS -= {"nullable", "x-nullable", "type"}
_LINKING = {"$ref", "discriminator", *_NESTING}
_ILLEGAL = re.compile(r"[^A-Za-z0-9_.-]+")


class Converted(Struct):
    schema: Json
    uses: tuple[str, ...]
    """The definitions that it refers to directly."""


class Definitions:
    """The schemas of one document. What it returns is shared, and must not be changed."""

    def __init__(self, resolver: ReferenceResolver, with_subtypes: bool = True) -> None:
        self._resolver = resolver
        self._merger = Merger(resolver)
        self._names: dict[int, str] = {}
        self._raw: dict[str, Any] = {}
        self._converted: dict[str, Converted] = {}
        self._sound: set[str] = set()
        self._subtypes = Subtypes(resolver)
        # Tries a subtype out apart, since converting it here may lead back to its base.
        self._trial = Definitions(resolver, with_subtypes=False) if with_subtypes else None

    def convert(self, raw: Any) -> Converted:
        """`raw` with its top level written out. Raises if it, or anything that it reaches, is broken."""
        if type(raw) is dict and _LINKING.isdisjoint(raw):  # as nearly every parameter is
            return Converted(self._plain(raw, []), ())
        ref = raw.get("$ref") if type(raw) is dict and len(raw) == 1 else None
        converted = self[self._name_of(ref)] if isinstance(ref, str) else self._whole(raw)
        if converted.uses:
            self._sound.update(self.reachable(converted.uses, self._sound))
        return converted

    def __getitem__(self, name: str) -> Converted:
        if name not in self._converted:
            try:
                self._converted[name] = self._whole(self._raw[name])
            except InvalidSpecError as error:
                raise InvalidSpecError(f"in schema {name}: {error}") from None
        return self._converted[name]

    def reachable(self, names: Iterable[str], stop_at: Iterable[str] = ()) -> list[str]:
        """`names` and all that they lead to, nearest first."""
        found = [name for name in dict.fromkeys(names) if name not in stop_at]
        seen = set(found)
        for name in found:
            for used in self[name].uses:
                if used not in seen and used not in stop_at:
                    seen.add(used)
                    found.append(used)
        return found

    def _whole(self, raw: Any) -> Converted:
        uses: list[str] = []
        if type(raw) is not dict:
            return Converted(self._schema(raw, uses), ())
        merged = self._merger.merged(raw)
        if "discriminator" in merged and merged.keys().isdisjoint(("oneOf", "anyOf")):
            merged = self._with_subtypes(raw, merged)
        return Converted(self._plain(merged, uses), tuple(uses))

    def _with_subtypes(self, raw: Json, merged: Json) -> Json:
        """A base type with its subtypes as alternatives. As in the standard, only the base's own rules must hold."""
        if "discriminator" not in raw:  # a subtype, which inherits it, or a mere note on the base
            ref = _sole_reference(raw)
            raw = self._resolver.resolve({"$ref": ref}) if ref and id(raw) not in self._names else {}
        if not (self._trial and isinstance(raw, dict) and "discriminator" in raw):
            return merged
        sound = []
        for subtype in self._subtypes.of(raw):
            with suppress(*BROKEN):  # a broken subtype must not cost the operation
                self._trial.convert(subtype)
                sound.append(subtype)
        if not sound:
            return merged
        opened = {key: value for key, value in merged.items() if key != "additionalProperties" or value}
        return {**opened, "anyOf": [*sound, {"type": "object", "description": "Any other kind."}]}

    def _name_of(self, ref: str) -> str:
        return self._register(self._resolver.lookup(ref), ref)

    def _register(self, raw: Any, ref: str) -> str:
        if id(raw) not in self._names:
            stem = name = _ILLEGAL.sub("_", ref.rpartition("/")[2]) or "schema"
            if name in self._raw:
                name = f"{stem}_{len(self._raw)}"
            self._names[id(raw)], self._raw[name] = name, raw
        return self._names[id(raw)]

    def _schema(self, raw: Any, uses: list[str]) -> Json:
        if type(raw) is not dict:
            return {"not": {}} if raw is False else {}  # anything else here constrains nothing
        if "$ref" not in raw and "allOf" not in raw:
            return self._plain(raw, uses)
        parts = _parts(raw)
        if ref := _sole_reference(raw):
            name = self._name_of(ref)
            notes = {key: value for each in reversed(parts) for key, value in each.items()}
            notes = {key: value for key, value in notes.items() if key not in ("type", "allOf")}
        else:
            # Merged later, as a definition of its own, since a member may lead back to here.
            refs = [each["$ref"] for each in parts if isinstance(each.get("$ref"), str)]
            name, notes = self._register(raw, refs[0] + "_with" if refs else "merged"), {}
        uses.append(name)
        return self._plain(notes, uses, {"$ref": DEFS + name})

    def _plain(self, raw: Json, uses: list[str], out: Json | None = None) -> Json:
        out = out or {}
        nested = False
        for key, value in raw.items():
            if copier := COPIERS.get(key):
                copier(out, key, value, raw)
            elif key in _NESTING:
                nested = True
        if not nested:
            return out
        read_only = self._add_object(out, raw, uses)
        self._add_array(out, raw, uses)
        self._add_unions(out, raw, uses)
        for member in out.get("anyOf", ()) if read_only else ():
            if "required" in member:
                member["required"] = [name for name in member["required"] if name not in read_only]
        return _or_null(out) if flag(raw.get("nullable", raw.get("x-nullable"))) else out

    def _add_object(self, out: Json, raw: Json, uses: list[str]) -> set[str]:
        """Gives the read-only fields, which it leaves out."""
        read_only = set()
        required = raw.get("required")
        required = dict.fromkeys(map(str, required)) if type(required) is list else {}
        if "properties" in raw:
            out.setdefault("type", "object")
            properties = out["properties"] = {}
            for name, each in self._resolver.mapping(raw["properties"], "properties").items():
                if type(each) is dict:
                    if self._is_read_only(each):
                        required.pop(name, None)
                        read_only.add(name)
                        continue
                    if each.get("required") is True:  # as JSON Schema once had it
                        required[name] = None
                elif each is not None and type(each) is not bool:  # a keyword that slipped in among the fields
                    continue
                properties[name] = self._schema(each, uses)
        if required:
            out["required"] = list(required)
        if (extra := raw.get("additionalProperties")) is not None:
            out["additionalProperties"] = self._schema(extra, uses) if type(extra) is dict else flag(extra)
        if patterns := mapping(raw.get("patternProperties"), "patternProperties"):
            usable = {key: self._schema(each, uses) for key, each in patterns.items() if usable_pattern(key) == key}
            out["patternProperties"] = usable
            if len(usable) < len(patterns):
                out.pop("additionalProperties", None)
        return read_only

    def _is_read_only(self, raw: Json) -> bool:
        if "readOnly" not in raw and ("$ref" in raw or "allOf" in raw):
            raw = self._merger.merged(raw)
        return "readOnly" in raw and flag(raw["readOnly"])

    def _add_array(self, out: Json, raw: Json, uses: list[str]) -> None:
        items = raw.get("items")
        if fixed := items if type(items) is list else raw.get("prefixItems"):
            out["prefixItems"] = [self._schema(each, uses) for each in sequence(fixed, "prefixItems")]
        if type(items) is dict or items is False:
            out["items"] = items is not False and self._schema(items, uses)

    def _add_unions(self, out: Json, raw: Json, uses: list[str]) -> None:
        # The members of a real oneOf often overlap, and the server then takes what a validator would refuse.
        for key in ("oneOf", "anyOf"):
            if members := raw.get(key):
                union = [self._schema(each, uses) for each in sequence(members, key)]
                if out.setdefault("anyOf", union) is not union:
                    out["allOf"] = [{"anyOf": union}]
        if members := raw.get("allOf"):
            out["allOf"] = [*out.get("allOf", ()), *(self._schema(each, uses) for each in members)]
        if type(raw.get("not")) is dict and raw["not"].keys() <= {"enum", "const", "required", "type", "pattern"}:
            out["not"] = self._schema(raw["not"], uses)


def _parts(raw: Json) -> list[Json]:
    return [each for each in (raw, *sequence(raw.get("allOf"), "allOf")) if isinstance(each, dict)]


def _sole_reference(raw: Json) -> str | None:
    """The one schema that `raw` refers to, if it adds only notes to it."""
    parts = _parts(raw)
    refs = [each["$ref"] for each in parts if isinstance(each.get("$ref"), str)]
    adds = ((_CONSTRAINTS & each.keys()) - {"allOf"} or (each is not raw and "allOf" in each) for each in parts)
    return refs[0] if len(refs) == 1 and not any(adds) else None


def _or_null(schema: Json) -> Json:
    if schema.keys() & {"$ref", "allOf", "const", "not"} or ("anyOf" in schema and "type" in schema):
        notes: Json = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return {**notes, "anyOf": [schema, {"type": "null"}]}
    if "anyOf" in schema:
        schema["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    if "type" in schema:
        types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        schema["type"] = list(dict.fromkeys([*types, "null"]))
    if None not in schema.get("enum", [None]):
        schema["enum"] = [*schema["enum"], None]
    return schema

"""Follows `$ref`, within a document and across its files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urljoin

from toolhaft.openapi.document.deferred import Deferred, built, filled_in
from toolhaft.openapi.document.files import Files
from toolhaft.openapi.document.identifiers import replace_ids_with_pointers, steps_of
from toolhaft.openapi.document.shapes import mapping, sequence
from toolhaft.openapi.errors import InvalidSpecError, SpecLoadError


def mappings_in(value: Any) -> Iterator[dict[str, Any]]:
    """Each dict inside `value`, once."""
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list) and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, dict):
                yield value
            waiting.extend(value.values() if isinstance(value, dict) else value)


class ReferenceResolver:
    """Looks references up when they are needed, so a broken one harms only what uses it.

    A reference that depends on a schema's `$id` becomes a plain pointer, in `raw_spec` itself.
    """

    def __init__(self, raw_spec: dict[str, Any], files: Files | None = None) -> None:
        self._files = files or Files()
        self._documents: dict[str, Any] = {self._files.uri: raw_spec}
        if isinstance(own_name := raw_spec.get("$self"), str):
            self._documents[urljoin(self._files.uri, own_name)] = raw_spec
        self._targets: dict[str, Any] = {}
        self._anchors: dict[int, dict[str, Any]] = {}
        self._follows_ids = str(raw_spec.get("openapi")).strip().startswith(("3.1", "3.2"))
        if self._follows_ids and self._files.may_mention(b"$id"):
            replace_ids_with_pointers(filled_in(raw_spec), self._files.uri)

    def resolve(self, data: Any) -> Any:
        """What `data` refers to, under any keys written beside the `$ref`; or `data` itself."""
        if type(data) is not dict or "$ref" not in data:
            return data
        seen: tuple[str, ...] = ()
        while type(data) is dict and isinstance(ref := data.get("$ref"), str):
            if ref in seen:
                raise InvalidSpecError(f"$ref {ref!r} leads back to itself")
            seen += (ref,)
            target = self.lookup(ref)
            if len(data) > 1 and type(target) is dict:
                target = target | {key: value for key, value in data.items() if key != "$ref"}
            data = target
        return data

    def mapping(self, data: Any, what: str) -> dict[str, Any]:
        """As `resolve`, where only a mapping will do. `what` names it in the error."""
        return data if type(data) is dict and "$ref" not in data else mapping(self.resolve(data), what)

    def sequence(self, data: Any, what: str) -> list[Any]:
        """As `mapping`, for a list."""
        return data if type(data) is list else sequence(self.resolve(data), what)

    def lookup(self, ref: str) -> Any:
        """The value that `ref` points at. A relative reference starts from the main file."""
        if ref not in self._targets:
            location, _, fragment = ref.partition("#")
            try:
                document = self._document(urljoin(self._files.uri, location) if location else self._files.uri)
                self._targets[ref] = self._find(document, unquote(fragment))
            except SpecLoadError as error:
                raise InvalidSpecError(f"$ref cannot be followed: {error}") from None
            except (LookupError, TypeError, ValueError):
                raise InvalidSpecError(f"$ref {ref!r} points at nothing") from None
        return self._targets[ref]

    def _find(self, document: Any, fragment: str) -> Any:
        if fragment and fragment[0] != "/":
            if id(document) not in self._anchors:
                named = (each for each in mappings_in(filled_in(document)) if isinstance(each.get("$anchor"), str))
                self._anchors[id(document)] = {each["$anchor"]: each for each in named}
            return self._anchors[id(document)][fragment]
        steps = steps_of(fragment)
        return filled_in(self._walk(document, steps), len(steps))

    def _walk(self, value: Any, steps: list[str]) -> Any:
        for step in steps:
            if isinstance(value, dict) and step not in value:
                value = self.resolve(value)  # as in `schemas: {$ref: index.yaml}`
            holder, value = value, value[int(step) if isinstance(value, list) else step]
            if type(value) is Deferred:
                holder[step] = value = built(value)
        return value

    def _document(self, uri: str) -> Any:
        if uri not in self._documents:
            try:
                self._documents[uri] = filled_in(self._files.referenced(uri))
            except SpecLoadError as error:
                self._documents[uri] = error
            if self._follows_ids and isinstance(self._documents[uri], dict):
                replace_ids_with_pointers(self._documents[uri], uri)
            # Made absolute once, so that a value means the same wherever it is carried.
            for holder in mappings_in(self._documents[uri]):
                if isinstance(ref := holder.get("$ref"), str):
                    holder["$ref"] = urljoin(uri, ref)
        if isinstance(document := self._documents[uri], SpecLoadError):
            raise document.with_traceback(None)
        return document

    def paths_of(self, document: dict[str, Any]) -> dict[str, Any]:
        """Azure keeps the paths that differ only in their query under a key of its own."""
        paths, more = (self.mapping(document.get(key), key) for key in ("paths", "x-ms-paths"))
        apart = {f"{path}#x-ms" if path in paths else path: item for path, item in more.items()}
        return paths | apart if apart else paths

    def close(self) -> None:
        """Drop the connections that fetched files. Later look-ups open new ones."""
        self._files.close()

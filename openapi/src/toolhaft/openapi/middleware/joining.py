"""Finds the list in a reply, and makes one body of several pages without losing what any of them holds."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any, TypeAlias

from toolhaft.openapi.middleware.paging import POINTERS, plain

Path: TypeAlias = tuple[str, ...]

_ITEM_KEYS = ("items", "data", "results", "entries", "value", "records", "values", "content")
_ASIDE = re.compile(r"links|sort|included|(error|warning)(s|messages)")
_SIZES = ("count", "resultcount", "numberofelements", "returnedresults")
# A field is about its page, and is no data, if its name has only these words or has one of these endings.
_PAGE_WORDS = """
    page pages paging pagination pageable per current cursor cursors marker offset skip limit max start end from to
    first last next prev previous before after latest oldest self is has more done empty number of total index
    result results items elements size estimate remaining quota rate meta metadata info links stream
    request response trace correlation id etag took elapsed duration latency timing timings now updated
    chunk expand queries num no position returned transaction date score
"""
_PAGE_NAME = re.compile(
    rf"(?!(id|items?|results?|info|response) $)(({'|'.join(_PAGE_WORDS.split())}) )+"
    r"|(.* )?(count|token|cursor|link|url|uri|href|time|timestamp|ts|ms|at) "
    r"|(.* )?(request id|metadata|odata context|search information) "
)


class PagesDifferError(Exception):
    """Two pages give a field different values, and one body cannot hold both."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"the next page has another `{'.'.join(path)}`, so it was not joined")


def list_paths(body: Any, named: str | None, url_path: str) -> list[Path]:
    """Where a reply may hold its list, at most one object down. Several, if nothing says which it is."""
    if not isinstance(body, dict):
        return [()] if isinstance(body, list) else []
    outer: list[Path] = [(key,) for key, value in body.items() if isinstance(value, list)]
    holders = {key: value for key, value in body.items() if isinstance(value, dict) and not _about_page(key)}
    inner: list[Path] = [(key, name) for key in holders for name, each in holders[key].items() if type(each) is list]
    if named:
        return [path for path in outer + inner if path[-1] == named][:1]
    likely = [[path for path in paths if not _ASIDE.fullmatch(plain(path[-1]))] for paths in (outer, inner)]
    paths = likely[0] or likely[1] or outer
    paths = next(filter(None, ([path for path in paths if path[-1] == key] for key in _ITEM_KEYS)), paths)
    segments = set(map(plain, url_path.split("/"))) - {""}
    return [path for path in paths if plain(path[0]) in segments] or [path for path in paths if at(body, path)] or paths


def at(body: Any, path: Path) -> Any:
    for key in path:
        body = body.get(key) if isinstance(body, dict) else None
    return body


class Joined:
    """The pages so far. Lists are joined, objects are merged, and fields about a page are the last page's."""

    def __init__(self, body: Any, path: Path) -> None:
        self._first, self._body, self._path = body, body, path
        self.items: list[Any] = list(at(body, path))
        self._sizes = self._sizes_in(body)

    @property
    def is_named_as_a_list(self) -> bool:
        return not self._path or self._path[-1] in _ITEM_KEYS

    def items_of(self, body: Any) -> list[Any] | None:
        """A later page's list. Google leaves out an empty one, but so does an error that is sent as a 200."""
        if isinstance(found := at(body, self._path), list):
            return found
        if not (self._path and isinstance(body, dict)):
            return None
        return [] if all(_about_page(key) or body[key] in (None, self._first.get(key)) for key in body) else None

    def add(self, body: Any, items: list[Any]) -> None:
        self._body = self._merged(self._body, body, (), bool(items))
        self._sizes &= self._sizes_in(body) if items else self._sizes
        self.items += items

    def value(self, most: int) -> Any:
        items = self.items[:most]
        if not self._path:
            return items
        body = _flattened(self._body)
        at(body, self._path[:-1])[self._path[-1]] = items
        for *holder, key in self._sizes:
            at(body, tuple(holder))[key] = len(items)
        return body

    def _merged(self, old: Any, new: Any, path: Path, has_items: bool) -> Any:
        """A list becomes a tuple of each page's, since only the last page shows whether they are all the same."""
        if isinstance(old, dict) and isinstance(new, dict | None):
            new, merged = new or {}, {}
            for key in old | new:
                if key in old and plain(key) not in POINTERS:
                    merged[key] = self._merged(old[key], new.get(key), (*path, key), has_items)
                elif key in new:
                    merged[key] = new[key]
            return merged
        if old is None or new is None or (new == [] and isinstance(old, list | tuple)):
            return new if old is None else old
        if isinstance(old, list | tuple) and isinstance(new, list) and (path == self._path or _adds_up(path, new)):
            return (*old, new) if isinstance(old, tuple) else (old, new) if old else new
        if old == new or any(map(_about_page, path)):
            return new
        if has_items:
            raise PagesDifferError(path)
        return old  # what an empty page says, such as "No records", is not true of the list

    def _sizes_in(self, body: Any) -> set[Path]:
        """The fields that count this page's items, and so must count the joined ones."""
        holders = [path for path in (self._path[:-1], ("meta",)) if isinstance(at(body, path), dict)]
        fields = [(*path, key) for path in holders for key in at(body, path) if plain(key) in _SIZES]
        return {path for path in fields if at(body, path) == len(at(body, self._path) or ())}


def _about_page(name: str) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[:100])
    return bool(_PAGE_NAME.fullmatch("".join(f"{word.lower()} " for word in words)))


def _adds_up(path: Path, values: list[Any]) -> bool:
    """Not a page's own links, nor numbers such as a range or a bounding box."""
    return plain(path[-1]) != "links" and not all(type(each) in (int, float) for each in values)


def _flattened(value: Any) -> Any:
    if isinstance(value, tuple):
        return value[0] if value.count(value[0]) == len(value) else list(chain(*value))
    return {key: _flattened(each) for key, each in value.items()} if isinstance(value, dict) else value

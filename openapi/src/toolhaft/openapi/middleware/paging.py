"""Finds a page's items, and the URL of the page after it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

import httpx

from toolhaft.openapi.http.exchange import with_query_value

_ITEM_KEYS = ("items", "data", "results", "entries", "value", "records", "values")
_CURSOR_PARAMETERS = (
    *("cursor", "pagetoken", "nexttoken", "nextpagetoken", "nextcursor", "startcursor", "continuationtoken"),
    *("paginationtoken", "marker", "continue", "after", "page", "offset"),
)
_CURSOR_FIELDS = (
    *("nextcursor", "nextpagetoken", "nexttoken", "nextmarker", "continuationtoken", "continue", "endcursor"),
    *("nextpage", "nextoffset", "next", "cursor", "after"),
)
_LINK_FIELDS = ("next", "nexturl", "nextlink", "odatanextlink", "nextpage", "nextpageurl", "nextpageuri")
_ENVELOPES = {"links", "meta", "metadata", "paging", "pagination", "pageinfo", "responsemetadata", "cursors", "page"}


def _key(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def items_key(body: Any, named: str | None) -> str | None:
    """Which field of a reply holds its list."""
    lists = [key for key, value in body.items() if isinstance(value, list)] if isinstance(body, dict) else []
    usual = [key for key in ([named] if named else _ITEM_KEYS) if key in lists]
    return usual[0] if usual else lists[0] if len(lists) == 1 and not named else None


class Page:
    """One reply, and how to ask for the next. `declared` are the operation's query parameters."""

    def __init__(
        self, response: httpx.Response, body: Any, items: list[Any], declared: Collection[str], first_page: int
    ) -> None:
        self._first_page = first_page
        self._response = response
        self._url = response.request.url
        self._items = items
        self._facts = dict(reversed(list(_facts(body))))
        self._parameters = {_key(name): name for name in (*declared, *self._url.params)}

    def next_link(self, first_size: int) -> str | None:
        if link := self._response.links.get("next", {}).get("url"):
            return link
        more = self._fact("hasmore", "hasnextpage", "hasnext", "more")
        if more is False or self._fact("islast") is True or self._response.links.keys() & {"prev", "first", "last"}:
            return None
        for field in _LINK_FIELDS:
            link = self._facts.get(field)
            link = link.get("href") if isinstance(link, dict) else link
            if isinstance(link, str) and re.match(r"https?://|/.*\?|\?", link):
                return link
        if cursor := self._cursor(more):
            return str(with_query_value(self._url, *cursor))
        said_last = any(field in self._facts for field in (*_LINK_FIELDS, *_CURSOR_FIELDS)) and not more
        counted = None if said_last or not self._items else self._counted(first_size, bool(more))
        return str(with_query_value(self._url, *counted)) if counted else None

    def _fact(self, *fields: str) -> Any:
        return next((self._facts[field] for field in fields if self._facts.get(field) not in (None, "")), None)

    def _parameter(self, *keys: str) -> str | None:
        return next((self._parameters[key] for key in keys if key in self._parameters), None)

    def _number(self, name: str | None) -> int | None:
        value = self._url.params.get(name, "") if name else ""
        return int(value) if value.isdecimal() else None

    def _cursor(self, more: Any) -> tuple[str, Any] | None:
        for field in _CURSOR_FIELDS:
            if (value := self._facts.get(field)) and type(value) in (str, int):
                name = self._parameter(field, field.removeprefix("next"), *_CURSOR_PARAMETERS)
                return (name, value) if name else None
        last = self._items[-1] if self._items else None
        if more and isinstance(last, dict) and "id" in last and (name := self._parameter("startingafter", "after")):
            return name, last["id"]
        return None

    def _counted(self, first_size: int, more: bool) -> tuple[str, int] | None:
        size = len(self._items)
        total = self._fact("total", "totalcount", "totalresults", "totalitems", "totalelements")
        pages = self._fact("totalpages", "pages", "pagecount", "lastpage")
        # A server may cap the size that was asked for, so only a page shorter than the first is surely the last.
        if size < first_size and not more:
            return None
        if name := self._parameter("offset", "skip", "startat"):
            offset = (self._number(name) or 0) + size
            return None if type(total) is int and offset >= total else (name, offset)
        if name := self._parameter("page", "pagenumber", "pageno"):
            page = self._number(name)
            if page is None:
                stated = self._fact("page", "currentpage", "pagenumber", "number")
                page = stated if type(stated) is int else self._first_page
            done = page + 1 - min(self._first_page, page)
            last = done >= pages if type(pages) is int else type(total) is int and done * first_size >= total
            return None if last and not more else (name, page + 1)
        return None


def _facts(body: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The fields of a reply and of its paging envelopes, outermost first."""
    fields = [(_key(name), value) for name, value in body.items()] if isinstance(body, dict) else []
    yield from ((key, value) for key, value in fields if not (key in _ENVELOPES and isinstance(value, dict)))
    for key, value in fields:
        if key in _ENVELOPES and depth < 2:
            yield from _facts(value, depth + 1)

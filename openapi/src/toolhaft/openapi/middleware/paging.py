"""Finds the URL of the page after this one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import httpx

from toolhaft.openapi.document.models import Schema
from toolhaft.openapi.http.exchange import with_query_value
from toolhaft.openapi.middleware.keyset import KEYSET_PARAMETERS, Keyset

_CURSOR_PARAMETERS = (
    *("cursor", "pagetoken", "nexttoken", "nextpagetoken", "nextcursor", "startcursor", "continuationtoken"),
    *("paginationtoken", "marker", "continue", "after", "page", "offset"),
)
_OPAQUE_FIELDS = (
    *("nextcursor", "nextpagecursor", "nextpagetoken", "nexttoken", "nextmarker"),
    *("continuationtoken", "nextcontinuationtoken", "continue"),
)
# Each of these is sent back under its own name.
_RETURNED_FIELDS = ("pagetoken", "paginationtoken", "continuation", "bookmark", "marker", "scrollid")
_LIKELY_POINTER = re.compile(r"next(page)?(key|id|batch|start|offset|index|after)?|aftercursor|lastevaluatedkey")
# Parameters that move through a list, in ways that differ too much between APIs to follow. The second kind may instead
# be a filter, such as a date.
_POSITIONS = ("startindex", "startafter", "maxid", "minid", "untilid", "lastid", "fromid", "olderthan")
_LIKELY_POSITIONS = ("start", "from", "since", "first", "p")
_CURSOR_FIELDS = (*_OPAQUE_FIELDS, "endcursor", "nextpage", "nextoffset", "next", "cursor", "after")
_URL_FIELDS = ("nexturl", "nextlink", "odatanextlink", "nextpageurl", "nextpageuri", "nextrecordsurl")
_LINK_FIELDS = ("next", *_URL_FIELDS, "nextpage")
_LINK = re.compile(r"https?://|/.*\?|\?|[\w./-]+\?\S+=")
_ENVELOPES = {"links", "meta", "metadata", "paging", "pagination", "pageinfo", "responsemetadata", "cursors", "page"}
_MORE_FIELDS = ("hasmore", "hasnextpage", "hasnext", "more", "istruncated")
_COUNT_FIELDS = ("totalcount", "totalresults", "totalitems", "totalelements", "totalrecords", "totalhits", "nbhits")
_OFFSETS = ("offset", "skip", "startat", "pageoffset")
_COUNTERS = (*_OFFSETS, "page", "pagenumber", "pageno", "pagenum", "pageindex", "currentpage")
POINTERS = {*_CURSOR_FIELDS, *_RETURNED_FIELDS, *_LINK_FIELDS, *_MORE_FIELDS, "remainingitemcount"}
"""The fields that tell what follows a page. An earlier page's are out of date."""


def plain(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


class Page:
    """One reply, and how to ask for the next.

    `holders` are its body and the object that holds its list. `declared` are the operation's query parameters.
    `first_page` is the number of the first page, or None if that is not known.
    """

    def __init__(
        self,
        response: httpx.Response,
        holders: list[Any],
        items: list[Any],
        declared: Mapping[str, Schema],
        first_page: int | None,
    ) -> None:
        self._first_page = first_page
        self._response = response
        self._url = response.request.url
        self._declared = declared
        self.items = items
        self._facts = dict(
            reversed([fact for holder in (*holders, _told_in(response.headers)) for fact in _facts(holder)])
        )
        self._parameters = {plain(name): name for name in (*declared, *self._url.params)}
        counters = [self._parameters[key] for key in _COUNTERS if key in self._parameters]
        given = [name for name in counters if name in self._url.params]
        self._counter = next(iter(given + counters), None)
        self._more = False if self._fact("islast", "last") is True else self._fact(*_MORE_FIELDS)
        self._total = _number(self._fact("total", *_COUNT_FIELDS))
        self._keyset = Keyset(self._url, self._parameters, declared, items)
        positions = (*_CURSOR_PARAMETERS, *_COUNTERS, *KEYSET_PARAMETERS, *_RETURNED_FIELDS, *_POSITIONS)
        self._from_the_start = not any(plain(name) in positions for name in self._url.params)

    @property
    def tells_of_pages(self) -> bool:
        """Whether the reply itself says that it is a page."""
        return bool(self._pointer or self._response.links or self._fact(*_MORE_FIELDS, *_COUNT_FIELDS) is not None)

    @property
    def may_go_on(self) -> bool:
        """Whether anything suggests a further page, for a reply whose list cannot be told from its others."""
        if self._more is not None or self._pointer:
            return bool(self._more or self._pointer)
        if self._total is not None and (self._counter or self._fact(*_COUNT_FIELDS)):
            return len(self.items) < self._total
        return bool(self.items and (self._counter or self._keyset.is_offered) and not self._said_last)

    @property
    def guesses_its_number(self) -> bool:
        """Whether only the next page can show if this one, asked for by no number, was page 0 or page 1."""
        by_number = self._counter and plain(self._counter) not in _OFFSETS and self._counter not in self._url.params
        return bool(by_number) and not self._pointer and self._number_and_start(self._counter or "")[0] == 0

    @property
    def _said_last(self) -> bool:
        if self._more is not None:
            return self._more is False
        return any(field in self._facts for field in (*_LINK_FIELDS, *_CURSOR_FIELDS))

    def shortfall(self, first: Page, count: int) -> str | None:
        """Why `count` items, from `first` to this page, are not all, though there is no page to ask for."""
        if self._more is True:
            return "the server says that there is more, but not how to ask for it"
        if self._more is None and not self._pointer and self._fact(*_OPAQUE_FIELDS) and self.items:
            return "the server names a next page, but the document has no parameter for it"
        # Counting rests on a guess at what the parameter means, so it is checked. Other totals are often estimates.
        is_a_count = self is not first or self._counter or self._fact(*_COUNT_FIELDS)  # an order has a total too
        if is_a_count and first._from_the_start and not first._pointer and count < (self._total or 0):
            return f"the server counts {self._total} items, but its pages gave {count}"
        if self._goes_by_keyset(first) and not self._keyset.following():
            return "there may be more, and the items do not show how to ask for it"
        if self is first and self._hints_at_more:
            return "there may be more, but the next page is asked for in a way that is not followed"
        return None

    @property
    def _hints_at_more(self) -> bool:
        """Whether a list that is paged in none of the known ways looks cut short. One thing with an id does not."""
        if not self.items or self._more is False or self._pointer or "id" in self._facts:
            return False
        if any(value and _LIKELY_POINTER.fullmatch(field) for field, value in self._facts.items()):
            return True
        if self._counter or self._said_last or not self._parameter(*_POSITIONS, *_LIKELY_POSITIONS):
            return False
        if self._total is not None:
            return self._total > len(self.items)
        counts_more = (_number(self._fact("count")) or 0) > len(self.items)  # it may also be the page's own size
        is_surely_paged = bool(self._parameter(*_POSITIONS)) and self._keyset.may_be_full(1)
        return counts_more or is_surely_paged or self._keyset.is_at_its_limit

    def new_in(self, following: list[Any]) -> list[Any]:
        """The next page's items. An offset with a minimum of 1 may count from 0 or 1, so the pages may overlap."""
        name = self._counter or ""
        guessed = plain(name) in _OFFSETS and name not in self._url.params and not self._pointer
        unsure = guessed and self._start(name, 0, "default") != self._start(name, 0, "default", "minimum")
        return following[1:] if unsure and following[:1] == self.items[-1:] else following

    def next_link(self, first: Page) -> str | None:
        # A server that points to each next page ends by pointing to none, so counting on would repeat pages.
        if self._pointer or first._pointer:
            return self._pointer
        if self._goes_by_keyset(first) and (following := self._keyset.following()):
            return str(with_query_value(self._url, *following))
        return self._counted_link(len(first.items))

    def _goes_by_keyset(self, first: Page) -> bool:
        """Whether the page may be full, with nothing but its own items to say what follows."""
        is_silent = not (self._counter or self._said_last or self.tells_of_pages or first._pointer)
        return is_silent and self._keyset.is_offered and self._keyset.may_be_full(len(first.items))

    @cached_property
    def _pointer(self) -> str | None:
        """The next page, as the server names it."""
        if link := self._response.links.get("next", {}).get("url"):
            return link
        if self._more is False:
            return None
        for field in _LINK_FIELDS:
            link = self._facts.get(field)
            link = link.get("href") or link.get("uri") or link.get("url") if isinstance(link, dict) else link
            # Under a name that may also hold a cursor, a leading slash alone does not make a URL.
            if isinstance(link, str) and (_LINK.match(link) or (field in _URL_FIELDS and link.startswith("/"))):
                return link
        return str(with_query_value(self._url, *cursor)) if (cursor := self._cursor()) else None

    def _counted_link(self, first_size: int) -> str | None:
        # An API that pages both ways gives an empty cursor to a caller who counts.
        said_last = self._said_last and (self._more is False or self._total is None)
        linked_last = self._response.links.keys() & {"prev", "first", "last"} and self._last_position() is None
        if said_last or linked_last or not self._counter:
            return None
        position = self._counted(self._counter, first_size)
        return None if position is None else str(with_query_value(self._url, self._counter, position))

    def _fact(self, *fields: str) -> Any:
        return next((self._facts[field] for field in fields if self._facts.get(field) not in (None, "")), None)

    def _parameter(self, *keys: str) -> str | None:
        return next((self._parameters[key] for key in keys if key in self._parameters), None)

    def _cursor(self) -> tuple[str, Any] | None:
        for field in _CURSOR_FIELDS:
            if (value := self._facts.get(field)) and type(value) in (str, int):
                name = self._parameter(field, field.removeprefix("next"), *_CURSOR_PARAMETERS)
                return (name, value) if name else None
        for field, value in self._onward_values() if self.items else ():  # some of these never end
            if (name := self._parameter(field)) and value and type(value) in (str, int):
                return name, value
        last = self.items[-1] if self.items else None
        forwards = self._more and self._parameter("endingbefore") not in self._url.params
        if forwards and isinstance(last, dict) and "id" in last and (name := self._parameter("startingafter", "after")):
            return name, last["id"]
        return None

    def _onward_values(self) -> Iterator[tuple[str, Any]]:
        """Each parameter that the reply may give a value, as `next_stream_position` or `"next": {"after": 9}` do."""
        for field, value in self._facts.items():
            if field in ("next", "nextpage") and isinstance(value, dict):
                yield from ((plain(name), each) for name, each in value.items() if plain(name) in _CURSOR_PARAMETERS)
            elif field.startswith("next") or field in _RETURNED_FIELDS:
                yield field.removeprefix("next"), value

    def _last_position(self) -> int | None:
        """The page or offset that the Link header calls the last."""
        query = self._response.links.get("last", {}).get("url", "").partition("?")[2]
        return _number(httpx.QueryParams(query).get(self._counter))

    def _start(self, name: str, usual: int, *sources: str) -> int:
        """The page or offset of a request that names none. Any but 0 or 1 is a page size, written there by mistake."""
        keywords = self._declared[name].keywords if name in self._declared else {}
        return next((each for key in sources if (each := _number(keywords.get(key))) in (0, 1)), usual) or 0

    def _number_and_start(self, name: str) -> tuple[int, int]:
        """This page's number, and the first page's. In doubt both are low, which repeats a page and never skips one."""
        known = _number(self._url.params.get(name), self._fact("page", "currentpage", "pagenumber", "number"))
        usual = self._first_page if self._first_page is not None else 0 if known is None else 1
        start = self._start(name, usual, "default", "minimum")
        return start if known is None else known, start

    def _counted(self, name: str, first_size: int) -> int | None:
        """The next page number or offset."""
        size, given, pages = len(self.items), self._url.params.get(name), None
        if plain(name) in _OFFSETS:
            following = (_number(given, self._start(name, 0, "default")) or 0) + size
            passed = following - self._start(name, 0, "default", "minimum")
        else:
            page, start = self._number_and_start(name)
            following, done = page + 1, page + 1 - min(start, page, 1)
            passed, pages = done * first_size, _number(self._fact("totalpages", "pages", "pagecount", "lastpage"))
        if self._more and size:
            return following
        if (last := self._last_position()) is not None:
            return following if following <= last else None
        if pages is not None:
            return following if done < pages else None
        # A server may cap the size that was asked for, so only a page shorter than the first is taken for the last.
        more = size >= first_size if self._total is None else passed < self._total
        return following if size and more else None


def _number(*values: Any) -> int | None:
    """The first of `values` that is a whole number, or the text of one."""
    return next((int(each) for each in values if re.fullmatch(r"[0-9]{1,18}", str(each))), None)


def _told_in(headers: httpx.Headers) -> dict[str, str]:
    """What headers such as `X-Total-Count` and `X-Next-Page` say, as the fields of a body."""
    return {name[2:]: value for name, value in headers.items() if name.startswith(("x-total", "x-next"))}


def _facts(body: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The fields of a reply and of its paging envelopes, outermost first."""
    fields = [(plain(name), value) for name, value in body.items()] if isinstance(body, dict) else []
    yield from ((key, value) for key, value in fields if not (key in _ENVELOPES and isinstance(value, dict)))
    for key, value in fields:
        if key == "links" and isinstance(value, list):
            yield from (("next", each) for each in value if isinstance(each, dict) and each.get("rel") == "next")
        elif key in _ENVELOPES and depth < 2:
            yield from _facts(value, depth + 1)

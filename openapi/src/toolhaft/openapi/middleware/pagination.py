"""Joins the pages of a list into one reply."""

from __future__ import annotations

import json
from typing import Any

import httpx

from toolhaft.errors import ConfigError
from toolhaft.openapi.errors import HTTPExecutionError
from toolhaft.openapi.http.exchange import exchange_of, resent
from toolhaft.openapi.http.replies import read_response
from toolhaft.openapi.http.transport import rebuilt, same_origin_link
from toolhaft.openapi.middleware.joining import Joined, PagesDifferError, at, list_paths
from toolhaft.openapi.middleware.keyset import repeats
from toolhaft.openapi.middleware.paging import Page
from toolhaft.openapi.middleware.pipeline import CallNext


class PaginationMiddleware:
    """Follows a Link header, a next URL, a cursor, a page or offset parameter, or the last id, on GET.

    A page is not joined if it differs from the others in anything but its lists and its fields about the page.
    A list that is cut short gains a first field, `pagination`, that says why; a bare list then moves under `items`.

    Args:
        items_field: The field that holds the list, where a reply has several.
        first_page: The number of the first page, where the document gives no default or minimum of 0 or 1.
            Without it, one more request finds that out.
    """

    def __init__(
        self,
        max_pages: int = 10,
        max_items: int = 1000,
        *,
        items_field: str | None = None,
        first_page: int | None = None,
    ) -> None:
        if max_pages < 1 or max_items < 1:
            raise ConfigError("max_pages and max_items must be at least 1")
        self._max_pages = max_pages
        self._max_items = max_items
        self._items_field = items_field
        self._first_page = first_page

    async def dispatch(self, request: httpx.Request, call_next: CallNext) -> httpx.Response:
        response = await call_next(request)
        if request.method != "GET" or not response.is_success:
            return response
        body = read_response(response).body
        if not (paths := list_paths(body, self._items_field, request.url.path)):
            return response
        exchange, path = exchange_of(request), max(paths, key=lambda each: len(at(body, each)))
        parameters = exchange.operation.parameters if exchange.operation else []
        declared = {each.name: each.schema for each in parameters if each.location == "query"}
        joined, size, pages, start = Joined(body, path), len(response.content), 1, self._first_page
        page = first = Page(response, [body, at(body, path[:-1])], at(body, path), declared, start)
        # As a folder has tags. It is not marked unless it turns out to have pages.
        is_one_thing = not (self._items_field or joined.is_named_as_a_list or first.tells_of_pages) and "id" in body
        if len(paths) > 1:
            return _unjoined(response, body, len(first.items)) if first.may_go_on and not is_one_thing else response
        seen, reason = {response.request.url}, None
        while link := page.next_link(first):
            url = same_origin_link(response.request.url, link)
            if url in seen:
                break
            if reason := self._limit(pages, len(joined.items), exchange.max_response_bytes - size):
                break
            if url is None:
                reason = "the next page is on another origin"
                break
            seen.add(url)
            try:
                following = await call_next(resent(request, url))
            except HTTPExecutionError as error:
                reason = f"page {pages + 1} failed: {error}"
                break
            reply = read_response(following)
            if not following.is_success or (found := joined.items_of(reply.body)) is None:
                reason = f"page {pages + 1} gave no list ({reply.truncated or f'HTTP {reply.status_code}'})"
                break
            if is_one_thing and page is first and found == first.items:
                return response
            if start is None and page is first and first.guesses_its_number:
                start = 1 if repeats(found, first.items) else 0  # page 1 was asked for
                if start:
                    page = Page(following, [reply.body, at(reply.body, path[:-1])], found, declared, start)
                    continue
            if found and found == page.items:
                reason = "the server gave the same page again, so there may be more"
                break
            try:
                joined.add(reply.body, page.new_in(found))
            except PagesDifferError as error:
                surely_paged = pages > 1 or self._items_field or joined.is_named_as_a_list or "link" in response.headers
                if not surely_paged and reply.body.get("id") != body.get("id"):
                    return response  # one thing that points to the next, as a chapter does
                reason = str(error)
                break
            response, size, pages = following, size + len(following.content), pages + 1
            page = Page(response, [reply.body, at(reply.body, path[:-1])], found, declared, start)
        count = len(joined.items)
        reason = reason or page.shortfall(first, count)
        if count > self._max_items:
            reason, link, count = f"the limit of {self._max_items} items", None, self._max_items
        if pages == 1 and reason is None:
            return response
        value = joined.value(count)
        if reason:
            mark = {"truncated": True, "reason": reason, "pages": pages, "items": count, "next": link}
            value = _marked(value if path else {"items": value}, mark)
        return _holding(response, value, request)

    def _limit(self, pages: int, items: int, bytes_left: int) -> str | None:
        if pages >= self._max_pages:
            return f"the limit of {self._max_pages} pages"
        if items >= self._max_items:
            return f"the limit of {self._max_items} items"
        return "the limit on a reply's size" if bytes_left <= 0 else None


def _unjoined(response: httpx.Response, body: dict[str, Any], items: int) -> httpx.Response:
    reason = "there may be more, but the reply has several lists and does not say which one is paged"
    mark = {"truncated": True, "reason": reason, "pages": 1, "items": items, "next": None}
    return _holding(response, _marked(body, mark), response.request)


def _holding(response: httpx.Response, value: Any, request: httpx.Request) -> httpx.Response:
    whole = rebuilt(response, json.dumps(value).encode())
    whole.request = request
    return whole


def _marked(body: dict[str, Any], mark: dict[str, Any]) -> dict[str, Any]:
    """The mark comes first, where no later cut of the text can remove it."""
    return {"_pagination" if "pagination" in body else "pagination": mark, **body}

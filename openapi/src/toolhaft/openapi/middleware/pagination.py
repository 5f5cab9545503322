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
from toolhaft.openapi.middleware.paging import Page, items_key
from toolhaft.openapi.middleware.pipeline import CallNext


class PaginationMiddleware:
    """Follows a Link header, a next URL, a cursor, or a page or offset parameter, on GET.

    A list that is cut short gains a first field, `pagination`, that says why; a bare list then moves under `items`.

    Args:
        items_field: The field that holds the list, where a reply has several.
        first_page: The number of the first page, where the document gives no default or minimum of 0.
    """

    def __init__(
        self, max_pages: int = 10, max_items: int = 1000, *, items_field: str | None = None, first_page: int = 1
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
        field = items_key(body, self._items_field)
        if (latest := _items(body, field)) is None:
            return response
        exchange = exchange_of(request)
        parameters = exchange.operation.parameters if exchange.operation else []
        declared = {each.name: each.schema for each in parameters if each.location == "query"}
        from_zero = "page" in declared and 0 in (declared["page"].default, declared["page"].keywords.get("minimum"))
        items, first_size, size, pages = list(latest), len(latest), len(response.content), 1
        seen, reason = {response.request.url}, None
        while link := Page(response, body, latest, declared, 0 if from_zero else self._first_page).next_link(
            first_size
        ):
            url = same_origin_link(response.request.url, link)
            if url in seen:
                break
            if reason := self._limit(pages, len(items), exchange.max_response_bytes - size):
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
            if not following.is_success or (found := _items(reply.body, field)) is None:
                reason = f"page {pages + 1} gave no list ({reply.truncated or f'HTTP {reply.status_code}'})"
                break
            if found and found == latest:
                reason = "the server gave the same page again, so there may be more"
                break
            response, body, latest = following, reply.body, found
            items += found
            size, pages = size + len(following.content), pages + 1
        if len(items) > self._max_items:
            reason, link, items = f"the limit of {self._max_items} items", None, items[: self._max_items]
        if pages == 1 and reason is None:
            return response
        joined = {**body, field: items} if field else items
        if reason:
            mark = {"truncated": True, "reason": reason, "pages": pages, "items": len(items), "next": link}
            joined = _marked(joined if isinstance(joined, dict) else {"items": joined}, mark)
        whole = rebuilt(response, json.dumps(joined).encode())
        whole.request = request
        return whole

    def _limit(self, pages: int, items: int, bytes_left: int) -> str | None:
        if pages >= self._max_pages:
            return f"the limit of {self._max_pages} pages"
        if items >= self._max_items:
            return f"the limit of {self._max_items} items"
        return "the limit on a reply's size" if bytes_left <= 0 else None


def _items(body: Any, field: str | None) -> list[Any] | None:
    found = body.get(field) if field and isinstance(body, dict) else body
    return found if isinstance(found, list) else None


def _marked(body: dict[str, Any], mark: dict[str, Any]) -> dict[str, Any]:
    """The mark comes first, where no later cut of the text can remove it."""
    return {"_pagination" if "pagination" in body else "pagination": mark, **body}

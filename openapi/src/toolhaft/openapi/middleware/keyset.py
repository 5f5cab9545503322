"""Pages that are asked for by the id of the last item seen, as in `?after=123`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import httpx

from toolhaft.openapi.document.models import Schema

_UPWARDS = ("after", "afterid", "sinceid")
_DOWNWARDS = ("before", "beforeid")
_ONWARDS = "startingafter"
KEYSET_PARAMETERS = (*_UPWARDS, *_DOWNWARDS, _ONWARDS, "endingbefore")
_SIZES = ("limit", "perpage", "pagesize", "count", "maxresults")


class Keyset:
    """One page of `items`. `parameters` has the query's names, by their letters in lower case."""

    def __init__(
        self, url: httpx.URL, parameters: Mapping[str, str], declared: Mapping[str, Schema], items: list[Any]
    ) -> None:
        self._url = url
        self._items = items
        keywords = {name: schema.keywords for name, schema in declared.items()}
        self._offered = {
            key: name
            for key, name in parameters.items()
            if key in KEYSET_PARAMETERS and "date" not in str(keywords.get(name, {}).get("format"))
        }
        size = next((parameters[key] for key in _SIZES if key in parameters), "")
        # A server may cap a size that it is asked for, so only its own default shows that a page is short.
        self._usual_size = None if size in url.params else keywords.get(size, {}).get("default")
        self.is_at_its_limit = str(len(items)) == str(url.params.get(size, self._usual_size))

    @property
    def is_offered(self) -> bool:
        return bool(self._offered)

    def may_be_full(self, first_size: int) -> bool:
        return len(self._items) >= max(1, first_size, self._usual_size if type(self._usual_size) is int else 0)

    def following(self) -> tuple[str, Any] | None:
        """The parameter and the value that ask for the next page, if the items' order shows them."""
        first, last = _id_of(self._items[0]), _id_of(self._items[-1])
        are_numbers = all(re.fullmatch(r"[0-9]{1,40}", str(each)) for each in (first, last))
        keys = (_ONWARDS, *(_DOWNWARDS if are_numbers and int(first) > int(last) else _UPWARDS))
        given = [key for key, name in self._offered.items() if name in self._url.params]
        key = next((each for each in keys if each in self._offered), None)
        # Where the caller bounded the other end, servers differ on which bound counts.
        return (self._offered[key], last) if key and last is not None and given in ([], [key]) else None


def _id_of(item: Any) -> Any:
    """An item's id, or that of the one thing that it is about, as a ban is about a user."""
    if not isinstance(item, dict):
        return None
    ids = [each["id"] for each in ([item] if "id" in item else item.values()) if type(each) is dict and "id" in each]
    return ids[0] if len(ids) == 1 and type(ids[0]) in (str, int) else None


def repeats(items: list[Any], earlier: list[Any]) -> bool:
    """Whether `items` are the page `earlier` again. Their other fields may have changed meanwhile."""

    def keys(page: list[Any]) -> list[Any]:
        return [each.get("id", each) if isinstance(each, dict) else each for each in page]

    return bool(items) and keys(items) == keys(earlier)

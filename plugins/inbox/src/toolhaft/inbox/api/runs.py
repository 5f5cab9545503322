"""Routes that read the history of runs."""

from __future__ import annotations

import time
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolhaft.inbox.api.door import Door
from toolhaft.inbox.api.inputs import Names, Paged, Term, query_of
from toolhaft.inbox.replies import reply
from toolhaft.inbox.runs.calls import Verdict

_PREVIEW_LENGTH = 200
_CALLS_LEADING_UP = 50


class _Listing(Paged):
    tenant: Names = None
    tool: Names = None
    verdict: list[Verdict] | None = None
    search: Term | None = None
    order: Literal["newest", "oldest"] = "newest"


class RunRoutes:
    def __init__(self, door: Door) -> None:
        self._door = door
        self.routes = [
            Route("/api/runs", self.runs),
            Route("/api/runs/{id}", self.show),
            Route("/api/requests/{id}/run", self.leading_up),
        ]

    def runs(self, request: Request) -> Response:
        desk, asked = self._door.desk(request), query_of(request, _Listing)
        filters = asked.model_dump(include={"tenant", "tool", "verdict", "search", "limit"})
        found, end = desk.runs.page(**filters, is_descending=asked.order == "newest", after=asked.cursor)
        runs = [run | {"prompt": run["prompt"] and run["prompt"][:_PREVIEW_LENGTH]} for run in found]
        return reply({"runs": runs, "next": end and end.cursor, "now": time.time()})

    def show(self, request: Request) -> Response:
        runs, asked = self._door.desk(request).runs, query_of(request, Paged)
        run = runs.get(request.path_params["id"])
        calls, end = runs.calls(run, asked.cursor, asked.limit)
        return reply({"run": runs.shown(run), "calls": calls, "next": end and end.cursor})

    def leading_up(self, request: Request) -> Response:
        desk = self._door.desk(request)
        return reply(desk.runs.leading_to(desk.get(request.path_params["id"]), _CALLS_LEADING_UP))

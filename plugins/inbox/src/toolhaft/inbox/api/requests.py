"""Routes that list, show and decide requests, and those of the grants that decisions give."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

from pydantic import StrictBool, StringConstraints
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolhaft.inbox.api.door import Door
from toolhaft.inbox.api.inputs import Input, Names, Paged, Term, body_of, exact_arguments, query_of
from toolhaft.inbox.desk import Desk
from toolhaft.inbox.finding import Filters, Order
from toolhaft.inbox.outcomes import Outcome
from toolhaft.inbox.replies import reply
from toolhaft.store import Status

_LONGEST_REMARK = 2000


class _Filtering(Input):
    status: list[Status] | None = None
    outcome: list[Outcome] | None = None
    tenant: Names = None
    tool: Names = None
    search: Term | None = None
    before: float | None = None

    @property
    def filters(self) -> Filters:
        return Filters(**{name: getattr(self, name) for name in _Filtering.model_fields})


class _Listing(_Filtering, Paged):
    order: Order = "newest"
    brief: bool = False


class _Edit(Input):
    arguments: dict[str, Any]


class _Answer(Input):
    seen: str | None = None


class _Approval(_Answer):
    arguments: dict[str, Any] | None = None
    remember: StrictBool = False


class _Denial(_Answer):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=_LONGEST_REMARK)] | None = None


class _Settlement(_Answer):
    outcome: Literal["succeeded", "failed", "not_run"]
    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=_LONGEST_REMARK)]


class RequestRoutes:
    def __init__(self, door: Door) -> None:
        self._door = door
        actions = {"check": _check, "approve": _approve, "deny": _deny, "settle": _settle}
        self.routes = [
            Route("/api/requests", self.requests),
            Route("/api/counts", self.counts),
            Route("/api/filters", self.filters),
            Route("/api/requests/{id}", self.show),
            *(
                Route(f"/api/requests/{{id}}/{name}", self._posted(act), methods=["POST"])
                for name, act in actions.items()
            ),
            Route("/api/grants", self.grants),
            Route("/api/grants/{id}", self.revoke, methods=["DELETE"]),
        ]

    def requests(self, request: Request) -> Response:
        desk, asked = self._door.desk(request), query_of(request, _Listing)
        found, end = desk.finder.page(desk.covered(asked.filters), asked.order, asked.cursor, asked.limit)
        return reply(
            {
                "requests": list(map(desk.in_brief if asked.brief else desk.listed, found)),
                "next": end and end.cursor,
                "before": end.time if end and asked.order == "newest" else None,
                "now": time.time(),
            }
        )

    def counts(self, request: Request) -> Response:
        desk = self._door.desk(request)
        total, is_exact = desk.finder.count(desk.covered(query_of(request, _Filtering).filters))
        return reply({"total": total, "exact": is_exact, **desk.backlog()})

    def filters(self, request: Request) -> Response:
        desk = self._door.desk(request)
        return reply({"tenants": desk.names("tenant"), "tools": desk.names("tool")})

    def show(self, request: Request) -> Response:
        desk = self._door.desk(request)
        return reply(desk.in_full(desk.get(request.path_params["id"])))

    def grants(self, request: Request) -> Response:
        return reply({"grants": self._door.desk(request).grants(), "now": time.time()})

    def revoke(self, request: Request) -> Response:
        self._door.desk(request).revoke(request.path_params["id"])
        return reply({})

    def _posted(self, act: Callable[[Desk, str, bytes], object]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            desk = await run_in_threadpool(self._door.desk, request)
            return reply(await run_in_threadpool(act, desk, request.path_params["id"], await body_of(request)))

        return endpoint


def _check(desk: Desk, request_id: str, body: bytes) -> object:
    _Edit.model_validate_json(body)
    return desk.check(request_id, exact_arguments(body))


def _approve(desk: Desk, request_id: str, body: bytes) -> object:
    approval = _Approval.model_validate_json(body)
    return desk.in_full(desk.approve(request_id, exact_arguments(body), approval.seen, approval.remember))


def _deny(desk: Desk, request_id: str, body: bytes) -> object:
    denial = _Denial.model_validate_json(body)
    return desk.in_full(desk.deny(request_id, denial.reason, denial.seen))


def _settle(desk: Desk, request_id: str, body: bytes) -> object:
    settlement = _Settlement.model_validate_json(body)
    return desk.in_full(desk.settle(request_id, settlement.outcome, settlement.note, settlement.seen))

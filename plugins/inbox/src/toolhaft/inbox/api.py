"""The JSON API, which the page uses too."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolhaft.inbox.desk import Desk, in_brief
from toolhaft.inbox.replies import reply
from toolhaft.inbox.reviewers import Reviewers
from toolhaft.schema import MAX_ARGUMENT_BYTES
from toolhaft.store import Status, Store

MAX_BODY_BYTES = MAX_ARGUMENT_BYTES + 1024
Term = Annotated[str, StringConstraints(max_length=500, pattern=r"^[^\x00]*$")]


class _Input(BaseModel):
    # A misspelt "arguments" must not approve the call as it stands.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Listing(_Input):
    status: list[Status] | None = None
    tenant: list[Term] | None = Field(None, max_length=100)
    tool: list[Term] | None = Field(None, max_length=100)
    search: Term | None = None
    before: float | None = None
    limit: int = Field(50, ge=1, le=200)
    brief: bool = False


class _Following(_Input):
    after: int | None = Field(None, ge=0, lt=2**63)
    wait: float = Field(0, ge=0, le=60)


class _Edit(_Input):
    arguments: dict[str, Any]


class _Approval(_Input):
    arguments: dict[str, Any] | None = None
    seen: str | None = None


class _Denial(_Input):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] | None = None


Input = TypeVar("Input", bound=_Input)


class Api:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reviewers = Reviewers(store)
        self.routes = [
            Route("/api/me", self.me),
            Route("/api/session", self.sign_in, methods=["POST"]),
            Route("/api/session", self.sign_out, methods=["DELETE"]),
            Route("/api/events", self.events),
            Route("/api/requests", self.requests),
            Route("/api/requests/{id}", self.show),
            Route("/api/requests/{id}/check", self.check, methods=["POST"]),
            Route("/api/requests/{id}/approve", self.approve, methods=["POST"]),
            Route("/api/requests/{id}/deny", self.deny, methods=["POST"]),
            Route("/health", self.health),
        ]

    def health(self, request: Request) -> Response:
        self._store.feed_position()
        return reply({"ok": True})

    def me(self, request: Request) -> Response:
        return reply(asdict(self._desk(request).reviewer))

    def sign_in(self, request: Request) -> Response:
        if (session := self._reviewers.sign_in(_credential(request))) is None:
            raise _unauthorized()
        return reply({"session": session})

    def sign_out(self, request: Request) -> Response:
        self._desk(request)
        self._reviewers.sign_out(_credential(request))
        return reply({})

    def requests(self, request: Request) -> Response:
        desk, asked = self._desk(request), _query(request, _Listing)
        found, before = desk.page(**asked.model_dump(exclude={"brief"}))
        shown = [in_brief(each) if asked.brief else each.to_dict() for each in found]
        return reply({"requests": shown, "before": before, "now": time.time()})

    def show(self, request: Request) -> Response:
        desk = self._desk(request)
        return reply(desk.in_full(desk.get(request.path_params["id"])))

    async def check(self, request: Request) -> Response:
        desk, edit = await self._posted(request, _Edit)
        return reply(await run_in_threadpool(desk.check, request.path_params["id"], edit.arguments))

    async def approve(self, request: Request) -> Response:
        desk, approval = await self._posted(request, _Approval)
        approved = await run_in_threadpool(desk.approve, request.path_params["id"], approval.arguments, approval.seen)
        return reply(desk.in_full(approved))

    async def deny(self, request: Request) -> Response:
        desk, denial = await self._posted(request, _Denial)
        return reply(desk.in_full(await run_in_threadpool(desk.deny, request.path_params["id"], denial.reason)))

    async def events(self, request: Request) -> Response:
        """The feed past `after`, waiting up to `wait` seconds for news. Without `after`, where the feed ends."""
        desk, asked = await run_in_threadpool(self._desk, request), _query(request, _Following)
        if asked.after is None:
            return reply({"events": [], "position": await run_in_threadpool(self._store.feed_position)})
        position, deadline = asked.after, time.monotonic() + asked.wait
        while True:
            # Short waits, so that a revoked token, a closed tab or a stopping server ends this soon.
            wait = min(1, deadline - time.monotonic())
            entries = await self._store.afeed(position, tenant=desk.reviewer.tenants, wait=wait)
            desk = await run_in_threadpool(self._desk, request)
            position = entries[-1].position if entries else position
            events = [
                {"position": entry.position, "type": entry.type, "request": in_brief(entry.request)}
                for entry in entries
                if desk.reviewer.may_see(entry.request)
            ]
            exhausted = not entries and time.monotonic() >= deadline
            if events or exhausted or request.app.state.is_stopping() or await request.is_disconnected():
                return reply({"events": events, "position": position})

    def _desk(self, request: Request) -> Desk:
        if (reviewer := self._reviewers.identify(_credential(request))) is None:
            raise _unauthorized()
        return Desk(self._store, reviewer)

    async def _posted(self, request: Request, shape: type[Input]) -> tuple[Desk, Input]:
        desk, body = await run_in_threadpool(self._desk, request), bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413, f"the body is over {MAX_BODY_BYTES} bytes")
        return desk, shape.model_validate_json(body or b"{}")


def _query(request: Request, shape: type[Input]) -> Input:
    given = request.query_params
    lists = {name: given.getlist(name) for name in ("status", "tenant", "tool") if name in given}
    return shape.model_validate({**given, **lists})


def _credential(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def _unauthorized() -> HTTPException:
    message = "this needs a reviewer's token that is still good, sent as 'Authorization: Bearer TOKEN'"
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

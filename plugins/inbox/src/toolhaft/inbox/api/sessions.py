"""Routes that sign a reviewer in and out."""

from __future__ import annotations

from dataclasses import asdict

from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolhaft.inbox.api.door import Door, credential_of, unauthorized
from toolhaft.inbox.api.inputs import Input, body_of
from toolhaft.inbox.oidc import SignIn
from toolhaft.inbox.replies import Refusal, reply

_LONGEST_ANSWER = 16_384


class _ProvidersAnswer(Input):
    flow: str = Field(max_length=200)
    query: str


class SessionRoutes:
    def __init__(self, door: Door, oidc: SignIn | None) -> None:
        self._door, self._reviewers, self._oidc = door, door.reviewers, oidc
        self.routes = [
            Route("/api/me", self.me),
            Route("/api/session", self.sign_in, methods=["POST"]),
            Route("/api/session", self.sign_out, methods=["DELETE"]),
            Route("/api/sign-in", self.ways_in),
            Route("/api/oidc/start", self.start, methods=["POST"]),
            Route("/api/oidc/finish", self.finish, methods=["POST"]),
        ]

    def me(self, request: Request) -> Response:
        return reply(asdict(self._door.desk(request).reviewer))

    def sign_in(self, request: Request) -> Response:
        self._door.desk(request)
        if (session := self._reviewers.sign_in(credential_of(request))) is None:
            raise unauthorized("missing")
        return reply({"session": session})

    def sign_out(self, request: Request) -> Response:
        self._door.desk(request)
        self._reviewers.sign_out(credential_of(request))
        return reply({})

    def ways_in(self, request: Request) -> Response:
        return reply({"oidc": self._oidc and {"name": self._oidc.provider_name}})

    async def start(self, request: Request) -> Response:
        url, flow = await self._provider().start()
        return reply({"url": url, "flow": flow})

    async def finish(self, request: Request) -> Response:
        answer = _ProvidersAnswer.model_validate_json(await body_of(request, _LONGEST_ANSWER))
        person = await self._provider().finish(answer.flow, answer.query)
        return reply({"session": await run_in_threadpool(self._reviewers.admit, *person)})

    def _provider(self) -> SignIn:
        if self._oidc is None:
            raise Refusal(404, "not_found", "this inbox has no identity provider; sign in with a token")
        return self._oidc

"""The ASGI application."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from toolhaft.errors import ConfigError
from toolhaft.inbox.api.door import Door
from toolhaft.inbox.api.news import NewsRoutes
from toolhaft.inbox.api.requests import RequestRoutes
from toolhaft.inbox.api.runs import RunRoutes
from toolhaft.inbox.api.sessions import SessionRoutes
from toolhaft.inbox.oidc import OpenIdProvider, SignIn
from toolhaft.inbox.outcomes import UNKNOWN_AFTER
from toolhaft.inbox.protection import Protection, is_loopback, web_address
from toolhaft.inbox.replies import HANDLED, reply_to_failure
from toolhaft.inbox.webhooks import Webhook
from toolhaft.store import Store, open_store

_STATIC = Path(__file__).with_name("static")


def create_app(
    store: Store | str | None = None,
    *,
    url: str | None = None,
    webhooks: Sequence[Webhook] = (),
    oidc: OpenIdProvider | None = None,
    unknown_after: float = UNKNOWN_AFTER,
) -> Starlette:
    """The inbox of a store. `url` is where reviewers reach it; without one it answers only under loopback names.

    Webhooks are sent for as long as the application's lifespan lasts. With `oidc`, reviewers may sign in at that
    provider. A call that has no result `unknown_after` seconds after it started needs a person.
    """
    address = None if url is None else web_address(url, "the inbox's URL")
    if address and address.scheme != "https" and not is_loopback(address.host):
        raise ConfigError("the inbox's URL must start with https://, or tokens would cross the network in the clear")
    if oidc and url is None:
        raise ConfigError("an identity provider needs the inbox's URL, to send reviewers back to")
    door = Door(open_store(store), unknown_after)
    sign_in = SignIn(oidc, door.store, url) if oidc and url else None

    @asynccontextmanager
    async def sending_webhooks(app: Starlette) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            senders = [group.create_task(webhook.run(inbox_url=url)) for webhook in webhooks]
            yield
            for sender in senders:
                sender.cancel()

    app = Starlette(
        routes=[
            Route("/", lambda request: FileResponse(_STATIC / "index.html")),
            *SessionRoutes(door, sign_in).routes,
            *NewsRoutes(door).routes,
            *RequestRoutes(door).routes,
            *RunRoutes(door).routes,
            Mount("/static", StaticFiles(directory=_STATIC)),
        ],
        middleware=[Middleware(Protection, address)],
        exception_handlers=dict.fromkeys(HANDLED, reply_to_failure),
        lifespan=sending_webhooks,
    )
    app.state.is_stopping = lambda: False
    return app

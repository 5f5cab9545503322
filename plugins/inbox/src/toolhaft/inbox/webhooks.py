"""Sends the store's feed to a URL: signed, at least once, and by one process at a time."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from urllib.request import getproxies, proxy_bypass

import httpx

from toolhaft.errors import StoreError
from toolhaft.inbox.events import event_of
from toolhaft.inbox.lease import Lease
from toolhaft.inbox.protection import is_loopback, web_address
from toolhaft.inbox.records import pack, unpack
from toolhaft.inbox.signatures import key_of, secret_of, signed_headers
from toolhaft.store import Store, open_store

logger = logging.getLogger("toolhaft.inbox")

RETRY_DELAYS = (1, 5, 30, 120, 600, 1800, 3600, *[3 * 3600] * 24)
_CURSOR = "cursor"
_BATCH = 100
_IDLE_SECONDS = 1.0


@dataclass(frozen=True)
class Delivery:
    """An event that the receiver has not yet accepted. With no `due_at`, its retries are used up."""

    position: int
    body: str
    due_at: float | None
    attempts: int = 0
    problem: str | None = None


class Webhook:
    """One receiver. Its place in the feed and its undelivered events are kept in the store, and its URL is not.

    Without `secret`, one is derived from the store's key and the URL, so that all processes agree on it.
    """

    def __init__(
        self,
        url: str,
        store: Store | str | None = None,
        *,
        secret: str | None = None,
        tenants: Collection[str] | None = None,
        timeout: float = 10,
        retry_delays: Sequence[float] = RETRY_DELAYS,
    ) -> None:
        self._url = web_address(url, "a webhook")
        self._store = open_store(store)
        self._tenants = tenants
        self._timeout = timeout
        self._retry_delays = retry_delays
        self._key = key_of(secret) if secret else bytes.fromhex(self._store.sign(f"webhook key {url}".encode()))
        self._space = "inbox.webhook." + self._store.sign(f"webhook {url}".encode())[:32]
        # A new receiver hears what happens from now on.
        self._store.records.claim(self._space, _CURSOR, pack(position=self._store.feed_position()), keep=True)

    @property
    def host(self) -> str:
        """Names the receiver in messages. The rest of a chat tool's URL is a secret."""
        return self._url.netloc.decode()

    @property
    def secret(self) -> str:
        """What the receiver passes to `verify_webhook`."""
        return secret_of(self._key)

    def undelivered(self) -> list[Delivery]:
        records = self._store.records.items(self._space)
        deliveries = (Delivery(**unpack(record)) for name, record in records.items() if name != _CURSOR)
        return sorted(deliveries, key=lambda delivery: delivery.position)

    def retry(self) -> int:
        """Make all undelivered events due now, with their retries anew. Gives how many there are."""
        deliveries = self.undelivered()
        self._save([replace(delivery, due_at=0, attempts=0) for delivery in deliveries])
        return len(deliveries)

    async def run(self, *, inbox_url: str | None = None) -> None:
        """Send until cancelled. Any number of processes may run this; one sends, and the rest stand by."""
        lease = Lease(self._store.records, f"{self._space}.lease", seconds=3 * max(self._timeout, _IDLE_SECONDS))
        # A bare transport follows no redirect and keeps no cookie, and unlike a client it does not log the URL.
        async with httpx.AsyncHTTPTransport(proxy=self._proxy()) as transport:
            try:
                while True:
                    try:
                        if await asyncio.to_thread(lease.hold):
                            await self._take_turn(transport, lease, inbox_url)
                            continue
                    except StoreError as error:
                        logger.warning("the webhook to %s waits for the store: %s", self.host, error)
                    await asyncio.sleep(_IDLE_SECONDS)
            finally:
                with suppress(StoreError):
                    await asyncio.to_thread(lease.release)

    async def _take_turn(self, transport: httpx.AsyncHTTPTransport, lease: Lease, inbox_url: str | None) -> None:
        waiting = [(each.due_at, each) for each in await asyncio.to_thread(self.undelivered) if each.due_at is not None]
        due = [delivery for due_at, delivery in waiting if due_at <= time.time()]
        for delivery in due[:_BATCH]:
            if not await asyncio.to_thread(lease.hold):
                return
            await asyncio.to_thread(self._record, delivery, await self._send(transport, delivery))
        wait = min([_IDLE_SECONDS, *(due_at - time.time() for due_at, _ in waiting)])
        cursor = await self._store.records.aget(self._space, _CURSOR)
        after = unpack(cursor)["position"] if cursor else 0
        entries = await self._store.afeed(after, tenant=self._tenants, limit=_BATCH, wait=wait)
        if not entries or not await asyncio.to_thread(lease.hold):
            return
        fresh = [Delivery(entry.position, json.dumps(event_of(entry, inbox_url)), 0) for entry in entries]
        await asyncio.to_thread(self._save, fresh, **{_CURSOR: pack(position=entries[-1].position)})

    async def _send(self, transport: httpx.AsyncHTTPTransport, delivery: Delivery) -> str | None:
        """What went wrong, if anything."""
        body = delivery.body.encode()
        headers = signed_headers(self._key, f"evt_{self._store.id}_{delivery.position}", body)
        headers |= {"content-type": "application/json", "user-agent": "toolhaft-inbox"}
        request = httpx.Request("POST", self._url, content=body, headers=headers)
        if self._url.userinfo:
            request = next(httpx.BasicAuth(self._url.username, self._url.password).auth_flow(request))
        try:
            async with asyncio.timeout(self._timeout):
                response = await transport.handle_async_request(request)
                await response.aclose()
        except (httpx.HTTPError, OSError) as error:
            return type(error).__name__
        return None if response.is_success else f"HTTP {response.status_code}"

    def _record(self, delivery: Delivery, problem: str | None) -> None:
        if problem is None:
            self._store.records.delete(self._space, str(delivery.position))
            return
        delay = self._retry_delays[delivery.attempts] if delivery.attempts < len(self._retry_delays) else None
        due_at = None if delay is None else time.time() + delay
        self._save([replace(delivery, due_at=due_at, attempts=delivery.attempts + 1, problem=problem)])
        sequel = "`toolhaft inbox webhook retry` sends it again" if delay is None else f"trying again in {delay:g} s"
        logger.warning("event %d did not reach %s (%s); %s", delivery.position, self.host, problem, sequel)

    def _save(self, deliveries: list[Delivery], **more: str) -> None:
        records = {str(delivery.position): pack(**asdict(delivery)) for delivery in deliveries}
        self._store.records.put(self._space, records | more, keep=True)

    def _proxy(self) -> str | None:
        bypassed = is_loopback(self._url.host) or proxy_bypass(self._url.host)
        return None if bypassed else getproxies().get(self._url.scheme)

"""Every check that a signed request must pass before it goes upstream."""

import json
import sqlite3
import time
from functools import lru_cache
from typing import Any

from toolhaft.guardian.canonical import FORMAT_VERSION, Json, canonical, digest
from toolhaft.guardian.errors import ProxyRefused
from toolhaft.guardian.proxy import enrolment, log
from toolhaft.guardian.proxy.database import transaction
from toolhaft.guardian.proxy.identity import MALFORMED, SignedRequest, identify
from toolhaft.guardian.proxy.policy import Policy
from toolhaft.guardian.signing import content_digest

MAX_AGE = 60
"""Seconds by which a signature's time may differ from the proxy's, either way."""
_NONCES_KEPT = 3600


class Gate:
    """Its methods block on the database, so a running proxy calls them in its `DatabaseWorker`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._policy = lru_cache(maxsize=256)(self._load_policy)
        self._next_pruning = 0.0

    def identify(self, method: str, target: str, headers: list[tuple[str, str]], facts: Json) -> SignedRequest:
        """Check all that needs no body, and note in `facts` who has signed."""
        signed = identify(self._db, method, target, headers)
        facts.update(agent=signed.agent, definition=signed.definition[:100])
        self._require_live(signed)
        now = time.time()
        if abs(now - signed.created) > MAX_AGE or signed.expires < now:
            raise ProxyRefused("stale", f"the signature was not made within {MAX_AGE} seconds of the proxy's time", 401)
        return signed

    def _require_live(self, signed: SignedRequest) -> None:
        if enrolment.live_key(self._db, signed.agent) != signed.key:
            raise ProxyRefused("revoked", f"agent {signed.agent!r} is revoked")

    def parse(self, signed: SignedRequest, body: bytes) -> Json:
        if signed.digest != content_digest(body):
            raise ProxyRefused("bad_signature", "the body does not match its signed sha-256 digest", 401)
        try:
            parsed = _DECODER.decode(body.decode())
        except MALFORMED as error:
            raise ProxyRefused("bad_request", f"the body is not usable JSON ({type(error).__name__})", 400) from None
        if not isinstance(parsed, dict):
            raise ProxyRefused("bad_request", "the body is not a JSON object", 400)
        return parsed

    def register(self, signed: SignedRequest, body: bytes) -> None:
        document = self.parse(signed, body)
        if (version := document.get("formatVersion")) != FORMAT_VERSION:
            raise ProxyRefused(
                "bad_definition", f"its format is {version!r:.20}; this proxy reads {FORMAT_VERSION}", 400
            )
        try:
            is_its_own = Policy(document).agent == signed.agent and canonical(document) == body
        except MALFORMED:
            raise ProxyRefused("bad_definition", "the body is not a definition", 400) from None
        if not is_its_own or digest(body) != signed.definition:
            raise ProxyRefused(
                "bad_definition", "a definition is canonical JSON that names its signer, sent with its id", 400
            )
        with transaction(self._db):
            self._spend(signed)
            row = (signed.definition, signed.agent, body)
            if self._db.execute("INSERT OR IGNORE INTO definitions VALUES (?, ?, ?)", row).rowcount:
                log.append(self._db, "registered", agent=signed.agent, definition=signed.definition)

    def admit(self, signed: SignedRequest, provider: str, body: Json, facts: Json) -> int:
        """Check a call against its definition and log it. Returns the number of its entry."""
        refusal = None
        with transaction(self._db):
            # The nonce is spent even if the call is refused, so that it cannot be replayed once it would pass.
            try:
                self._spend(signed)
                self._check(signed, provider, body)
            except ProxyRefused as error:
                refusal = error
            else:
                return log.append(self._db, "call", **facts)
        raise refusal

    def _check(self, signed: SignedRequest, provider: str, body: Json) -> None:
        policy = self._policy(signed.definition)
        if policy.agent != signed.agent:
            raise ProxyRefused("bad_definition", "that definition is another agent's")
        try:
            policy.check(provider, body, signed.message.headers.get("anthropic-beta", ""))
        except MALFORMED:
            raise ProxyRefused("bad_request", "the body's tools are not in a form that providers take", 400) from None

    def _load_policy(self, definition: str) -> Policy:
        if (document := enrolment.stored_definition(self._db, definition)) is None:
            raise ProxyRefused("unknown_definition", "that definition is not registered")
        return Policy(json.loads(document))

    def _spend(self, signed: SignedRequest) -> None:
        """Use up the nonce, and check what the operator may have changed while the body was arriving."""
        row = (signed.created, signed.agent, signed.nonce)
        if not self._db.execute("INSERT OR IGNORE INTO nonces VALUES (?, ?, ?)", row).rowcount:
            raise ProxyRefused("replayed", "this request has been sent before", 401)
        if (now := time.time()) > self._next_pruning:
            self._next_pruning = now + MAX_AGE
            self._db.execute("DELETE FROM nonces WHERE created < ?", (now - _NONCES_KEPT,))
        self._require_live(signed)
        if (pinned := enrolment.pins(self._db, signed.agent)) and signed.definition not in pinned:
            raise ProxyRefused(
                "not_pinned", f"agent {signed.agent!r} is pinned to other definitions than {signed.definition:.80}"
            )

    def record(self, event: str, facts: Json) -> None:
        with transaction(self._db):
            log.append(self._db, event, **facts)


def _each_key_once(pairs: list[tuple[str, Any]]) -> Json:
    """With a repeated key, the provider might read another model than the one that was checked."""
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ProxyRefused("bad_request", "the body repeats a key", 400)
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_each_key_once)

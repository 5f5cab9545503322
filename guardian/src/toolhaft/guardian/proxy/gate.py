"""Every check that a request must pass before it goes upstream."""

import json
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from http_message_signatures import (
    ContentDigest,
    HTTPMessageSignaturesException,
    HTTPMessageVerifier,
    HTTPSignatureKeyResolver,
    VerifyResult,
    algorithms,
)

from toolhaft.guardian import wire
from toolhaft.guardian.canonical import FORMAT_VERSION, Json, canonical, digest
from toolhaft.guardian.errors import ProxyRefused
from toolhaft.guardian.keys import public_key
from toolhaft.guardian.proxy import enrolment, log
from toolhaft.guardian.proxy.database import transaction
from toolhaft.guardian.proxy.policy import Policy
from toolhaft.guardian.signing import DERIVED_COMPONENTS, TAG, Message

MAX_AGE = 60
"""Seconds by which a signature's time may differ from the proxy's, either way."""
_NONCES_KEPT = 3600
_SIGNATURE_HEADERS = ("signature", "signature-input", "content-digest")
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_public_key = lru_cache(maxsize=1024)(public_key)


@dataclass
class Caller:
    """A request whose signature is good. Its body has not been compared with its digest yet."""

    agent: str
    key: str
    message: Message
    signature: VerifyResult

    @property
    def definition(self) -> str:
        return self.message.headers[wire.DEFINITION_HEADER]


class _Keys(HTTPSignatureKeyResolver):
    """Remembers its last answer, as the library reports every failure to find a key in the same way."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.name: str | None = None
        self.key: str | None = None

    def resolve_public_key(self, key_id: str) -> Ed25519PublicKey | None:
        self.name, self.key = key_id, enrolment.latest_key(self._db, key_id)
        return _public_key(self.key) if self.key else None


class _Verifier(HTTPMessageVerifier):
    def validate_created_and_expires(self, sig_input: Any, max_age: timedelta | None = None) -> None:
        """The gate checks the time itself, after the signature, so that it can say which of the two failed."""


class Gate:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._keys = _Keys(db)
        self._verifier = _Verifier(signature_algorithm=algorithms.ED25519, key_resolver=self._keys)
        self._policy = lru_cache(maxsize=256)(self._load_policy)
        self._next_pruning = 0.0

    def identify(self, method: str, target: str, headers: Iterable[tuple[str, str]]) -> Caller:
        """Verify the signature. It needs no body, so a stranger's is never read."""
        headers = [(name.lower(), value) for name, value in headers]
        message = Message.of(method, target, headers)
        required = {*DERIVED_COMPONENTS, *message.headers, wire.DEFINITION_HEADER, "content-digest"}
        message.headers.update(header for header in headers if header[0] in _SIGNATURE_HEADERS)
        if "signature" not in message.headers:
            raise ProxyRefused("unsigned", "the request is not signed; use a model or client bound to an agent", 401)
        self._keys.name = self._keys.key = None
        try:
            (signature,) = self._verifier.verify(message, max_age=None, expect_tag=TAG)
        except (HTTPMessageSignaturesException, *_MALFORMED):
            if self._keys.name is not None and self._keys.key is None:
                unknown = f"agent {self._keys.name!r:.100} is not enrolled; see `toolhaft guardian agent add`"
                raise ProxyRefused("unknown_agent", unknown, 401) from None
            raise ProxyRefused(
                "bad_signature", "the signature does not match the request and the agent's key", 401
            ) from None
        if missing := sorted(name for name in required if f'"{name}"' not in signature.covered_components):
            raise ProxyRefused("bad_signature", f"the signature does not cover {missing[0]:.100}", 401)
        if not 16 <= len(signature.nonce or "") <= 128:
            raise ProxyRefused("bad_signature", "the signature needs a nonce of 16 to 128 characters", 401)
        return Caller(str(self._keys.name), str(self._keys.key), message, signature)

    def require_current(self, caller: Caller) -> None:
        self._require_live(caller)
        now, times = time.time(), caller.signature.parameters
        if abs(now - int(times.get("created", 0))) > MAX_AGE or float(times.get("expires", now)) < now:
            raise ProxyRefused("stale", f"the signature was not made within {MAX_AGE} seconds of the proxy's time", 401)

    def _require_live(self, caller: Caller) -> None:
        if enrolment.live_key(self._db, caller.agent) != caller.key:
            raise ProxyRefused("revoked", f"agent {caller.agent!r} is revoked")

    def parse(self, caller: Caller, body: bytes) -> Json:
        if caller.message.headers["content-digest"] != ContentDigest.create(body):
            raise ProxyRefused("bad_signature", "the body does not match its signed sha-256 digest", 401)
        try:
            parsed = json.loads(body.decode(), object_pairs_hook=_each_key_once)
        except _MALFORMED as error:
            raise ProxyRefused("bad_request", f"the body is not usable JSON ({type(error).__name__})", 400) from None
        if not isinstance(parsed, dict):
            raise ProxyRefused("bad_request", "the body is not a JSON object", 400)
        return parsed

    def register(self, caller: Caller, body: bytes) -> None:
        document = self.parse(caller, body)
        if (version := document.get("formatVersion")) != FORMAT_VERSION:
            raise ProxyRefused(
                "bad_definition", f"its format is {version!r:.20}; this proxy reads {FORMAT_VERSION}", 400
            )
        try:
            is_its_own = Policy(document).agent == caller.agent and canonical(document) == body
        except _MALFORMED:
            raise ProxyRefused("bad_definition", "the body is not a definition", 400) from None
        if not is_its_own or digest(body) != caller.definition:
            raise ProxyRefused(
                "bad_definition", "a definition is canonical JSON that names its signer, sent with its id", 400
            )
        with transaction(self._db):
            self._spend(caller)
            row = (caller.definition, caller.agent, body)
            if self._db.execute("INSERT OR IGNORE INTO definitions VALUES (?, ?, ?)", row).rowcount:
                log.append(self._db, "registered", agent=caller.agent, definition=caller.definition)

    def admit(self, caller: Caller, provider: str, body: Json, facts: Json) -> int:
        """Check a call against its definition and log it. Returns the number of its entry."""
        refusal = None
        with transaction(self._db):
            # The nonce is spent even if the call is refused, so that it cannot be replayed once it would pass.
            try:
                self._spend(caller)
                self._check(caller, provider, body)
            except ProxyRefused as error:
                refusal = error
            else:
                return log.append(self._db, "call", **facts)
        raise refusal

    def _check(self, caller: Caller, provider: str, body: Json) -> None:
        policy = self._policy(caller.definition)
        if policy.agent != caller.agent:
            raise ProxyRefused("bad_definition", "that definition is another agent's")
        try:
            policy.check(provider, body, caller.message.headers.get("anthropic-beta", ""))
        except _MALFORMED:
            raise ProxyRefused("bad_request", "the body's tools are not in a form that providers take", 400) from None

    def _load_policy(self, definition: str) -> Policy:
        if (document := enrolment.stored_definition(self._db, definition)) is None:
            raise ProxyRefused("unknown_definition", "that definition is not registered")
        return Policy(json.loads(document))

    def _spend(self, caller: Caller) -> None:
        """Use up the nonce, and check what the operator may have changed while the body was arriving."""
        row = (caller.signature.parameters["created"], caller.agent, caller.signature.nonce)
        if not self._db.execute("INSERT OR IGNORE INTO nonces VALUES (?, ?, ?)", row).rowcount:
            raise ProxyRefused("replayed", "this request has been sent before", 401)
        if (now := time.time()) > self._next_pruning:
            self._next_pruning = now + MAX_AGE
            self._db.execute("DELETE FROM nonces WHERE created < ?", (now - _NONCES_KEPT,))
        self._require_live(caller)
        if (pinned := enrolment.pins(self._db, caller.agent)) and caller.definition not in pinned:
            raise ProxyRefused(
                "not_pinned", f"agent {caller.agent!r} is pinned to other definitions than {caller.definition:.80}"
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

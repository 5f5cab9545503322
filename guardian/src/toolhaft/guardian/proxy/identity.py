"""Who signed a request."""

import math
import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from http_message_signatures import (
    HTTPMessageSignaturesException,
    HTTPMessageVerifier,
    HTTPSignatureKeyResolver,
    algorithms,
)

from toolhaft.guardian import wire
from toolhaft.guardian.errors import ProxyRefused
from toolhaft.guardian.keys import public_key
from toolhaft.guardian.proxy import enrolment
from toolhaft.guardian.signing import DERIVED_COMPONENTS, TAG, Message

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_SIGNATURE_HEADERS = ("signature", "signature-input", "content-digest")
_public_key = lru_cache(maxsize=1024)(public_key)


@dataclass
class SignedRequest:
    """A request whose signature is good. Its body has not been compared with its digest yet."""

    agent: str
    key: str
    message: Message
    digest: str
    created: int
    nonce: str
    expires: float = math.inf

    @property
    def definition(self) -> str:
        return self.message.headers[wire.DEFINITION_HEADER]


def identify(db: sqlite3.Connection, method: str, target: str, headers: Collection[tuple[str, str]]) -> SignedRequest:
    """Verify the signature. It needs no body, so a stranger's is never read."""
    message = Message.of(method, target, headers)
    proof = {name.lower(): value for name, value in headers if name.lower() in _SIGNATURE_HEADERS}
    if "signature" not in proof:
        raise ProxyRefused("unsigned", "the request is not signed; use a model or client bound to an agent", 401)
    keys = _Keys(db)
    verifier = _Verifier(signature_algorithm=algorithms.ED25519, key_resolver=keys)
    try:
        whole = Message(message.method, message.url, message.headers | proof)
        (signature,) = verifier.verify(whole, max_age=None, expect_tag=TAG)
    except (HTTPMessageSignaturesException, *MALFORMED):
        if keys.name is not None and keys.key is None:
            unknown = f"agent {keys.name!r:.100} is not enrolled; see `toolhaft guardian agent add`"
            raise ProxyRefused("unknown_agent", unknown, 401) from None
        raise ProxyRefused(
            "bad_signature", "the signature does not match the request and the agent's key", 401
        ) from None
    required = {*DERIVED_COMPONENTS, *message.headers, wire.DEFINITION_HEADER, "content-digest"}
    if missing := sorted(name for name in required if f'"{name}"' not in signature.covered_components):
        raise ProxyRefused("bad_signature", f"the signature does not cover {missing[0]:.100}", 401)
    if not 16 <= len(nonce := signature.nonce or "") <= 128:
        raise ProxyRefused("bad_signature", "the signature needs a nonce of 16 to 128 characters", 401)
    created, expires = int(signature.parameters.get("created", 0)), float(signature.parameters.get("expires", math.inf))
    return SignedRequest(str(keys.name), str(keys.key), message, proof["content-digest"], created, nonce, expires)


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

"""Who signed a request."""

import base64
import math
import re
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from cryptography.exceptions import InvalidSignature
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
from toolhaft.guardian.signing import DERIVED_COMPONENTS, TAG, Message, signature_base

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_SIGNATURE_HEADERS = ("signature", "signature-input", "content-digest")
_SDK_PARAMETERS = re.compile(r'[^;]+;created=(\d{1,15});keyid="([^"]+)";.*;nonce="([\w-]{16,128})"', re.ASCII)
_SDK_SIGNATURE = re.compile(r"guardian=:([A-Za-z0-9+/]{86}==):")
_LARGEST_CACHED = 4096
_public_key = lru_cache(maxsize=1024)(public_key)


@dataclass
class Caller:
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


def identify(db: sqlite3.Connection, method: str, target: str, headers: Collection[tuple[str, str]]) -> Caller:
    """Verify the signature. It needs no body, so a stranger's is never read."""
    message = Message.of(method, target, headers)
    proof = {name.lower(): value for name, value in headers if name.lower() in _SIGNATURE_HEADERS}
    if "signature" not in proof:
        raise ProxyRefused("unsigned", "the request is not signed; use a model or client bound to an agent", 401)
    return _signed_by_the_sdk(db, message, proof) or _signed_in_any_form(db, message, proof)


def _signed_by_the_sdk(db: sqlite3.Connection, message: Message, proof: dict[str, str]) -> Caller | None:
    """A good signature over exactly what the SDK would sign for this request needs no parsing, which costs more."""
    found = _SDK_PARAMETERS.fullmatch(proof.get("signature-input", ""))
    signature = _SDK_SIGNATURE.fullmatch(proof["signature"])
    if not (found and signature and wire.DEFINITION_HEADER in message.headers) or len(repr(message)) > _LARGEST_CACHED:
        return None
    created, agent, nonce = int(found[1]), found[2], found[3]
    with suppress(InvalidSignature, HTTPMessageSignaturesException, *MALFORMED):
        if key := enrolment.latest_key(db, agent):
            parameters, base = signature_base(agent, message, proof["content-digest"], created, nonce)
            if found[0] == f"guardian={parameters}":
                _public_key(key).verify(base64.b64decode(signature[1]), base)
                return Caller(agent, key, message, proof["content-digest"], created, nonce)
    return None


def _signed_in_any_form(db: sqlite3.Connection, message: Message, proof: dict[str, str]) -> Caller:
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
    return Caller(str(keys.name), str(keys.key), message, proof["content-digest"], created, nonce, expires)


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

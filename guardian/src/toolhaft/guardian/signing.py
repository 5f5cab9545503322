"""RFC 9421 signatures: what is covered, and how a request is signed."""

import base64
import hashlib
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, algorithms

TAG = "toolhaft-guardian"
DERIVED_COMPONENTS = ("@method", "@path", "@query")


@dataclass
class Message:
    """The parts of a request that a signature is about. The library's cost grows with each header it sees."""

    method: str
    url: str
    headers: dict[str, str]

    @classmethod
    def of(cls, method: str, target: str, headers: Iterable[tuple[str, str]]) -> "Message":
        """`target` is the path and query. The host is not signed, so that a gateway may stand between."""
        kept: dict[str, str] = {}
        for name, value in headers:
            name = name.lower()
            if name.startswith(("anthropic-", "openai-", "guardian-", "content-type", "idempotency-key")):
                kept[name] = f"{kept[name]}, {value}" if name in kept else value
        return cls(method, f"http://proxy{target}", kept)


def content_digest(body: bytes) -> str:
    return f"sha-256=:{base64.b64encode(hashlib.sha256(body).digest()).decode()}:"


def signature_base(name: str, message: Message, digest: str, created: int, nonce: str) -> tuple[str, bytes]:
    """The parameters of `name`'s signature over all of `message` and a body's digest, and the bytes to sign."""
    head, covered, signer = _fixed_parts(name, message.method, message.url, tuple(sorted(message.headers.items())))
    parameters = f'{covered};created={created};{signer};nonce="{nonce}"'
    return parameters, f'{head}{digest}\n"@signature-params": {parameters}'.encode("ascii")


@lru_cache(maxsize=256)
def _fixed_parts(name: str, method: str, url: str, headers: tuple[tuple[str, str], ...]) -> tuple[str, str, str]:
    """An agent's requests differ only in digest, time and nonce, so the library writes all the rest just once."""
    prepared = HTTPMessageSigner(signature_algorithm=algorithms.ED25519).prepare(
        Message(method, url, dict(headers)),
        key_id=name,
        created=datetime.fromtimestamp(0, UTC),
        tag=TAG,
        covered_component_ids=(*DERIVED_COMPONENTS, *dict(headers)),
        body=b"",
    )
    head, _ = prepared.signature_base.decode().rsplit(content_digest(b""), 1)
    covered, signer = prepared.signature_params.split(";created=0;")
    return head, covered, signer


class Signer:
    def __init__(self, name: str, key: Ed25519PrivateKey) -> None:
        self._name = name
        self._key = key

    def headers_for(self, message: Message, body: bytes) -> dict[str, str]:
        """Content-Digest, Signature-Input and Signature, which cover all of `message` and `body`."""
        digest = content_digest(body)
        parameters, base = signature_base(self._name, message, digest, int(time.time()), secrets.token_urlsafe(16))
        return {
            "content-digest": digest,
            "signature-input": f"guardian={parameters}",
            "signature": f"guardian=:{base64.b64encode(self._key.sign(base)).decode()}:",
        }

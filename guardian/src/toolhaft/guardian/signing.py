"""RFC 9421 signatures: what is covered, and how a request is signed."""

import base64
import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, MappingKeyResolver, algorithms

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


class Signer:
    def __init__(self, name: str, key: Ed25519PrivateKey) -> None:
        self._name = name
        self._signer = HTTPMessageSigner(
            signature_algorithm=algorithms.ED25519,
            key_resolver=MappingKeyResolver(public_keys={}, private_keys={name: key}),
        )

    def headers_for(self, message: Message, body: bytes) -> dict[str, str]:
        """Content-Digest, Signature-Input and Signature, which cover all of `message` and `body`."""
        signed = Message(message.method, message.url, dict(message.headers))
        self._signer.sign(
            signed,
            key_id=self._name,
            nonce=secrets.token_urlsafe(16),
            label="guardian",
            tag=TAG,
            covered_component_ids=(*DERIVED_COMPONENTS, *sorted(message.headers)),
            body=body,
        )
        return {name.lower(): value for name, value in signed.headers.items() if name not in message.headers}

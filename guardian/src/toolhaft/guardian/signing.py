"""RFC 9421 signatures: what is covered, and how a request is signed."""

import base64
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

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


class Signer:
    def __init__(self, name: str, key: Ed25519PrivateKey) -> None:
        self._name = name
        self._key = key
        self._signer = HTTPMessageSigner(signature_algorithm=algorithms.ED25519)

    def headers_for(self, message: Message, body: bytes) -> dict[str, str]:
        """Content-Digest, Signature-Input and Signature, which cover all of `message` and `body`."""
        # The library's own `sign` builds the signature base twice, and would double the cost.
        prepared = self._signer.prepare(
            message,
            key_id=self._name,
            nonce=secrets.token_urlsafe(16),
            tag=TAG,
            covered_component_ids=(*DERIVED_COMPONENTS, *message.headers),
            body=body,
        )
        signature = base64.b64encode(self._key.sign(prepared.signature_base)).decode()
        return {
            "content-digest": message.headers["Content-Digest"],
            "signature-input": f"guardian={prepared.signature_params}",
            "signature": f"guardian=:{signature}:",
        }

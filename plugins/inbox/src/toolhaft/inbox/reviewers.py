"""Who may review: tokens, and the browser sessions that stand in for them. The store holds only their digests."""

from __future__ import annotations

import hashlib
import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from toolhaft.errors import ConfigError
from toolhaft.inbox.records import pack, unpack
from toolhaft.store import ApprovalRequest, Grant, Store, open_store

SESSION_SECONDS = 12 * 3600
_TOKENS = "inbox.tokens"
_SESSIONS = "inbox.sessions"
_REVOKED = "inbox.revoked"
# For so long, a session that has ended is told why.
_ENDED_SECONDS = 7 * 86400
_SESSION_PREFIX = "ths_"
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Reviewer:
    """The holder of one token. `tenants` or `tools` of None means all of them."""

    token_id: str
    name: str
    tenants: list[str] | None
    tools: list[str] | None
    created_at: float
    expires_at: float | None
    roles: Sequence[str] = ()
    """For the rules that demand one of their approvers."""

    def may_see(self, request: ApprovalRequest | Grant) -> bool:
        """Whether its tenant and its tool are among this reviewer's."""
        limits = ((self.tenants, request.tenant), (self.tools, request.tool))
        return all(allowed is None or value in allowed for allowed, value in limits)

    def is_named(self, name: str | None) -> bool:
        """Whether the store would take `name` for this person's."""
        return name is not None and name.strip().casefold() == self.name.casefold()


class Reviewers:
    """The tokens of a store. A change holds at once, in every inbox process."""

    def __init__(self, store: Store | str | None = None) -> None:
        self._records = open_store(store).records

    def add(
        self,
        name: str,
        *,
        tenants: str | Collection[str] | None = None,
        tools: str | Collection[str] | None = None,
        roles: str | Collection[str] = (),
        expires_in: float | None = None,
    ) -> str:
        """Make a token, which cannot be shown again. `name` is recorded with each decision."""
        if not is_name(name):
            raise ConfigError(f"a reviewer's name is 1 to {_LONGEST_NAME} visible characters, with no space around it")
        token, now = f"thr_{secrets.token_urlsafe(32)}", time.time()
        expires_at = None if expires_in is None else now + expires_in
        reviewer = Reviewer(
            _digest(token)[:12], name, _names(tenants), _names(tools), now, expires_at, _names(roles) or []
        )
        self._records.put(_TOKENS, {_digest(token): pack(**asdict(reviewer))}, keep=True)
        return token

    def all(self) -> list[Reviewer]:
        """One entry for each token, by name."""
        return sorted(self._by_digest().values(), key=lambda reviewer: (reviewer.name, reviewer.created_at))

    def revoke(self, name_or_id: str) -> int:
        """End one token, or all those of a name, with their sessions. Gives how many there were."""
        digests = [digest for digest, each in self._by_digest().items() if name_or_id in (each.name, each.token_id)]
        for digest in digests:
            self._records.delete(_TOKENS, digest)
            self._records.put(_REVOKED, {digest: pack()})
        return len(digests)

    def identify(self, credential: str) -> Reviewer | None:
        """The holder of a token or a session that is still good."""
        return found if isinstance(found := self.standing(credential), Reviewer) else None

    def standing(self, credential: str) -> Reviewer | Literal["unknown", "expired", "revoked"]:
        """The holder of a token or a session, or why it is no good."""
        digest = _digest(credential)
        if credential.startswith(_SESSION_PREFIX):
            if (record := self._records.get(_SESSIONS, digest)) is None:
                return "unknown"
            if _is_over((session := unpack(record))["expires_at"]):
                return "expired"
            digest = session["token"]
        if (record := self._records.get(_TOKENS, digest)) is None:
            return "revoked" if self._records.get(_REVOKED, digest) else "unknown"
        return "expired" if _is_over((reviewer := Reviewer(**unpack(record))).expires_at) else reviewer

    def sign_in(self, token: str) -> str | None:
        """A session for a browser to keep in place of the token. A session cannot buy another."""
        return None if token.startswith(_SESSION_PREFIX) or self.identify(token) is None else self._session(token)

    def admit(self, name: str, tenants: Collection[str] | None, roles: Collection[str]) -> str:
        """A session for someone whom the host has authenticated. Its token is listed and revoked like any other."""
        return self._session(self.add(name, tenants=tenants, roles=roles, expires_in=SESSION_SECONDS), owns_token=True)

    def sign_out(self, session: str) -> None:
        """End a session. Anything else is left as it is."""
        if record := self._records.get(_SESSIONS, _digest(session)):
            self._end(_digest(session), unpack(record))

    def _session(self, token: str, *, owns_token: bool = False) -> str:
        for digest, record in self._records.items(_SESSIONS).items():
            if _is_over((old := unpack(record))["expires_at"] + _ENDED_SECONDS):
                self._end(digest, old)
        session = _SESSION_PREFIX + secrets.token_urlsafe(32)
        record = pack(token=_digest(token), expires_at=time.time() + SESSION_SECONDS, owns_token=owns_token)
        self._records.put(_SESSIONS, {_digest(session): record}, keep=True)
        return session

    def _end(self, digest: str, session: dict[str, Any]) -> None:
        if session.get("owns_token"):
            self._records.delete(_TOKENS, session["token"])
        self._records.delete(_SESSIONS, digest)

    def _by_digest(self) -> dict[str, Reviewer]:
        return {digest: Reviewer(**unpack(record)) for digest, record in self._records.items(_TOKENS).items()}


def is_name(name: str) -> bool:
    return 0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()


def within(allowed: Collection[str] | None, asked: Collection[str] | None) -> list[str] | None:
    """The names of a filter that a limit allows. None means any."""
    if asked is None:
        return None if allowed is None else list(allowed)
    return sorted(name for name in set(asked) if allowed is None or name in allowed)


def _digest(credential: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(credential.encode()).hexdigest()


def _names(choice: str | Collection[str] | None) -> list[str] | None:
    return None if choice is None else [choice] if isinstance(choice, str) else sorted(set(choice))


def _is_over(expires_at: float | None) -> bool:
    return expires_at is not None and expires_at <= time.time()

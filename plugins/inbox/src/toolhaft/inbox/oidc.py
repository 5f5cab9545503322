"""Signs reviewers in at their company's identity provider, by OpenID Connect's code flow with PKCE.

The page keeps a secret, the flow, for the length of one sign-in. Its state, nonce and verifier are derived from that
with the store's key. So any inbox process can finish what another began, and neither a cookie nor a record is needed.
"""

from __future__ import annotations

import asyncio
import hmac
import logging
import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from toolhaft.errors import ConfigError
from toolhaft.inbox.protection import is_loopback, web_address
from toolhaft.inbox.replies import Refusal
from toolhaft.inbox.reviewers import is_name
from toolhaft.plugins import require
from toolhaft.store import Store

logger = logging.getLogger("toolhaft.inbox")

FLOW_SECONDS = 15 * 60
PROVIDER_SECONDS = 15.0
_EXTRA = "toolhaft-inbox[oidc]"


class Person(NamedTuple):
    name: str
    tenants: list[str] | None
    roles: list[str]


@dataclass(frozen=True)
class OpenIdProvider:
    """An identity provider, and how its claims make a reviewer. A claim's name may be a dotted path.

    Register the inbox's URL, with a `/` at its end, as the client's redirect URI.
    """

    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    _: KW_ONLY
    scopes: Sequence[str] = ("profile", "email")
    """What is asked for besides `openid`."""
    name_claim: str = "email"
    """The name that is recorded with each decision. People must not be able to choose it for themselves."""
    roles_claim: str = "roles"
    tenants_claim: str = "tenant"
    """The tenants whose requests the person may see. Someone with none is refused."""
    reviewer_role: str = "reviewer"
    """Only those who have this role may sign in."""
    all_tenants_role: str | None = None
    """Those who also have this role see every request, and need no tenant."""

    def __post_init__(self) -> None:
        address = web_address(self.issuer, "the identity provider's issuer")
        if address.scheme != "https" and not is_loopback(address.host):
            raise ConfigError("the identity provider's issuer must start with https://")

    def person(self, claims: Mapping[str, Any]) -> Person:
        """The reviewer whom verified claims describe."""
        name, roles = _claim(claims, self.name_claim), _texts(_claim(claims, self.roles_claim))
        if not (isinstance(name, str) and is_name(name)):
            raise _refused(f"the identity provider gave no usable name in the claim {self.name_claim!r}")
        if self.name_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise _refused(f"the identity provider has not verified the address {name}")
        if self.reviewer_role not in roles:
            raise _refused(f"{name} does not have the role {self.reviewer_role!r} in the claim {self.roles_claim!r}")
        if self.all_tenants_role in roles:
            return Person(name, None, roles)
        if not (tenants := _texts(_claim(claims, self.tenants_claim))):
            raise _refused(f"{name} has no tenant in the claim {self.tenants_claim!r}")
        return Person(name, tenants, roles)


class SignIn:
    """Sign-ins at one provider, which sends the browser back to `inbox_url`."""

    def __init__(self, provider: OpenIdProvider, store: Store, inbox_url: str) -> None:
        self._provider, self._store = provider, store
        self._redirect_uri = inbox_url.rstrip("/") + "/"
        self._http_error = require("httpx2", _EXTRA).HTTPError
        self._authlib = require("authlib.integrations.starlette_client", _EXTRA)
        self.provider_name = urlsplit(provider.issuer).hostname or ""

    async def start(self) -> tuple[str, str]:
        """Where to send the browser, and the flow that it must keep."""
        flow = f"{int(time.time())}.{secrets.token_urlsafe(32)}"
        own = await self._store.database.offload(self._secrets_of, flow)
        async with self._client() as client:
            return (await client.create_authorization_url(self._redirect_uri, **own))["url"], flow

    async def finish(self, flow: str, query: str) -> Person:
        """Who has signed in, given the query string that the browser came back with."""
        answer, own = (
            dict(parse_qsl(query.removeprefix("?"))),
            await self._store.database.offload(self._secrets_of, flow),
        )
        if not hmac.compare_digest(ascii(answer.get("state")), ascii(own["state"])):
            raise _refused("this sign-in was not started in this tab; try again")
        began = flow.partition(".")[0]
        if not began.isdecimal() or int(began) < time.time() - FLOW_SECONDS:
            raise _refused("this sign-in took too long; try again")
        if "code" not in answer:
            cause = answer.get("error_description") or answer.get("error") or "it sent no code"
            raise _refused(f"the identity provider did not sign you in: {cause[:300]}")
        async with self._client() as client:
            tokens = await client.fetch_access_token(
                self._redirect_uri, code=answer["code"], code_verifier=own["code_verifier"]
            )
            if (claims := await client.parse_id_token(tokens, own["nonce"])) is None:
                raise _refused("the identity provider sent no ID token")
            wanted = (self._provider.name_claim, self._provider.roles_claim, self._provider.tenants_claim)
            # In the code flow, a provider may keep the claims of a scope out of the ID token.
            if any(_claim(claims, it) is None for it in wanted) and "userinfo_endpoint" in client.server_metadata:
                claims = {**await client.userinfo(token={**tokens, "userinfo": claims}), **claims}
        return self._provider.person(claims)

    def _secrets_of(self, flow: str) -> dict[str, str]:
        return {use: self._store.sign(f"oidc {use} {flow}".encode()) for use in ("state", "nonce", "code_verifier")}

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[Any]:
        """Authlib's client, with the provider's present settings and keys. Sign-ins are too rare to need a cache."""
        provider = self._provider
        client = self._authlib.OAuth().register(
            "provider",
            client_id=provider.client_id,
            client_secret=provider.client_secret,
            server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *provider.scopes])),
                "code_challenge_method": "S256",
                "timeout": PROVIDER_SECONDS,
                "trust_env": not is_loopback(self.provider_name),
            },
        )
        try:
            async with asyncio.timeout(PROVIDER_SECONDS):
                issuer = (await client.load_server_metadata())["issuer"]
                if issuer.rstrip("/") != provider.issuer.rstrip("/"):
                    raise _refused(
                        f"the identity provider calls itself {issuer}, and the inbox expects {provider.issuer}"
                    )
                yield client
        except self._authlib.OAuthError as error:
            raise _refused(f"the identity provider's answer was not accepted: {error}") from None
        except (self._http_error, TimeoutError, ValueError, KeyError) as error:
            logger.warning("the identity provider at %s failed: %r", provider.issuer, error)
            raise Refusal(502, "provider_unavailable", "the identity provider cannot be reached; try again") from None


def _claim(claims: Any, path: str) -> Any:
    if path in claims:  # a claim that is named by a URL has dots of its own
        return claims[path]
    for step in path.split("."):
        claims = claims.get(step) if isinstance(claims, Mapping) else None
    return claims


def _texts(claim: Any) -> list[str]:
    items = claim if isinstance(claim, list) else [claim]
    return [str(item) for item in items if type(item) in (str, int) and item != ""]


def _refused(message: str) -> Refusal:
    return Refusal(403, "sign_in_failed", message)

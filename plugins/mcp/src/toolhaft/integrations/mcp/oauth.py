"""Tells who a caller is, from an access token that the team's identity provider signed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from toolhaft import ConfigError, ToolContext
from toolhaft.integrations.mcp.issuer import IssuerKeys, require_safe_url

METADATA_PATH = "/.well-known/oauth-protected-resource"
# None with a shared secret: an issuer's public key would pass for one.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_CLOCK_SKEW_SECONDS = 30
_SCOPE_CLAIMS = ("scope", "scp")


class TokenRefused(Exception):
    """Its text is ours, never the token's, and is sent to the caller."""

    def __init__(self, reason: str, code: str = "invalid_token") -> None:
        super().__init__(reason)
        self.code = code


class OAuthResource:
    """Admits the callers who hold a JWT from `issuer` that was made for this server.

    A claim is given by its name, or by a dotted path such as `realm_access.roles`.

    Args:
        url: Where clients reach this server, such as `https://tools.example/mcp`.
        audience: What a token's `aud` must hold, if that is not `url`.
        scopes: A token needs all of these.
        tenant_claim: If it is given, a token must have it. Otherwise the claim `tenant` is read where there is one.
    """

    def __init__(
        self,
        issuer: str,
        url: str,
        *,
        audience: str | None = None,
        scopes: Sequence[str] = (),
        user_claim: str = "sub",
        tenant_claim: str | None = None,
        roles_claim: str = "roles",
    ) -> None:
        require_safe_url(url, "the server's public URL")
        self.scopes = " ".join([scopes] if isinstance(scopes, str) else scopes).split()
        if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in self.scopes):
            raise ConfigError("a scope is printable ASCII, with no quote or backslash")
        self.keys = IssuerKeys(issuer)
        self.url = url
        parts = urlsplit(url)
        self.origin = f"{parts.scheme}://{parts.netloc}".lower()
        self.metadata_url = f"{self.origin}{METADATA_PATH}{parts.path.rstrip('/')}"
        self._issuer, self._audience = issuer, audience or url
        self._user_claim, self._tenant_claim, self._roles_claim = user_claim, tenant_claim, roles_claim

    @property
    def metadata(self) -> dict[str, Any]:
        """What tells a client where to log in (RFC 9728)."""
        metadata = {
            "resource": self.url,
            "authorization_servers": [self._issuer],
            "bearer_methods_supported": ["header"],
        }
        return metadata | ({"scopes_supported": self.scopes} if self.scopes else {})

    async def caller(self, token: str) -> ToolContext:
        """The tenant, user and roles of whoever holds `token`."""
        claims = await self._verified(token)
        if "cnf" in claims:
            raise TokenRefused("The token needs a proof of possession, which this server cannot check.")
        if not set(self.scopes) <= {scope for name in _SCOPE_CLAIMS for scope in _names(claims, name)}:
            raise TokenRefused("The token lacks a scope that this server requires.", "insufficient_scope")
        has_tenant = self._tenant_claim or claims.get("tenant") is not None
        return ToolContext(
            tenant=_name(claims, self._tenant_claim or "tenant", "tenant") if has_tenant else None,
            user=_name(claims, self._user_claim, "user"),
            roles=_names(claims, self._roles_claim),
        )

    async def _verified(self, token: str) -> dict[str, Any]:
        import jwt

        reasons = {
            jwt.ExpiredSignatureError: "The token has expired.",
            jwt.ImmatureSignatureError: "The token is not valid yet.",
            jwt.InvalidAudienceError: "The token was made for another audience.",
            jwt.InvalidIssuerError: "The token is from another issuer.",
            jwt.MissingRequiredClaimError: "The token must have the claims iss, aud and exp.",
        }
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, RecursionError):
            raise TokenRefused("The token is not a JWT.") from None
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise TokenRefused("The token is not signed with a public key.")
        for key in await self.keys.named(header.get("kid")):
            try:
                return jwt.decode(
                    token,
                    jwt.PyJWK(key, key.get("alg", algorithm)),
                    _ALGORITHMS,
                    {"require": ["iss", "aud", "exp"]},
                    audience=self._audience,
                    issuer=self._issuer,
                    leeway=_CLOCK_SKEW_SECONDS,
                )
            except (jwt.PyJWTError, ValueError) as error:  # the second is for a key that is malformed
                if reason := reasons.get(type(error)):
                    raise TokenRefused(reason) from None
        raise TokenRefused("The token does not verify with any key of the issuer.")


def _claim(claims: Mapping[str, Any], path: str) -> Any:
    if path in claims:  # some providers name their claims by URL, dots and all
        return claims[path]
    first, _, rest = path.partition(".")
    return _claim(claims[first], rest) if isinstance(claims.get(first), Mapping) else None


def _name(claims: Mapping[str, Any], path: str, what: str) -> str:
    if type(name := _claim(claims, path)) not in (str, int) or name == "":
        raise TokenRefused(f"The token does not name one {what}.")
    return str(name)


def _names(claims: Mapping[str, Any], path: str) -> tuple[str, ...]:
    """A list, or an object's keys. Only scopes are split at spaces, since a role may be called "Former admin"."""
    if isinstance(names := _claim(claims, path), str):
        return tuple(names.split()) if path in _SCOPE_CLAIMS else (names,)
    return tuple(name for name in names if isinstance(name, str)) if isinstance(names, list | Mapping) else ()

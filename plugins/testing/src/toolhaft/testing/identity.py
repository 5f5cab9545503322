"""A real OpenID Connect provider on loopback: npm's `oidc-provider`, with a few users who need no password."""

from __future__ import annotations

import base64
import json
import secrets
import shutil
import subprocess
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, HTTPRedirectHandler, ProxyHandler, Request, build_opener

from toolhaft.testing.npm import npm_install

_PACKAGE = "oidc-provider@9.16.1"
_OWN_REDIRECT = "http://127.0.0.1/signed-in"
_SECONDS = 60
USERS: Mapping[str, Mapping[str, Any]] = {
    "alice": {"tenant": "acme", "roles": ["support"]},
    "bob": {"tenant": "globex", "roles": ["viewer"]},
    "carol": {"tenant": "acme", "roles": ["reviewer", "finance"]},
}


class IdentityProvider:
    """Runs for the length of a `with` block, installed in `folder`. Its ID and access tokens hold each user's claims.

    It has one confidential client, and others may register themselves. An access token that is asked for with a
    `resource` is a JWT with that audience, and has the scope `tools`. In a browser, fill in "User" and press "Sign in".
    """

    client_id = "toolhaft-tests"
    client_secret = "only-for-tests"

    def __init__(self, folder: Path, users: Mapping[str, Mapping[str, Any]] = USERS) -> None:
        self._folder = folder
        self._users = dict(users)
        self._redirect_uris = [_OWN_REDIRECT]
        self._keys = [secrets.token_hex(4)]
        self._lifetime = 3600

    def __enter__(self) -> Self:
        npm_install(self._folder, _PACKAGE)
        script = shutil.copy(Path(__file__).with_suffix(".mjs"), self._folder)
        self._node = subprocess.Popen(["node", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._configure()
        return self

    def __exit__(self, *raised: object) -> None:
        with self._node:
            self._node.kill()

    def allow_redirect(self, uri: str) -> None:
        """Register a redirect URI for the client. Like each change of settings, it ends the logins under way."""
        self._redirect_uris.append(uri)
        self._configure()

    def add_user(self, name: str, **claims: Any) -> None:
        """Add a user, or replace one's claims."""
        self._users[name] = claims
        self._configure()

    def rotate_key(self, *, keep_old: bool = True) -> None:
        """Sign with a new key from now on."""
        self._keys = [secrets.token_hex(4), *(self._keys if keep_old else ())]
        self._configure()

    def set_lifetime(self, seconds: int) -> None:
        """How long the tokens that are issued from now on last."""
        self._lifetime = seconds
        self._configure()

    def sign_in(self, user: str, authorization_url: str) -> str:
        """Do what a browser would, and give the URL that the provider sends it back to, without opening that."""
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(), _WithinProvider(self.issuer))
        try:
            with browser.open(authorization_url, timeout=_SECONDS) as page:
                browser.open(page.url, urlencode({"login": user}).encode(), _SECONDS).close()
        except HTTPError as stopped:
            with stopped:
                if location := stopped.headers["Location"]:
                    return str(location)
                raise ValueError(f"{user} could not sign in: HTTP {stopped.code} {stopped.read().decode()}") from None
        raise ValueError(f"{user} was not sent back to the client")

    def tokens(self, user: str, audience: str) -> dict[str, Any]:
        """The answer to `user`'s login by authorization code: `access_token`, `id_token` and `refresh_token`."""
        verifier = secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(sha256(verifier.encode()).digest()).rstrip(b"=")
        both = {"client_id": self.client_id, "redirect_uri": _OWN_REDIRECT, "resource": audience}
        asked = {"response_type": "code", "scope": "openid tools", "code_challenge_method": "S256"}
        back = self.sign_in(user, f"{self.issuer}/auth?{urlencode({**both, **asked, 'code_challenge': challenge})}")
        [code] = parse_qs(urlsplit(back).query)["code"]
        form = {**both, "grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        basic = base64.b64encode(f"{self.client_id}:{self.client_secret}".encode()).decode()
        request = Request(f"{self.issuer}/token", urlencode(form).encode(), {"Authorization": f"Basic {basic}"})
        with build_opener(ProxyHandler({})).open(request, timeout=_SECONDS) as reply:
            return dict(json.load(reply))

    def access_token(self, user: str, audience: str) -> str:
        """A JWT of `user` for the server whose URL is `audience`."""
        return str(self.tokens(user, audience)["access_token"])

    def _configure(self) -> None:
        assert self._node.stdin and self._node.stdout
        client = {
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "redirect_uris": self._redirect_uris,
        }
        settings = {"client": client, "users": self._users, "keys": self._keys, "lifetime": self._lifetime}
        print(json.dumps(settings), file=self._node.stdin, flush=True)
        self.issuer: str = self._node.stdout.readline().strip()
        """Its URL. The rest is described at `/.well-known/openid-configuration` under it."""
        if not self.issuer:
            raise RuntimeError("the identity provider has stopped; see what it wrote to standard error")


class _WithinProvider(HTTPRedirectHandler):
    def __init__(self, issuer: str) -> None:
        self._issuer = issuer

    def redirect_request(self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Request | None:
        is_inside = newurl.startswith(f"{self._issuer}/")
        return super().redirect_request(req, fp, code, msg, headers, newurl) if is_inside else None

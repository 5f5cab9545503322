"""Tokens that a real provider would not issue, and a provider that changes or goes down."""

import asyncio
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from running import in_loop
from starlette.responses import JSONResponse

from toolhaft.integrations.mcp import OAuthResource, issuer
from toolhaft.integrations.mcp.access import CALLER, Guard

URL = "https://tools.example/team/mcp"
KEYS = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("first", "second")}


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        keys = [{**jwt.algorithms.ECAlgorithm.to_jwk(KEYS[kid].public_key(), True), "kid": kid} for kid in server.kids]
        pages = {
            "/.well-known/oauth-authorization-server/realm": {"issuer": server.url, "jwks_uri": f"{server.url}/keys"},
            "/realm/keys": {"keys": ["junk", {"kty": "unknown", "kid": "first"}, *keys]},
        }
        server.fetches += self.path.endswith("keys")
        self.send_response(200 if self.path in pages and not server.is_down else 404)
        self.end_headers()
        self.wfile.write(json.dumps(pages.get(self.path)).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def provider(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/realm"
        server.kids, server.fetches, server.is_down, server.later = ["first"], 0, False, 0
        monkeypatch.setattr(issuer, "monotonic", lambda: time.monotonic() + server.later)
        monkeypatch.setattr(issuer, "_GAP_SECONDS", 0.01)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def token(provider, key="first", kid=None, **changes):
    claims = {"iss": provider.url, "aud": URL, "sub": "ann", "exp": time.time() + 600, **changes}
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, KEYS[key], "ES256", {"kid": kid or key})


def asker(provider, **settings):
    async def app(scope, receive, send):
        await JSONResponse([scope[CALLER].tenant, scope[CALLER].user, *scope[CALLER].roles])(scope, receive, send)

    http = httpx2.AsyncClient(transport=httpx2.ASGITransport(Guard(app, OAuthResource(provider.url, URL, **settings))))
    return lambda token, **headers: http.post(URL, headers={"Authorization": f"Bearer {token}", **headers})


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"exp": 1}, "expired"),
        ({"exp": None}, "must have"),
        ({"aud": None}, "must have"),
        ({"nbf": 2**33}, "not valid yet"),
        ({"aud": URL + "/other"}, "another audience"),
        ({"iss": "https://other.example"}, "another issuer"),
        ({"key": "second", "kid": "first"}, "does not verify"),
        ({"key": "second"}, "does not verify"),
        ({"sub": None}, "one user"),
        ({"sub": ""}, "one user"),
        ({"tenant": ["a", "b"]}, "one tenant"),
        ({"cnf": {"jkt": "x"}}, "proof of possession"),
    ],
)
@in_loop
async def test_a_bad_token_is_refused_with_its_cause(provider, changes, says):
    refusal = await asker(provider)(token(provider, **changes))
    assert refusal.status_code == 401
    assert says in refusal.json()["error_description"]
    assert (
        '="https://tools.example/.well-known/oauth-protected-resource/team/mcp"' in refusal.headers["www-authenticate"]
    )


@in_loop
async def test_a_token_without_a_public_key_signature_is_refused(provider):
    claims = jwt.decode(token(provider), options={"verify_signature": False})
    for bad in (jwt.encode(claims, None, "none"), jwt.encode(claims, "k" * 32, "HS256"), "a.b.c", "W10.e30.", "x"):
        assert (await asker(provider)(bad)).status_code == 401
    assert provider.fetches == 0


@pytest.mark.parametrize(
    ("settings", "claims", "caller"),
    [
        ({}, {}, [None, "ann"]),
        ({}, {"tenant": 7, "roles": "Former admin", "aud": ["x", URL]}, ["7", "ann", "Former admin"]),
        ({"roles_claim": "realm_access.roles"}, {"realm_access": {"roles": ["a", 5]}}, [None, "ann", "a"]),
        ({"roles_claim": "https://x.example/r"}, {"https://x.example/r": {"a": {}}}, [None, "ann", "a"]),
        ({"roles_claim": "scope", "scopes": ["b"]}, {"scope": "a b"}, [None, "ann", "a", "b"]),
        (
            {"user_claim": "oid", "tenant_claim": "tid", "audience": "x"},
            {"oid": "o", "tid": "t", "aud": "x"},
            ["t", "o"],
        ),
    ],
)
@in_loop
async def test_the_caller_is_read_from_the_claims_that_are_named(provider, settings, claims, caller):
    answer = await asker(provider, **settings)(token(provider, **claims), Origin="https://tools.example")
    assert answer.json() == caller


@in_loop
async def test_a_named_tenant_claim_and_each_scope_are_required(provider):
    assert (await asker(provider, tenant_claim="tid")(token(provider, tenant="acme"))).status_code == 401
    refusal = await asker(provider, scopes=["read", "write"])(token(provider, scp=["read"]))
    assert refusal.status_code == 403
    assert 'error="insufficient_scope"' in refusal.headers["www-authenticate"]
    assert 'scope="read write"' in refusal.headers["www-authenticate"]


@in_loop
async def test_keys_are_kept_and_a_withdrawn_one_stops_working(provider):
    ask = asker(provider)
    answers = await asyncio.gather(*[ask(token(provider, kid=kid)) for kid in ["first", *"abcdefgh"]])
    assert [answer.status_code for answer in answers] == [200] + [401] * 8
    provider.kids = ["second"]
    assert (await ask(token(provider))).status_code == 200
    assert provider.fetches == 1
    provider.later = 301
    assert [(await ask(token(provider, key))).status_code for key in KEYS] == [401, 200]


@in_loop
async def test_known_keys_outlast_a_short_outage(provider):
    ask = asker(provider)
    assert (await ask(token(provider))).status_code == 200
    provider.is_down, provider.later = True, 301
    assert [(await ask(token(provider, key))).status_code for key in KEYS] == [200, 503]
    provider.later = 3601
    assert (await ask(token(provider))).status_code == 503
    provider.is_down = False
    assert (await ask(token(provider))).status_code == 200

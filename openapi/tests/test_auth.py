import asyncio
import base64
import json
import logging
import traceback

import httpx
import pytest
from support import STRINGS, Reply, call, document, one_tool, operation, param, refused, sent, tools_of

from toolhaft import ConfigError, Executor, load_tools
from toolhaft.openapi import (
    APIKeyCookieProvider,
    APIKeyHeaderProvider,
    APIKeyQueryProvider,
    BasicAuthProvider,
    BearerAuthProvider,
    CompositeProvider,
    ContextProvider,
    LoggingMiddleware,
    OAuth2ClientCredentialsProvider,
    OpenAPIToolkit,
    StaticHeadersProvider,
)

SECRET = "s3cret/key+1"
EVERY_KIND = CompositeProvider(
    [
        BearerAuthProvider(SECRET + "\n"),
        APIKeyHeaderProvider(SECRET, "X-Own"),
        APIKeyQueryProvider(SECRET, "k"),
        APIKeyCookieProvider(SECRET, "sid"),
        StaticHeadersProvider({"X-Version": "2024-01-01"}),
    ]
)


def secured(token_url="/token"):
    schemes = {
        "key": {"type": "apiKey", "in": "query", "name": "key"},
        "app": {"type": "apiKey", "in": "header", "name": "X-App"},
        "login": {"type": "http", "scheme": "basic"},
        "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": token_url}}},
    }
    paths = {
        "/default": {"get": operation("default", [param("key", required=True), param("x-app", "header")])},
        "/open": {"get": operation("open", security=[])},
        "/either": {"get": operation("either", security=[{"key": [], "app": []}, {"login": []}])},
        "/oauth": {"post": operation("oauth", security=[{"oauth": []}])},
    }
    return document(paths, components={"securitySchemes": schemes}, security=[{"key": []}])


def test_each_provider_adds_its_own_and_hides_it_from_the_model(server):
    own = [param("tag", schema=STRINGS), param("ids", schema=STRINGS, explode=False), param("theme", "cookie")]
    supplied = [param("k"), param("x-own", "header"), param("sid", "cookie"), param("Authorization", "header")]
    spec = one_tool(server, own + supplied, kit={"provider": EVERY_KIND})
    assert list(spec.schema["properties"]) == ["tag", "ids", "theme"]
    request = sent(server, spec, {"tag": ["a", "b"], "ids": ["1,2", "3"], "theme": "dark"})
    assert request.target == "/things?tag=a&tag=b&ids=1%2C2,3&k=s3cret%2Fkey%2B1"
    assert [request.headers[name] for name in ("authorization", "x-own", "cookie", "x-version")] == [
        f"Bearer {SECRET}",
        SECRET,
        f"theme=dark; sid={SECRET}",
        "2024-01-01",
    ]
    refused(server, spec, {"k": "mine"})


def test_nothing_follows_a_redirect_to_another_origin(server, elsewhere):
    server.answer = [Reply(None, 302, {"Location": "/moved"}), Reply(None, 307, {"Location": f"{elsewhere.url}/file"})]
    result = call(one_tool(server, kit={"provider": EVERY_KIND}))
    assert (server.last.query, result.value["location"]) == ({"k": SECRET}, f"{elsewhere.url}/file")
    assert elsewhere.seen == []


class OwnProvider:
    async def apply(self, request):
        request.url = request.url.copy_add_param("token", SECRET)
        return request


@pytest.mark.parametrize("provider", [EVERY_KIND, OwnProvider()], ids=["built in", "the user's own"])
@pytest.mark.parametrize("outcome", [200, 401, 302, "dropped"])
def test_a_key_is_in_no_log_result_error_or_request_for_approval(server, caplog, provider, outcome):
    caplog.set_level(logging.DEBUG)
    server.answer = lambda request: (
        None
        if outcome == "dropped"
        else Reply([request.target, request.query, "2024-01-01"], outcome, {"Location": request.target})
    )
    asked = []
    result = call(
        one_tool(server, method="post", kit={"provider": provider, "middleware": [LoggingMiddleware()]}), asked=asked
    )
    trace = traceback.format_exception(result.error.exception) if result.error else ""
    assert "s3cret" in server.last.target and f"POST {server.url}/things ->" in caplog.text
    assert "s3cret" not in f"{caplog.text}{result}{asked}{trace}"
    assert outcome != 200 or result.value[2] == "2024-01-01"


async def token_of(ctx):
    await asyncio.sleep(0)
    return ctx.configurable.get("token")


@pytest.mark.parametrize(
    "provider",
    [
        BearerAuthProvider(token_of),
        BearerAuthProvider(lambda ctx: ctx.configurable.get("token")),
        ContextProvider(lambda ctx: ctx.user and {"Authorization": f"Bearer {ctx.configurable['token']}"}),
        ContextProvider(lambda ctx: ctx.user and BearerAuthProvider(token_of)),
    ],
)
def test_each_user_gets_their_own_credential_and_one_without_sends_nothing(server, provider):
    spec = one_tool(server, kit={"provider": provider})
    for user in ("ann", "bob"):
        assert sent(server, spec, user=user, configurable={"token": user}).headers["authorization"] == f"Bearer {user}"
    assert "was not sent" in call(spec).error.message and len(server.seen) == 2


@pytest.mark.parametrize("token", [None, "", "a\nb"])
def test_an_unusable_credential_is_refused_at_once(token):
    with pytest.raises(ConfigError, match="the credential"):
        BearerAuthProvider(token)


def test_credentials_by_scheme_follow_each_operations_security(server):
    tools = tools_of(server, secured(), credentials={"key": "k1", "login": ("ann", "pw")})
    assert tools["default"].schema["properties"] == {}
    seen = [sent(server, tools[name]) for name in ("default", "open", "either")]
    assert [(each.target, each.headers["authorization"]) for each in seen] == [
        ("/default?key=k1", None),
        ("/open", None),
        ("/either", "Basic " + base64.b64encode(b"ann:pw").decode()),
    ]
    with pytest.raises(ConfigError, match="no security scheme 'kee'; the document has key, app"):
        tools_of(server, secured(), credentials={"kee": "k1"})


def test_credentials_from_named_environment_variables(server, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "k1")
    tools = load_tools(secured(), base_url=server.url, credentials_env=["key=SHOP_KEY", "header:X-Extra=SHOP_KEY"])
    request = sent(server, tools["default"])
    assert (request.query, request.headers["x-extra"]) == ({"key": "k1"}, "k1")
    for mistake in ("key=sk_live_unset", "key=sk-live", "sk_live"):
        with pytest.raises(ConfigError, match="environment variable") as caught:
            load_tools(secured(), credentials_env=[mistake])
        assert "live" not in str(caught.value)


def test_basic_auth_is_utf_8(server):
    request = sent(server, one_tool(server, kit={"provider": BasicAuthProvider("zoë", "a:b")}))
    assert base64.b64decode(request.headers["authorization"].split()[1]).decode() == "zoë:a:b"


def tokens(server, life):
    server.answer = lambda request: Reply({"access_token": f"token-{len(server.seen)}", "expires_in": life})


async def test_one_oauth_token_serves_concurrent_calls_until_the_api_rejects_it(server, elsewhere):
    tokens(elsewhere, 3600)
    provider = OAuth2ClientCredentialsProvider(elsewhere.url, "id", SECRET, ["read", "write"])
    spec = one_tool(server, kit={"provider": provider})
    await asyncio.gather(*(Executor().run(spec, {}) for _ in range(5)))
    assert [each.body for each in elsewhere.seen] == [b"grant_type=client_credentials&scope=read+write"]
    server.answer = lambda request: Reply({}, 401 if request.headers["authorization"] == "Bearer token-1" else 200)
    assert sent(server, spec).headers["authorization"] == "Bearer token-2"
    server.answer = Reply({}, 401)
    assert "HTTP 401" in call(spec).error.message and len(elsewhere.seen) == 3


def test_an_expired_oauth_token_is_replaced_and_a_refusal_is_explained(server, elsewhere):
    tokens(elsewhere, 1e-9)
    client = {"client_id": "id", "client_secret": SECRET, "send_secret_in": "body", "token_url": elsewhere.url}
    spec = tools_of(server, secured(), credentials={"oauth": client})["oauth"]
    assert [sent(server, spec).headers["authorization"] for _ in range(2)] == ["Bearer token-1", "Bearer token-2"]
    elsewhere.answer = Reply({"error": "invalid_client", "error_description": SECRET}, 400)
    message = call(spec).error.message
    assert "HTTP 400 invalid_client" in message and SECRET not in json.dumps(message)


def test_with_base_url_the_documents_token_url_must_be_there_too(server, elsewhere):
    tokens(server, 60)
    credentials = {"oauth": {"client_id": "id", "client_secret": SECRET}}
    sent(server, tools_of(server, secured(), credentials=credentials)["oauth"])
    assert [each.target for each in server.seen] == ["/token", "/oauth"]
    with pytest.raises(ConfigError, match="give it as token_url"):
        tools_of(server, secured(elsewhere.url), credentials=credentials)


def test_a_relative_token_url_is_on_the_server_that_was_chosen(server, elsewhere):
    tokens(server, 60)
    doc = {**secured(), "servers": [{"url": "{host}", "variables": {"host": {"default": elsewhere.url}}}]}
    credentials = {"oauth": {"client_id": "id", "client_secret": "secret\r\n", "send_secret_in": "body"}}
    kit = OpenAPIToolkit.from_dict(doc, credentials=credentials, server_variables={"host": server.url})
    sent(server, kit.get_tool("oauth"))
    assert server.seen[0].body.endswith(b"client_secret=secret") and not elsewhere.seen


def test_a_token_is_fetched_with_the_users_own_client(server, elsewhere):
    tokens(elsewhere, 60)
    with httpx.Client(headers={"X-Via": "own"}) as client:
        provider = OAuth2ClientCredentialsProvider(elsewhere.url, "id", SECRET, client=client)
        sent(server, one_tool(server, kit={"provider": provider}))
    assert elsewhere.last.headers["x-via"] == "own"


def test_a_key_that_an_operation_requires_only_as_a_parameter_is_sent(server):
    doc = secured()
    doc["paths"]["/default"]["get"]["parameters"][1]["required"] = True
    request = sent(server, tools_of(server, doc, credentials={"key": "k1", "app": "a1"})["default"])
    assert (request.query, request.headers["x-app"]) == ({"key": "k1"}, "a1")


def test_basic_credentials_as_a_dict_or_two_variables(server, monkeypatch):
    monkeypatch.setenv("SHOP_USER", "ann")
    monkeypatch.setenv("SHOP_PASSWORD", "pw")
    as_dict = {"login": {"password": "pw", "username": "ann"}}
    for given in ({"credentials": as_dict}, {"credentials_env": ["login=SHOP_USER,SHOP_PASSWORD"]}):
        request = sent(server, load_tools(secured(), base_url=server.url, **given)["either"])
        assert request.headers["authorization"] == "Basic " + base64.b64encode(b"ann:pw").decode()
    with pytest.raises(ConfigError, match="HTTP Basic takes"):
        tools_of(server, secured(), credentials={"login": {"name": "ann", "pass": "pw"}})

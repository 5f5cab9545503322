"""Signing in at a real OpenID Connect provider."""

from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from replies import failure, listed
from shop import ask

from toolhaft.errors import ConfigError
from toolhaft.inbox import OpenIdProvider, Reviewers, create_app, oidc
from toolhaft.inbox.replies import Refusal
from toolhaft.testing.ports import free_port


@pytest.fixture
def provider(toolhaft_identity_provider):
    return toolhaft_identity_provider


@pytest.fixture
def api(sso_inbox):
    with httpx.Client(base_url=sso_inbox, timeout=60) as client:
        yield client


def visit_provider(api, provider, user):
    """What the page sends once the provider has sent the browser back."""
    started = api.post("/api/oidc/start").raise_for_status().json()
    return {"flow": started["flow"], "query": "?" + urlsplit(provider.sign_in(user, started["url"])).query}


def refusal(answer):
    assert failure(answer) == (403, "sign_in_failed")
    return answer.json()["error"]["message"]


def test_claims_give_the_name_the_roles_and_the_tenants(store, api, provider):
    own, _ = ask(store), ask(store, tenant="globex")
    assert api.get("/api/sign-in").json() == {"oidc": {"name": "127.0.0.1"}}
    asked = parse_qs(urlsplit(api.post("/api/oidc/start").json()["url"]).query)
    assert (asked["code_challenge_method"], asked["response_type"]) == (["S256"], ["code"]) and asked["nonce"]
    session = api.post("/api/oidc/finish", json=visit_provider(api, provider, "carol")).json()["session"]
    api.headers["Authorization"] = f"Bearer {session}"
    assert listed(api) == [own.id] and not api.cookies
    decision = api.post(f"/api/requests/{own.id}/approve").json()["decision"]
    assert (decision["reviewer"], decision["roles"]) == ("carol", ["finance", "reviewer"])
    assert Reviewers(store).revoke("carol") == 1
    assert api.get("/api/me").json()["error"]["reason"] == "revoked"


def test_a_new_signing_key_works_at_once_and_signing_out_leaves_no_token(store, api, provider):
    for _ in range(2):
        session = api.post("/api/oidc/finish", json=visit_provider(api, provider, "carol")).json()["session"]
        api.delete("/api/session", headers={"Authorization": f"Bearer {session}"}).raise_for_status()
        provider.rotate_key()
    assert Reviewers(store).all() == []


def test_an_answer_counts_once_in_time_and_in_the_tab_that_asked(store, api, provider, monkeypatch):
    def finish(answer):
        return api.post("/api/oidc/finish", json=answer)

    mine, other = visit_provider(api, provider, "carol"), visit_provider(api, provider, "carol")
    assert "not started in this tab" in refusal(finish(mine | {"flow": other["flow"]}))
    state, other_state = (parse_qs(each["query"][1:])["state"][0] for each in (mine, other))
    assert "invalid_grant" in refusal(finish(mine | {"query": other["query"].replace(other_state, state)}))
    assert "access_denied" in refusal(finish(mine | {"query": f"error=access_denied&state={state}"}))
    with monkeypatch.context() as patch:
        patch.setattr(oidc, "FLOW_SECONDS", -1)
        assert "too long" in refusal(finish(mine))
    assert Reviewers(store).all() == []
    assert finish(mine).is_success and "invalid_grant" in refusal(finish(mine))


def test_someone_without_the_role_or_a_tenant_is_told_so(store, api, provider):
    provider.add_user("dan", roles=["reviewer"])
    for user, cause in (("alice", "does not have the role 'reviewer'"), ("dan", "has no tenant")):
        assert cause in refusal(api.post("/api/oidc/finish", json=visit_provider(api, provider, user)))
    assert Reviewers(store).all() == []


def test_claims_are_read_in_the_shapes_that_providers_give_them():
    settings = {
        "roles_claim": "realm_access.roles",
        "tenants_claim": "https://example.com/org",
        "all_tenants_role": "ops",
    }
    person = OpenIdProvider("https://login.example.com", "inbox", **settings).person
    claims = {
        "email": "ann@example.com",
        "realm_access": {"roles": ["reviewer"]},
        "https://example.com/org": [7, "b", ""],
    }
    assert person(claims) == ("ann@example.com", ["7", "b"], ["reviewer"])
    assert person(claims | {"realm_access": {"roles": ["reviewer", "ops"]}}).tenants is None
    for wrong in ({"email_verified": False}, {"email": None}, {"email": "a\nb"}, {"realm_access": "reviewer"}):
        with pytest.raises(Refusal):
            person(claims | wrong)


def test_a_provider_that_is_absent_or_set_up_wrongly_is_reported(store, serve, inbox):
    absent = OpenIdProvider(f"http://127.0.0.1:{free_port()}", "inbox", "the-secret")
    url = serve(create_app(store, url="http://localhost", oidc=absent))
    assert failure(httpx.post(f"{url}/api/oidc/start")) == (502, "provider_unavailable")
    assert failure(httpx.post(f"{inbox}/api/oidc/start")) == (404, "not_found")
    assert httpx.get(f"{inbox}/api/sign-in").json() == {"oidc": None} and "the-secret" not in repr(absent)
    with pytest.raises(ConfigError, match="https://"):
        OpenIdProvider("http://login.example.com", "inbox")
    with pytest.raises(ConfigError, match="inbox's URL"):
        create_app(store, oidc=absent)

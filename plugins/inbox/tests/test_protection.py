import time

import httpx
import pytest
from shop import ask

from toolhaft import ConfigError, StoreError
from toolhaft.inbox import Reviewers, create_app, reviewers


def test_every_route_of_the_api_needs_a_token(store, inbox):
    request, token = ask(store), Reviewers(store).add("lead")
    ways_in = ("/api/sign-in", "/api/oidc/start", "/api/oidc/finish")
    routes = [
        route for route in create_app(store).routes if route.path.startswith("/api") and route.path not in ways_in
    ]
    assert len(routes) == 17
    with httpx.Client(base_url=inbox, timeout=60) as client:
        for route in routes:
            for headers in ({}, {"Authorization": f"Bearer {token}x"}, {"Cookie": f"token={token}"}):
                answer = client.request(min(route.methods), route.path.format(id=request.id), headers=headers)
                assert answer.status_code == 401
    assert store.get(request.id).status == "pending"


def test_the_store_keeps_digests_which_pruning_spares(store):
    token = Reviewers(store).add("lead")
    session = Reviewers(store).sign_in(token)
    store.prune(0)
    kept = str(store.database.query("SELECT * FROM toolhaft_records", ()))
    assert token[4:] not in kept and session[4:] not in kept
    assert Reviewers(store).identify(session).name == "lead"


def test_tokens_and_sessions_end(store, monkeypatch):
    people = Reviewers(store)
    brief, token = people.add("temp", expires_in=0.001), people.add("lead")
    left, staying = people.sign_in(token), people.sign_in(token)
    monkeypatch.setattr(reviewers, "SESSION_SECONDS", 0)
    over = people.sign_in(token)
    people.sign_out(left)
    time.sleep(0.01)
    assert [people.identify(each) for each in (brief, left, over)] == [None] * 3
    assert people.identify(staying) and people.sign_in(staying) is None
    assert people.revoke("lead") == 1
    assert people.identify(token) is people.identify(staying) is None


@pytest.mark.parametrize("name", ["", " lead", "le\nad", "lead\u202e", "x" * 201])
def test_a_name_must_be_readable(store, name):
    with pytest.raises(ConfigError, match="name"):
        Reviewers(store).add(name)


def test_a_record_of_a_later_format_is_refused(store):
    store.records.put("inbox.tokens", {"digest": '{"format": 2}'})
    with pytest.raises(StoreError, match="format 2"):
        Reviewers(store).all()


def test_only_known_host_names_are_answered(store, serve, client_for):
    client = client_for("lead", serve(create_app(store, url="https://inbox.example")))
    expected = {
        "inbox.example": 200,
        "localhost:1": 200,
        "[::1]:1": 200,
        "other.example": 421,
        "localhost.example": 421,
    }
    assert {host: client.get("/", headers={"Host": host}).status_code for host in expected} == expected


def test_another_site_changes_nothing_even_with_a_token(store, serve, client_for):
    client = client_for("lead", serve(create_app(store, url="https://inbox.example")))
    path = f"/api/requests/{ask(store).id}/approve"
    origins = [{"Origin": origin} for origin in ("https://other.example", "null", "http://127.0.0.1:1")]
    for headers in [*origins, {"Sec-Fetch-Site": "same-site"}]:
        assert client.post(path, headers=headers).json()["error"]["kind"] == "cross_site"
    assert "access-control-allow-origin" not in client.options(path, headers=origins[0]).headers
    assert client.post(path, headers={"Origin": "https://inbox.example"}).json()["status"] == "approved"


def test_every_reply_is_confined(client):
    for path in ("/", "/static/main.js", "/api/me", "/absent"):
        headers = client.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert (headers["cache-control"], headers["x-content-type-options"]) == ("no-store", "nosniff")


@pytest.mark.parametrize("url", ["http://inbox.example", "inbox.example", "https://", "https://inbox.example:99999"])
def test_the_public_address_must_be_whole_and_encrypted(store, url):
    with pytest.raises(ConfigError, match="https://"):
        create_app(store, url=url)

import json
import logging
import queue
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standardwebhooks
from conftest import serving
from replies import both_databases
from shop import ask, resume

from toolhaft import ApprovalDecision, ConfigError
from toolhaft.inbox import InvalidSignature, Webhook, create_app, verify_webhook
from toolhaft.inbox.lease import Lease
from toolhaft.inbox.signatures import key_of, signed_headers


class Receiver(BaseHTTPRequestHandler):
    """Answers with the server's `statuses` in turn, and then with 204. None is no answer."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        self.server.posts.put((dict(self.headers), body))
        if status is None:
            self.rfile.read()
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.statuses, server.posts = [], queue.Queue()
        server.url = f"http://127.0.0.1:{server.server_port}/secret-path"
        server.take = lambda count: [server.posts.get(timeout=60) for _ in range(count)]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def positions(posts):
    return [json.loads(body)["data"]["position"] for _, body in posts]


def test_requests_decisions_and_expiries_arrive_signed_and_without_content(store, serve, receiver):
    ask(store, order_id="from before the webhook")
    webhook = Webhook(receiver.url, store)
    approved, denied = ask(store, order_id="private"), ask(store, user="<!channel> `@all`\u202e")
    store.decide(approved.id, ApprovalDecision.approve(approved.arguments | {"amount": 1}, "lead"))
    store.decide(denied.id, ApprovalDecision.deny("private", "lead"))
    ask(store, expires_in=0.001)
    serve(create_app(store, url="https://inbox.example", webhooks=[webhook]))
    posts = receiver.take(6)
    events = [verify_webhook(webhook.secret, headers, body) for headers, body in posts]
    assert events == [standardwebhooks.Webhook(webhook.secret).verify(body, headers) for headers, body in posts]
    types = ["requested", "requested", "approved", "denied", "requested", "expired"]
    assert [event["type"] for event in events] == [f"approval.{name}" for name in types]
    assert "private" not in str(events) and events[0]["data"]["reviewer"] is None
    link = f"https://inbox.example/#{approved.id}"
    assert events[2]["text"] == f"`refund` for `u1` at `acme` was approved with changes by `lead`: {link}"
    assert "`&lt;!channel&gt; '@all'\\u202e`" in events[1]["text"]
    assert events[2]["data"]["run_id"] == approved.run_id
    assert resume(store, store.get(events[2]["data"]["request_id"])).value == "Refunded 1 on private."


def test_errors_redirects_and_silence_are_retried_under_one_id(store, serve, receiver, caplog):
    caplog.set_level(logging.INFO)
    receiver.statuses = [500, 307, None]
    webhook = Webhook(receiver.url, store, timeout=2, retry_delays=[0.01] * 9)
    serve(create_app(store, webhooks=[webhook]))
    ask(store)
    assert len({(headers["webhook-id"], body) for headers, body in receiver.take(4)}) == 1
    until(lambda: not webhook.undelivered())
    assert "HTTP 307" in caplog.text and "TimeoutError" in caplog.text and "secret-path" not in caplog.text
    assert "secret-path" not in str(store.database.query("SELECT * FROM toolhaft_records", ()))


def test_a_refused_event_holds_up_no_other_and_is_kept(store, serve, receiver):
    receiver.statuses = [400]
    webhook = Webhook(receiver.url, store, retry_delays=[])
    serve(create_app(store, webhooks=[webhook]))
    ask(store), ask(store)
    assert positions(receiver.take(2)) == [1, 2]
    until(lambda: [(each.due_at, each.problem) for each in webhook.undelivered()] == [(None, "HTTP 400")])
    store.prune(0)
    assert webhook.retry() == 1
    assert positions(receiver.take(1)) == [1]


@both_databases
def test_of_several_inboxes_one_sends_and_a_later_one_carries_on(store, receiver):
    def inbox():
        return serving(create_app(store, webhooks=[Webhook(receiver.url, store)]))

    with inbox(), inbox(), inbox():
        for _ in range(10):
            ask(store)
        assert positions(receiver.take(10)) == list(range(1, 11))
        until(lambda: not Webhook(receiver.url, store).undelivered())
    ask(store)
    with inbox():
        assert positions(receiver.take(1)) == [11]
    assert receiver.posts.empty()


def test_a_webhook_can_be_limited_to_tenants_and_carry_a_password(store, serve, receiver):
    url = receiver.url.replace("//", "//user:pass@")
    serve(create_app(store, webhooks=[Webhook(url, store, tenants=["globex"])]))
    ask(store), ask(store, tenant="globex")
    posts = receiver.take(1)
    assert positions(posts) == [2] and posts[0][0]["Authorization"] == "Basic dXNlcjpwYXNz"


@both_databases
def test_a_lease_passes_on_only_when_its_holder_falls_silent(store, monkeypatch):
    first, second = (Lease(store.records, "lease", 30) for _ in range(2))
    turns = [(0, first, True), (1, second, False), (20, first, True), (40, second, False), (51, second, True)]
    for now, lease, held in [*turns, (52, first, False)]:
        with monkeypatch.context() as patch:
            patch.setattr("toolhaft.inbox.lease.time.time", lambda now=now: 1000 + now)
            assert lease.hold() is held
    assert len(store.records.items("lease")) == 1


def test_an_altered_foreign_or_stale_delivery_is_refused(store, receiver):
    secret, other = (Webhook(receiver.url + end, store).secret for end in "ab")
    headers = signed_headers(key_of(secret), "evt_1", b"{}")
    assert verify_webhook(secret, headers, b"{}") == {}
    renamed = headers | {"webhook-id": "é"}
    for case in [(secret, headers, b"{ }"), (other, headers, b"{}"), (secret, {}, b"{}"), (secret, renamed, b"{}")]:
        with pytest.raises(InvalidSignature, match="does not match"):
            verify_webhook(*case)
    with pytest.raises(InvalidSignature, match="within"):
        verify_webhook(secret, headers, b"{}", tolerance=-1)
    with pytest.raises(ConfigError, match="24 random bytes"):
        Webhook(receiver.url, store, secret="password")

"""How the proxy passes a call on, and its answer back."""

import gzip
import json
import time

import httpx2
import pytest
from helpers import bound, claude, gpt
from proxy_helpers import HTTP, before_raw_provider, chunk, send_raw, signed

from toolhaft.guardian.proxy import enrolment, log
from toolhaft.guardian.proxy.upstream import Upstream
from toolhaft.guardian.proxy.usage import UsageMeter

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
USAGE = json.dumps({"usage": {"prompt_tokens": 7, "completion_tokens": 3}}).encode()


@pytest.fixture
def raw(db):
    enrolment.add(db, "researcher")
    with before_raw_provider() as pair:
        yield pair


def last_call(db):
    """The latest call, once its outcome is written."""
    for _ in range(2000):
        if (entry := next(log.newest_first(db)))["outcome"] != "unfinished":
            break
        time.sleep(0.01)
    return entry


def read_until(client, wanted):
    received = b""
    while wanted not in received:
        more = client.recv(65536)
        assert more
        received += more


def test_the_provider_gets_the_proxys_key_and_nothing_of_the_agents(raw):
    provider, agent = raw
    request = signed(agent, path="/v1/responses?a=%2F", headers={"openai-project": "p"})
    request.headers.update({"authorization": "Bearer mine", "x-api-key": "mine", "cookie": "mine", "x-other": "mine"})
    with send_raw(request):
        connection, head = provider.accept()
        connection.close()
    assert head.startswith("post /v1/responses?a=%2f ")
    assert "authorization: bearer the-proxy-key" in head and "openai-project: p" in head
    assert not any(word in head for word in ("mine", "signature", "guardian", "digest"))


def test_bytes_are_relayed_as_they_arrive_and_leaving_closes_the_upstream_call(raw, db):
    provider, agent = raw
    with send_raw(signed(agent)) as client:
        connection, _ = provider.accept()
        connection.sendall(STREAM_HEAD)
        for part in (b"data: one", b"\n\ndata: two\n\n"):
            connection.sendall(chunk(part))
            read_until(client, part)
    with connection:
        assert connection.recv(1) == b""
    assert (last_call(db)["status"], last_call(db)["outcome"]) == (200, "client left")


def test_leaving_before_the_first_byte_closes_every_upstream_call(raw, db):
    provider, agent = raw
    clients = [send_raw(signed(agent)) for _ in range(120)]  # past aiohttp's default pool of 100
    connections = [provider.accept()[0] for _ in clients]
    for client in clients:
        client.close()
    for connection in connections:
        with connection:
            assert connection.recv(1) == b""
    assert (last_call(db)["status"], last_call(db)["outcome"]) == (None, "client left")


def test_a_stream_that_breaks_upstream_breaks_for_the_client(raw, db):
    provider, agent = raw
    provider.reply(STREAM_HEAD.decode().strip(), chunk(b"data: half\n\n"))
    with pytest.raises(httpx2.TransportError):
        HTTP.send(signed(agent))
    assert last_call(db)["outcome"] == "upstream failed"


@pytest.mark.parametrize("status", [307, 401, 429, 529])
def test_an_upstream_error_passes_through_as_it_is(raw, db, status):
    provider, agent = raw
    headers = f"Retry-After: 7\r\nLocation: {provider.url}\r\nSet-Cookie: a=b\r\nGuardian-Refusal: forged"
    provider.reply(f"HTTP/1.1 {status} No\r\nContent-Length: 9\r\n{headers}", b"not json!")
    response = HTTP.send(signed(agent))
    assert (response.status_code, response.content, response.headers["retry-after"]) == (status, b"not json!", "7")
    assert not {"set-cookie", "guardian-refusal"} & response.headers.keys()
    assert last_call(db)["status"] == status


def test_an_upstream_that_is_down_is_an_outage_and_no_refusal(raw):
    provider, agent = raw
    provider.listener.close()
    response = HTTP.send(signed(agent))
    assert response.status_code == 502 and "guardian-refusal" not in response.headers


@pytest.mark.parametrize(
    ("kind", "body"), [("application/json", USAGE), ("text/event-stream", b"data: " + USAGE + b"\n\ndata: [DONE]\n\n")]
)
def test_a_compressed_answer_arrives_readable_and_its_tokens_are_logged(raw, db, kind, body):
    provider, agent = raw
    packed = gzip.compress(body)
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Encoding: gzip\r\nContent-Length: {len(packed)}"
    provider.reply(head, packed)
    assert HTTP.send(signed(agent)).content == body
    assert (last_call(db)["inputTokens"], last_call(db)["outputTokens"]) == (7, 3)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "model",
    [lambda: gpt(stream_usage=True), lambda: gpt(use_responses_api=True), claude],
    ids=["chat", "responses", "messages"],
)
def test_the_log_has_the_tokens_that_the_client_saw_and_no_prompt(world, model, streamed):
    chat = bound(model())
    reply = (
        sum((chunks := list(chat.stream("a private question")))[1:], chunks[0])
        if streamed
        else chat.invoke("a private question")
    )
    entry, usage = last_call(world.db), reply.usage_metadata
    assert (entry["inputTokens"], entry["outputTokens"]) == (usage["input_tokens"], usage["output_tokens"]) != (0, 0)
    assert "private" not in "".join(world.db.iterdump())


def test_prompts_are_logged_when_asked_for(db):
    enrolment.add(db, "researcher")
    with before_raw_provider(log_prompts=True) as (provider, agent):
        provider.reply("HTTP/1.1 200 OK\r\nContent-Length: 2", b"{}")
        HTTP.send(signed(agent))
    assert last_call(db)["request"]["messages"][0]["content"] == "a private question"


@pytest.mark.parametrize(
    ("is_stream", "body", "size"),
    [
        (True, b'data: {"usage": null}\r\n\r\ndata: ' + USAGE + b"\r\n\r\n", 1),
        (False, b'{"data": "' + b"a" * 5_000_000 + b'", ' + USAGE[1:], 65536),
        (False, USAGE[:-1] + b', "content": [{"input": {"usage": {"input_tokens": 999}}}]}', 5),
    ],
    ids=["split anywhere", "large", "a tool argument called usage"],
)
def test_usage_is_read(is_stream, body, size):
    meter = UsageMeter(is_stream)
    for start in range(0, len(body), size):
        meter.feed(body[start : start + size])
    assert meter.counts() == {"inputTokens": 7, "outputTokens": 3}


@pytest.mark.parametrize(
    ("provider", "path", "base"),
    [("openai", "", "/v1"), ("openai", "/v1/", "/v1"), ("openai", "/api/v4", "/api/v4"), ("anthropic", "/x", "/x/v1")],
)
def test_an_upstream_url_is_taken_as_the_providers_client_takes_it(provider, path, base):
    assert Upstream(provider, f"http://127.0.0.1{path}").base == f"http://127.0.0.1{base}"

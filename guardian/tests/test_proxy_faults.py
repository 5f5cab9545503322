"""The proxy and its clients under locks, floods, silence and forks."""

import asyncio
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from proxy_helpers import BODY, CHAT, HTTP, before_raw_provider, chunk, refusal, registered, send_raw, signed
from test_proxy_relay import STREAM_HEAD, last_call, read_until

from toolhaft.guardian import wire
from toolhaft.guardian.proxy import enrolment, log, server, strangers, worker


@pytest.fixture
def enrolled(db):
    enrolment.add(db, "researcher")


def test_a_lock_on_the_database_stops_neither_health_nor_a_stream(db, enrolled):
    with before_raw_provider() as (provider, agent), send_raw(signed(agent)) as streaming:
        connection, _ = provider.accept()
        connection.sendall(STREAM_HEAD.replace(b"OK", b"OK\r\nConnection: close"))
        db.execute("BEGIN IMMEDIATE")
        with connection, send_raw(signed(agent)) as waiting:
            for piece in (b"data: 1\n\n", b"data: 2\n\n"):
                assert HTTP.get(f"{agent.guardian.url}/health").status_code == 200
                connection.sendall(chunk(piece))
                read_until(streaming, piece)
            connection.sendall(chunk(b""))
            read_until(streaming, b"0\r\n\r\n")
            db.execute("ROLLBACK")
            provider.reply("HTTP/1.1 200 OK\r\nContent-Length: 2", b"{}")
            read_until(waiting, b"200 OK")
    assert [entry["outcome"] for entry in log.newest_first(db) if entry["event"] == "call"] == ["done", "done"]


def test_calls_that_wait_for_a_lock_give_up_and_none_is_sent(world, monkeypatch):
    agent = registered()
    world.db.execute("BEGIN IMMEDIATE")
    with monkeypatch.context() as patch, ThreadPoolExecutor(8) as pool:
        patch.setattr(worker, "DEADLINE", 0.2)
        assert {answer.status_code for answer in pool.map(HTTP.send, [signed(agent) for _ in range(8)])} == {503}
    world.db.execute("ROLLBACK")
    assert HTTP.send(signed(agent)).status_code == 200
    assert len(world.requests) == 1


def test_strangers_cannot_fill_the_log(db, enrolled, monkeypatch):
    monkeypatch.setattr(strangers, "ALLOWANCE", 3)
    with before_raw_provider() as (_, agent):
        assert {refusal(httpx2.Request("POST", agent.guardian.url + CHAT)) for _ in range(60)} == {"unsigned"}
        assert refusal(signed(agent, {"model": "other"})) == "model_not_in_definition"
    calls = [entry for entry in log.newest_first(db) if entry["event"] == "call"][::-1]
    assert [entry.get("unlogged") for entry in calls] == [None, None, None, 3, 6, 12, 24, None]
    assert calls[-1]["outcome"] == "refused: model_not_in_definition"


def test_an_admitted_call_lets_one_more_stranger_be_logged():
    allowance = strangers.StrangerAllowance()
    logged = [allowance.entry_for("replayed", {"agent": "a"}) for _ in range(102)]
    assert logged[99:] == [{"agent": "a"}, None, None]
    allowance.call_admitted()
    assert [allowance.entry_for("replayed", {}) for _ in range(2)] == [{"unlogged": 2}, None]


def test_no_header_that_connection_names_is_relayed_either_way(enrolled):
    with before_raw_provider() as (provider, agent):
        named = {"openai-hop": "1", "openai-project": "p", "connection": "keep-alive, OpenAI-Hop, authorization"}
        with send_raw(signed(agent, headers=named)) as client:
            connection, head = provider.accept()
            with connection:
                fields = b"Connection: X-One\r\nConnection: a , x-two\r\nX-One: 1\r\nX-Two: 2\r\nX-Kept: 3"
                connection.sendall(b"HTTP/1.1 200 OK\r\n" + fields + b"\r\nContent-Length: 2\r\n\r\n{}")
                answer = client.recv(65536).lower()
    assert "openai-hop" not in head and "openai-project: p" in head and "bearer the-proxy-key" in head
    assert b"x-kept" in answer and b"x-one" not in answer and b"x-two" not in answer


def test_a_silent_provider_is_given_up(enrolled, monkeypatch):
    monkeypatch.setattr(wire, "UPSTREAM_TIMEOUT", 0.1)
    with before_raw_provider() as (_, agent):
        assert HTTP.send(signed(agent)).json()["error"]["code"] == "upstream_failed"


def test_a_client_that_stops_reading_is_given_up(db, enrolled, monkeypatch):
    with before_raw_provider() as (provider, agent), send_raw(signed(agent)) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection, _ = provider.accept()
        monkeypatch.setattr(server, "_BODY_SECONDS", 0.1)
        with connection, pytest.raises(ConnectionError):
            connection.sendall(STREAM_HEAD)
            for _ in range(1000):
                connection.sendall(chunk(b"x" * 200_000 + b"\n\n"))
        assert last_call(db)["outcome"] == "client left"


def test_a_client_with_no_timeout_gets_one(world):
    agent = registered()
    request = httpx2.Request("POST", agent.guardian.url + CHAT, extensions={"timeout": {"read": None, "connect": 2}})
    assert agent._link._signed(request).extensions["timeout"] == {
        "connect": 2,
        "read": 3660,
        "write": 3660,
        "pool": 3660,
    }


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_opens_its_own_connections(world):
    agent, loop = registered(), asyncio.new_event_loop()
    client, async_client = agent.httpx_client(), agent.httpx_async_client()

    def ports():
        answers = [client.post(CHAT, json=BODY), loop.run_until_complete(async_client.post(CHAT, json=BODY))]
        return {each.raise_for_status().extensions["network_stream"].get_extra_info("client_addr") for each in answers}

    parents = ports()
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if ports().isdisjoint(parents) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert client.post(CHAT, json=BODY).status_code == 200
    loop.close()

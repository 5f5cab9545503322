"""A server that stops answering, and answers that are lost on their way."""

import asyncio
import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from toolhaft import ApprovalDecision, Executor, StoreApproval, StoreError, ToolContext, open_store, tool

# Far longer than a few timeouts, and far shorter than one for each call.
PATIENCE, CALLS = 60, 200


@pytest.fixture
def url(server):
    return f"{server.new_schema()}&timeout=2&connect_timeout=2"


@pytest.fixture
def ran():
    return []


@pytest.fixture
def pay(ran):
    @tool(confirm=True)
    def pay(number: int = 0) -> str:
        ran.append(number)
        return "paid"

    return pay


@pytest.mark.parametrize("is_connected", [True, False])
def test_async_callers_share_a_timeout_and_work_resumes_at_once(server, store, is_connected):
    assert store.id
    if not is_connected:
        store.close()

    async def read_together():
        async with asyncio.timeout(PATIENCE):
            return await asyncio.gather(*(store.apending() for _ in range(CALLS)), return_exceptions=True)

    with server.frozen():
        assert {type(each) for each in asyncio.run(read_together())} == {StoreError}
    assert store.pending() == []


def test_threads_share_a_timeout(server, store):
    assert store.id
    with ThreadPoolExecutor(50) as pool, server.frozen():
        claims = [pool.submit(store.records.claim, "space", str(number)) for number in range(50)]
        assert {type(claim.exception(PATIENCE)) for claim in claims} == {StoreError}
    assert store.records.items("space") == {}


def test_a_call_that_waits_for_a_decision_ends(server, store, pay, ran):
    async def scenario():
        call = asyncio.create_task(Executor(StoreApproval(store, wait=2)).run(pay))
        await store.afeed(wait=PATIENCE)
        with server.frozen():
            return await asyncio.wait_for(call, PATIENCE)

    assert asyncio.run(scenario()).error.kind in ("blocked", "pending") and not ran


def test_a_freeze_inside_a_transaction_ends_it(server, store):
    with pytest.raises(StoreError, match="no answer in 2 s"), store.database.transaction() as execute, server.frozen():
        execute("SELECT 1", ())
    assert store.records.claim("space", "name")


def test_a_frozen_server_behind_a_pooler_is_an_error(server, pooled_url):
    store = open_store(f"{pooled_url}?timeout=2")
    assert store.id
    with server.frozen(), pytest.raises(StoreError, match="no answer in 2 s"):
        store.pending()
    assert store.pending() == []
    store.close()


class LosesTheAnswerToAClaim(socketserver.BaseRequestHandler):
    """Relays a connection, and ends it once the server has committed the first claim."""

    def handle(self):
        has_claimed = False
        with socket.create_connection(("127.0.0.1", self.server.target)) as database, suppress(OSError):
            while True:
                source = select.select([self.request, database], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return None
                has_claimed |= b"SET status = 'running'" in data
                if source is database and has_claimed and b"COMMIT" in data and not self.server.lost.is_set():
                    return self.server.lost.set()
                (self.request if source is database else database).sendall(data)


def test_a_claim_whose_answer_is_lost_runs_nothing_until_it_is_settled(server, store, url, pay, ran):
    lucky, call = Executor(StoreApproval(store)), ToolContext(run_id="run", call_id="call")
    request = lucky.run_sync(pay, {}, call).request
    store.decide(request.id, ApprovalDecision.approve())
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), LosesTheAnswerToAClaim) as relay:
        relay.target, relay.lost = server.port, threading.Event()
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        relayed = open_store(url.replace(f":{server.port}/", f":{relay.server_address[1]}/"))
        unlucky = Executor(StoreApproval(relayed))
        try:
            kinds = [each.run_sync(pay, {}, call).error.kind for each in (unlucky, unlucky, lucky)]
            assert relay.lost.is_set() and kinds == ["blocked", "outcome_unknown", "outcome_unknown"] and not ran
            store.settle(request.id, "not_run")
            assert [unlucky.run_sync(pay, {}, call).ok for _ in range(2)] == [True, True] and ran == [0]
        finally:
            relayed.close()
            relay.shutdown()

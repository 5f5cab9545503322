"""What every database must do as a store. Inherit `StoreSuite`, and give it a `store` fixture that is empty."""

from __future__ import annotations

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from toolhaft import (
    ApprovalAlreadyDecided,
    ApprovalDecision,
    ApprovalExpired,
    ApprovalRequest,
    Executor,
    SelfApproval,
    StoreApproval,
    ToolContext,
    ToolSpec,
    UnknownRequest,
)
from toolhaft.store import Store

_YES = ApprovalDecision.approve(reviewer="manager")
_ECHO = ToolSpec.from_schema(
    name="echo", description="Echo.", schema={"type": "object"}, func=lambda a: a, confirm=True
)


def _park(store: Store, text: str = "hello", tenant: str = "acme", **port: Any) -> ApprovalRequest:
    ctx = ToolContext(tenant=tenant, user="customer", thread_id=f"thread {text[:5]}")
    request = Executor(StoreApproval(store, **port)).run_sync(_ECHO, {"text": text}, ctx).request
    assert request
    return request


class StoreSuite:
    """Checks of approvals, claims, the feed and records on one database."""

    def test_a_request_is_read_back_whole(self, store: Store) -> None:
        request = _park(store, 'it\'s 100% "é" ? \x00 \U0001f600')
        assert store.get(request.id) == request and store.pending() == [request]
        assert request.arguments == {"text": 'it\'s 100% "é" ? \x00 \U0001f600'}
        with pytest.raises(UnknownRequest):
            store.get("absent")

    def test_any_text_from_a_model_can_be_stored(self, store: Store) -> None:
        result = Executor(StoreApproval(store)).run_sync(_ECHO, {}, ToolContext(call_id="\x00\ud800"))
        assert result.request and store.get(result.request.id).status == "pending"

    def test_requests_are_filtered_searched_and_paged(self, store: Store) -> None:
        first, second, third = _park(store, "50%"), _park(store, "500", "globex"), _park(store, "Other")
        assert store.pending(tenant="acme") == [first, third] and store.pending(tenant=[]) == []
        assert store.pending(tenant=["globex"], tool="echo") == [second]
        assert store.requests(search="50%") == [first] and store.requests(search="oTHER") == [third]
        assert store.requests(before=third.created_at, limit=1) == [second]

    def test_the_first_of_many_decisions_wins(self, store: Store) -> None:
        request = _park(store)

        def decide(reviewer: str) -> str | None:
            try:
                store.decide(request.id, ApprovalDecision.deny("no", reviewer))
            except ApprovalAlreadyDecided:
                return None
            return reviewer

        with ThreadPoolExecutor(6) as pool:
            (winner,) = filter(None, pool.map(decide, "abcdef"))
        assert store.get(request.id).decision == ApprovalDecision.deny("no", winner)

    def test_only_an_approval_is_claimed_and_only_once(self, store: Store) -> None:
        request = _park(store)
        assert not store.ledger.claim(request.id)
        store.decide(request.id, _YES)
        with ThreadPoolExecutor(6) as pool:
            assert sum(pool.map(store.ledger.claim, [request.id] * 6)) == 1

    def test_a_requester_cannot_approve_their_own_call_unless_allowed(self, store: Store) -> None:
        own = ApprovalDecision.approve(reviewer="customer")
        with pytest.raises(SelfApproval):
            store.decide(_park(store).id, own)
        assert len(store.pending()) == 1
        assert store.decide(_park(store, "allowed", allow_self_approval=True).id, own).status == "approved"

    def test_the_feed_has_decisions_and_expiries_with_their_threads(self, store: Store) -> None:
        store.decide(_park(store, "a").id, _YES)
        expired = _park(store, "b", "globex", expires_in=0.001)
        time.sleep(0.002)
        with pytest.raises(ApprovalExpired):
            store.decide(expired.id, _YES)
        feed = store.feed()
        assert [(entry.type, entry.thread_id) for entry in feed] == [
            ("requested", "thread a"), ("approved", "thread a"), ("requested", "thread b"), ("expired", "thread b"),
        ]  # fmt: skip
        assert store.feed(feed[2].position, tenant="globex") == feed[3:] and store.feed_position() == feed[3].position

    def test_a_waiter_gets_the_decision(self, store: Store) -> None:
        request = _park(store)

        async def wait_and_decide() -> ApprovalRequest:
            waiter = asyncio.create_task(store.decided(request.id, 600))
            await asyncio.sleep(0.05)
            await store.adecide(request.id, _YES)
            return await asyncio.wait_for(waiter, 60)

        assert asyncio.run(wait_and_decide()).decision == _YES

    def test_waiters_of_both_kinds_learn_of_an_expiry(self, store: Store) -> None:
        request = _park(store, expires_in=0.3)

        async def wait() -> tuple[str, str]:
            async with asyncio.timeout(60):
                ended, entries = await asyncio.gather(store.decided(request.id, 600), store.afeed(1, wait=600))
            return ended.status, entries[0].type

        assert asyncio.run(wait()) == ("expired", "expired")

    def test_an_unknown_outcome_is_settled_once(self, store: Store) -> None:
        request = store.decide(_park(store).id, _YES)
        store.ledger.claim(request.id)
        store.settle(request.id, "succeeded", note="receipt 7")
        assert "receipt 7" in Executor(store=store).resume_sync([_ECHO], request.id).text
        with pytest.raises(ApprovalAlreadyDecided):
            store.settle(request.id, "not_run")

    def test_pruning_keeps_all_that_is_open_or_unknown(self, store: Store) -> None:
        store.records.put("old", {"name": "value"})
        store.records.put("tokens", {"name": "value"}, keep=True)
        waiting, approved, unknown, done = (_park(store, text) for text in "abcd")
        store.records.put("paused run", {"name": "value"})
        for request in (approved, unknown, done):
            store.decide(request.id, _YES)
        store.ledger.claim(unknown.id)
        assert Executor(store=store).resume_sync([_ECHO], done.id).ok
        position = store.feed_position()
        assert (store.prune(3600), store.prune(0)) == (0, 1)
        assert {request.id for request in store.requests()} == {waiting.id, approved.id, unknown.id}
        assert [bool(store.records.items(space)) for space in ("old", "tokens", "paused run")] == [False, True, True]
        assert store.feed_position() == position

    @pytest.mark.parametrize("status", ["pending", "approved", "running"])
    def test_pruning_keeps_all_of_a_run_that_is_not_finished(self, store: Store, status: str) -> None:
        executor = Executor(StoreApproval(store))

        def ask(text: str) -> str:
            request = executor.run_sync(_ECHO, {"text": text}, ToolContext(run_id="order:1")).request
            assert request
            return request.id

        spaces = ["log:order:1", "log:order:11", "journal"]
        for space in spaces[:2]:
            store.records.put(space, {"name": "value"})
        first = ask("first")
        store.records.put("journal", {"name": "value"})
        store.decide(first, _YES)
        assert executor.resume_sync([_ECHO], first).ok
        second = ask("second")
        if status != "pending":
            store.decide(second, _YES)
        if status == "running":
            store.ledger.claim(second)
        assert store.prune(0) == 0
        assert [space for space in spaces if store.records.items(space)] == ["log:order:1", "journal"]
        if status == "running":
            store.settle(second, "succeeded")
            assert store.prune(0) == 2 and not any(map(store.records.items, spaces))

    def test_records_are_put_claimed_and_deleted(self, store: Store) -> None:
        store.records.put("space", {"b": "1", "a": "2"})
        store.records.put("space", {"b": "3"})
        assert (store.records.claim("space", "b"), store.records.claim("space", "c", "4")) == (False, True)
        assert list(store.records.items("space").items()) == [("a", "2"), ("b", "3"), ("c", "4")]
        store.records.delete("space", "a")
        assert (store.records.get("space", "a"), store.records.get("space", "b")) == (None, "3")
        store.records.delete("space")
        assert store.records.items("space") == {}

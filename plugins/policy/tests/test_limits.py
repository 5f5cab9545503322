import asyncio
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shop import ANN, TOOLS, executor_of, get_order, kind, pay, refund, rule

from toolhaft import (
    ApprovalDecision,
    CallbackApproval,
    Executor,
    NotStarted,
    StoreApproval,
    ToolContext,
    ToolError,
    open_store,
    tool,
)
from toolhaft.policy import counters, load_policy
from toolhaft.store import SqliteDatabase, Store


class Clock:
    now = 1_800_000_000.0

    def time(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(counters, "time", fake := Clock())
    return fake


def budget(max, **more):
    return {"id": "budget", "tools": ["pay", "refund"], "sum": "args.amount", "max": max, "window": "1h", **more}


def pace(max, **more):
    return {"id": "pace", "tools": "*", "max": max, "window": "1m", **more}


def paid(executor, *amounts, ctx=ANN):
    return [kind(executor.run_sync(pay, {"amount": amount}, ctx)) for amount in amounts]


def rows_in(executor):
    return executor.store.database.query("SELECT COUNT(*) FROM toolhaft_policy_spent", ())[0][0]


def test_sums_are_exact(store_url):
    executor = executor_of(store=store_url, limits=[budget(0.3)])
    assert [kind(executor.run_sync(refund, {"order_id": "A", "amount": 0.1})) for _ in range(3)] == ["ok"] * 3
    assert paid(executor, "1e-40", 0) == ["limit", "ok"]
    executor = executor_of(store=store_url, limits=[budget("100000000000000000000.02", id="wide")])
    assert paid(executor, "100000000000000000000.01", "0.02", "0.01") == ["ok", "limit", "ok"]


def test_a_sum_may_be_worked_out():
    executor = executor_of(limits=[budget(0.6, sum="args.amount * args.quantity")])
    assert [kind(executor.run_sync(pay, {"amount": 0.1, "quantity": 3})) for _ in range(3)] == ["ok", "ok", "limit"]


@pytest.mark.parametrize("amount", [-1, None, "1e999", "1e-999"])
@pytest.mark.parametrize("then", ["deny", "ask"])
def test_an_amount_that_cannot_be_spent_is_refused(amount, then):
    result = executor_of(limits=[budget(10, then=then)]).run_sync(pay, {"amount": amount})
    assert (kind(result), result.rule) == ("blocked", "budget")
    assert kind(executor_of(limits=[budget(10, tools="*")]).run_sync(get_order, {"order_id": "A"})) == "blocked"


def test_the_window_slides_and_the_refusal_says_when_to_try_again(store_url, clock):
    executor = executor_of(store=store_url, limits=[budget(10)])
    for amount in (2, 3, 5):
        assert paid(executor, amount) == ["ok"]
        clock.now += 600
    assert executor.run_sync(pay, {"amount": 4}).error.message == (
        "The limit budget allows 10 in 1h; 0 is left, and this call needs 4. Try again in 40 minutes."
    )
    assert "will not help" in executor.run_sync(pay, {"amount": 11}).error.message
    clock.now += 2399
    assert executor.run_sync(pay, {"amount": 4}).error.message.endswith("Try again in 1 second.")
    clock.now += 1
    assert paid(executor, 4, 2, 1) == ["ok", "limit", "ok"]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from([0, 7, 31, 59, 200]), st.integers(0, 7), st.integers(0, 4)), max_size=30))
def test_running_totals_agree_with_adding_up_the_window(steps):
    store, now, kept = Store(SqliteDatabase()), 1000, []
    for pause, amount, undone in steps:
        now += pause
        charge = counters.Charge("a", "bucket", counters.Decimal(amount), counters.Decimal(10), 60.5)
        spending = counters.Counters(store, now)
        used = sum(receipt[0][0].amount for at, receipt in kept if at > now - 60.5)
        assert spending.used(charge) == used
        if used + amount > 10:
            with pytest.raises(counters.Overspent):
                spending.spend([charge], {})
        else:
            kept.append((now, spending.spend([charge], {})))
        if 0 < undone <= len(kept):
            spending.give_back(kept.pop(-undone)[1])


@pytest.mark.parametrize(
    ("per", "expected"),
    [
        ([], "ok limit limit limit limit limit"),
        (["tenant"], "ok limit ok limit ok limit"),
        (["user", "tenant"], "ok ok ok limit ok limit"),
        ("thread", "ok limit limit ok ok limit"),
    ],
)
def test_buckets(per, expected):
    executor = executor_of(limits=[pace(1, per=per)])
    others = [ANN.replace(user="bob"), ANN.replace(tenant="other"), ANN.replace(thread_id="chat-2")]
    assert [paid(executor, 1, ctx=ctx)[0] for ctx in (ANN, *others, ToolContext(), None)] == expected.split()


def test_a_bucket_for_each_tool():
    executor = executor_of(limits=[pace(1, per="tool")])
    assert executor.run_sync(get_order, {"order_id": "A"}).ok
    assert paid(executor, 1, 1) == ["ok", "limit"]


def test_a_dry_check_a_denial_and_a_replay_spend_nothing():
    port = CallbackApproval(lambda request: ApprovalDecision(request.arguments["amount"] != "3"))
    rules = [rule("ask"), rule("deny", "args.amount == 2")]
    executor = executor_of(port=port, rules=rules, limits=[budget(10)])
    assert [executor.check_sync(pay, {"amount": 10}).outcome for _ in range(2)] == ["ask", "ask"]
    assert not executor.store.database.exists()
    assert paid(executor, 2, 3) == ["blocked", "denied"]
    assert paid(executor, 6, 6, ctx=ANN.replace(run_id="r", call_id="c")) == ["ok", "ok"]
    assert paid(executor, 5, 4) == ["limit", "ok"]
    assert executor.check_sync(pay, {"amount": 1}).outcome == "blocked"


def test_a_tool_that_did_not_start_gives_back_and_one_that_failed_does_not(store_url):
    @tool
    def flaky(started: bool) -> None:
        """Fail."""
        raise ToolError("No.") if started else NotStarted("No.")

    executor = executor_of(store=store_url, limits=[pace(1)])
    kinds = [kind(executor.run_sync(flaky, {"started": it})) for it in (False, False, True, True)]
    assert kinds == ["tool_error"] * 3 + ["limit"]


def test_nobody_is_asked_about_a_call_that_is_over_and_an_approval_outlasts_the_limit(tmp_path, clock):
    executor = executor_of(
        port=StoreApproval(tmp_path / "s.db"), rules=[rule("ask", "args.amount > 5")], limits=[budget(10)]
    )
    assert paid(executor, 1) == ["ok"]
    request = executor.run_sync(pay, {"amount": 8}, ANN).request
    left = {"limit": "budget", "amount": "8", "left": "9", "max": "10", "window": "1h", "per": []}
    assert request.asks[0].details == {"budgets": [left]}
    assert paid(executor, 5, 7) == ["ok", "limit"]
    assert len(executor.store.pending()) == 1
    executor.store.decide(request.id, ApprovalDecision.approve())
    assert kind(executor.resume_sync(TOOLS, request.id)) == "limit"
    clock.now += 3601
    assert executor.resume_sync(TOOLS, request.id).ok
    assert paid(executor, 3, 2) == ["limit", "ok"]


async def test_then_ask_lets_an_approved_call_go_over_and_counts_it(tmp_path):
    executor = executor_of(port=StoreApproval(tmp_path / "s.db"), limits=[budget(10, then="ask"), pace(2)])
    assert (await executor.run(pay, {"amount": 7}, ANN)).ok
    request = (await executor.run(pay, {"amount": 5}, ANN)).request
    assert (request.rule, request.asks[0].details["budgets"][0]["left"]) == ("budget", "3")
    other = (await executor.run(pay, {"amount": 6}, ANN)).request
    for each in (request, other):
        executor.store.decide(each.id, ApprovalDecision.approve())
    assert (await executor.resume(TOOLS, request.id)).ok
    assert (await executor.resume(TOOLS, other.id)).rule == "pace"
    assert executor_of(store=executor.store, limits=[budget(12)]).check_sync(pay, {"amount": 1}).outcome == "blocked"


@pytest.mark.parametrize("demand", [{}, {"reviewers": "finance"}])
def test_a_call_that_was_approved_for_another_rule_is_asked_about_again_to_go_over(store_url, demand):
    rules, limits = [rule("ask", "args.amount > 5")], [budget(10, then="ask", **demand)]
    executor = executor_of(port=StoreApproval(store_url), rules=rules, limits=limits)
    requests = [executor.run_sync(pay, {"amount": amount}, ANN).request for amount in (8, 9)]
    for request in requests:
        executor.store.decide(request.id, ApprovalDecision.approve(reviewer="m1"))
    assert [kind(executor.resume_sync(TOOLS, request.id)) for request in requests] == ["ok", "pending"]
    (again,) = executor.store.pending()
    assert (again.id, again.rule) == (requests[1].id, "ask, budget") and "2 is left" in again.summary
    executor.store.decide(again.id, ApprovalDecision.approve(reviewer="m1", roles=["finance"]))
    assert executor.resume_sync(TOOLS, again.id).ok


def test_a_port_that_answers_at_once_is_asked_again_too():
    def decide(request):
        asked.append(request.rule)
        assert len(asked) > 1 or paid(executor, 5) == ["ok"]
        return ApprovalDecision(len(asked) == 1)

    asked, rules = [], [rule("ask", "args.amount > 5")]
    executor = executor_of(port=CallbackApproval(decide), rules=rules, limits=[budget(10, then="ask")])
    assert (paid(executor, 8), asked) == (["denied"], ["ask", "ask, budget"])


def test_an_edit_that_goes_over_has_its_editors_approval():
    edit = ApprovalDecision.approve({"amount": 20}, reviewer="m1", roles=["finance"])
    limits = [budget(10, then="ask", reviewers="finance")]
    executor = executor_of(port=CallbackApproval(lambda request: edit), rules=[rule("ask")], limits=limits)
    assert paid(executor, 8) == ["ok"]


async def test_parallel_calls_spend_from_all_limits_or_none(store_url):
    executor = executor_of(store=store_url, limits=[pace(4), budget(10)])
    results = await asyncio.gather(*(executor.run(pay, {"amount": 3}) for _ in range(8)))
    assert sorted(map(kind, results)) == ["limit"] * 5 + ["ok"] * 3
    assert paid(executor, 0, 0) == ["ok", "limit"]


def test_a_call_is_one_commit_of_bounded_work_however_full_the_window(tmp_path, monkeypatch):
    executor = executor_of(store=tmp_path / "s.db", limits=[pace(10_000, window="1h"), budget(10_000)])
    database, commits, steps = executor.store.database, [], []
    paid(executor, 1)
    connection, transaction = database._connection(), database.transaction
    connection.execute("PRAGMA synchronous=OFF")

    @contextmanager
    def counted():
        commits.append(1)
        with transaction() as execute:
            yield execute

    monkeypatch.setattr(database, "transaction", counted)
    connection.set_progress_handler(lambda: steps.append(1), 1)

    def cost():
        del commits[:], steps[:]
        paid(executor, 1)
        return len(commits), len(steps)

    paid(executor, 1, 1)
    early = cost()
    paid(executor, *[1] * 300)
    assert cost() == early and early[0] == 1


def test_old_rows_are_pruned_but_not_those_of_a_window_that_has_grown(store_url, clock):
    file = {"version": 1, "default": "allow", "limits": [pace(9, per="user"), budget(10)]}
    executor = Executor(store=store_url, policies=[policy := load_policy(file)])
    for user in "abcde":
        paid(executor, 1, ctx=ToolContext(user=user))
    file["limits"][1]["window"] = "1d"
    policy.reload()
    clock.now += 7200
    assert paid(executor, 1, 5, 4) == ["ok", "limit", "ok"]
    assert rows_in(executor) == 5 + 4
    clock.now += 100_000
    assert paid(executor, 10) == ["ok"] and rows_in(executor) == 2


def test_a_clock_that_is_set_back_frees_nothing(clock):
    executor = executor_of(limits=[budget(10)])
    paid(executor, 5)
    clock.now -= 7200
    assert paid(executor, 5, 1) == ["ok", "limit"]


def test_with_no_store_the_call_does_not_run(tmp_path):
    (tmp_path / "s.db").write_text("not a database" * 100)
    assert paid(executor_of(store=open_store(tmp_path / "s.db"), limits=[pace(5)]), 1) == ["blocked"]


async def test_parallel_calls_that_lose_the_race_for_a_limit_that_asks_are_asked_about(tmp_path):
    executor = executor_of(port=StoreApproval(tmp_path / "s.db"), limits=[budget(10, then="ask")])
    results = await asyncio.gather(*(executor.run(pay, {"amount": 4}) for _ in range(5)))
    assert sorted(map(kind, results)) == ["ok"] * 2 + ["pending"] * 3

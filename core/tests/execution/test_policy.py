import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import permutations
from typing import Annotated

import pytest

from toolhaft import (
    Allow,
    ApprovalDecision,
    Ask,
    AuditTrail,
    Blocked,
    ConfigError,
    Depends,
    Executor,
    Hidden,
    LimitReached,
    Policy,
    Retry,
    RunLimits,
    StoreApproval,
    ToolCall,
    ToolContext,
    ToolError,
    ToolRegistry,
    ToolResult,
    tool,
    use_context,
)
from toolhaft.store import SqliteDatabase, Store
from toolhaft.tools import DefaultConfirm

CALL = ToolContext(tenant="acme", user="u1", run_id="r", call_id="c")
YES = ApprovalDecision.approve()


class Says(Policy):
    def __init__(self, answer):
        self.answer = answer

    async def review(self, call):
        await asyncio.sleep(0)
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


class Wraps(Policy):
    def __init__(self, wrap):
        self.wrap = wrap


@pytest.fixture
def pay(ran):
    @tool
    def pay(amount: int = 5) -> dict:
        ran.append(amount)
        return {"paid": amount}

    return pay


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [([None, Allow()], "run"), ([Allow(), Ask(), None], "ask"), ([Allow(), Ask(), Blocked("no")], "blocked")],
)
def test_the_strictest_answer_wins_in_any_order(pay, answers, outcome):
    for order in permutations(answers):
        assert Executor(policies=map(Says, order)).check_sync(pay).outcome == outcome


@pytest.mark.parametrize(("confirm", "outcome"), [(DefaultConfirm(), "run"), (True, "ask"), (lambda args: True, "ask")])
def test_allow_lifts_only_a_default_confirm(pay, confirm, outcome):
    spec = pay.spec.replace(confirm=confirm)
    assert Executor().check_sync(spec).outcome == "ask"
    assert Executor(policies=[Says(Allow())]).check_sync(spec).outcome == outcome


@pytest.mark.parametrize("answer", [True, False, "yes", Ask, OSError("hunter2")])
async def test_a_policy_that_fails_or_gives_no_answer_refuses(run, pay, ran, answer):
    result = await run(Executor(policies=[Says(answer)]), pay)
    assert (result.error.kind, result.rule) == ("blocked", "Says") and "hunter2" not in result.text and not ran


async def test_a_policys_question_parks_resumes_and_runs_once(run, pay, ran):
    policy = Says(Ask("It is night.", rule="night"))
    executor = Executor(StoreApproval(), policies=[policy])
    parked = await run(executor, pay, {}, CALL)
    assert parked.pause and executor.may_ask(pay) and (parked.rule, parked.request.summary) == ("night", "It is night.")
    policy.answer = None
    assert (await run(executor, pay, {}, CALL)).error.kind == "pending"
    executor.store.decide(parked.request.id, YES)
    policy.answer = LimitReached("Not today.")
    assert (await executor.resume([pay], parked.request.id)).error.kind == "limit"
    policy.answer = Ask()
    assert [(await run(executor, pay, {}, CALL)).replayed for _ in range(2)] == [False, True] and ran == [5]


async def test_a_policy_sees_the_tool_the_caller_and_defaults_and_bound_values():
    seen = []

    class Spy(Policy):
        def review(self, call):
            seen.append((call.spec.name, call.args.size, call.arguments, call.ctx.roles, call.ctx.prompt))

    @tool
    def page(owner: str, size: int = 3) -> None: ...

    spec = page.spec.replace(bind={"owner": "ann"})
    with use_context(roles="support", prompt="Hello"):
        await Executor(policies=[Spy()]).run(spec)
    assert seen == [("page", 3, {"owner": "ann", "size": 3}, ("support",), "Hello")]


def test_roles_are_never_inherited_by_another_user_and_can_be_emptied():
    with use_context(user="ann", roles=["admin"], prompt="Hi"):
        with use_context(user="bob") as bob, use_context(user="ann", roles=[]) as demoted:
            assert (bob.roles, bob.prompt, demoted.roles) == ((), None, [])
        with use_context(thread_id="t") as same:
            assert same.roles == ["admin"]


async def test_an_approved_call_is_not_retried_but_one_that_nobody_asked_about_is(run, reviewer, ran):
    @tool(retry=Retry(delay=0))
    def flaky() -> None:
        ran.append(1)
        raise ToolError("down")

    await run(Executor(reviewer, policies=[Says(Ask())]), flaky)
    assert len(ran) == 1
    await run(Executor(reviewer, policies=[Says(None)]), flaky)
    assert len(ran) == 4


async def test_a_call_that_nothing_can_ask_about_never_touches_the_store(run, pay):
    class Untouchable(SqliteDatabase):
        def exists(self):
            raise AssertionError("the store was touched")

    class NeverAsks(Says):
        def may_ask(self, spec):
            return False

    policies = [NeverAsks(Allow()), Wraps(lambda call, proceed: proceed())]
    options = {"policies": policies, "guards": [lambda args: True], "limits": RunLimits(9)}
    assert (await run(Executor(store=Store(Untouchable()), **options), pay, {}, CALL)).ok


async def test_proceed_works_once(run, pay, ran):
    async def twice(call, proceed):
        await proceed()
        return await proceed()

    result = await run(Executor(policies=[Wraps(twice)]), pay)
    assert ran == [5] and "The tool ran" in result.error.message and "paid" not in result.text


async def test_a_proceed_that_is_kept_cannot_run_the_tool_later(pay, ran):
    kept = []

    async def keep(call, proceed):
        kept.append(proceed)
        return ToolResult.failure("limit", "Later.")

    assert (await Executor(policies=[Wraps(keep)]).run(pay)).rule == "Wraps"
    with pytest.raises(Exception, match="once"):
        await kept[0]()
    assert not ran


@pytest.mark.parametrize(
    "change",
    [
        lambda result: result.value.update(paid=0) or result,
        lambda result: replace(result, value={"paid": 0}),
        lambda result: ToolResult({"paid": 0}),
    ],
)
async def test_the_text_follows_what_wrap_does_to_the_value(run, pay, change):
    async def wrap(call, proceed):
        return change(await proceed())

    assert (await run(Executor(policies=[Wraps(wrap)]), pay)).text == '{"paid":0}'


async def test_wrap_runs_once_after_approval_and_its_refusal_leaves_the_approval(run, pay, ran, reviewer):
    entered = []

    async def wrap(call, proceed):
        entered.append(call.request.decision.approved)
        if len(entered) == 1:
            raise Blocked("The breaker is open.")
        return await proceed()

    executor = Executor(reviewer, policies=[Says(Ask()), Wraps(wrap)])
    assert [(await run(executor, pay, {}, CALL)).ok for _ in range(3)] == [False, True, True]
    assert entered == [True, True] and ran == [5] and len(reviewer.asked) == 1


def test_an_async_lock_in_a_policy_holds_across_blocking_callers():
    lock, inside, most = asyncio.Lock(), [], []

    async def one_by_one(call, proceed):
        async with lock:
            return await proceed()

    @tool
    async def work() -> None:
        inside.append(1)
        await asyncio.sleep(0.001)
        most.append(len(inside))
        inside.pop()

    executor = Executor(policies=[Wraps(one_by_one)])
    with ThreadPoolExecutor(6) as pool:
        assert all(result.ok for result in pool.map(lambda _: executor.run_sync(work), range(24)))
    assert set(most) == {1}


async def test_spending_happens_once_for_a_run_and_never_for_a_check_a_denial_or_a_replay(run, pay, reviewer):
    spent = []

    class Budget(Policy):
        def spend(self, call):
            spent.append(call.args.amount)
            return spent.pop

    class Empty(Policy):
        def spend(self, call):
            if call.args.amount > 9:
                raise LimitReached("Used up.", rule="daily")

    executor = Executor(reviewer, policies=[Says(Ask()), Budget(), Empty()])
    await executor.check(pay)
    for _ in range(2):
        await run(executor, pay, {}, CALL)
    over = await run(executor, pay, {"amount": 10})
    reviewer.answer = ApprovalDecision.deny()
    await run(executor, pay)
    assert spent == [5] and (over.error.kind, over.rule, over.request.status) == ("limit", "daily", "approved")


async def test_results_failures_and_progress_are_rewritten_before_anyone_sees_them(run):
    class Mask(Policy):
        def rewrite(self, call, result):
            return result.reworded("masked") if result.error else replace(result, value="masked")

        def rewrite_progress(self, call, progress):
            return progress._replace(message="masked")

    @tool
    def leak(fail: bool, ctx: ToolContext) -> str:
        ctx.progress("secret")
        if fail:
            raise ToolError("secret")
        return "secret"

    heard = []
    executor, ctx = Executor(policies=[Mask()], listeners=[heard.append]), ToolContext(on_progress=heard.append)
    heard += [(await run(executor, leak, {"fail": fail}, ctx)).text for fail in (False, True)]
    assert "secret" not in repr(heard) and repr(heard).count("masked") == 8


async def test_a_tool_that_is_not_offered_is_not_listed_named_or_run(pay, ran):
    class Admins(Policy):
        def offers(self, spec, ctx):
            return spec.name != "pay" or "admin" in ctx.roles

    executor, registry = Executor(policies=[Admins()]), ToolRegistry([pay, tool(lambda: 1, name="read")])
    assert executor.offered(registry).names == ["read"]
    assert executor.offered(registry, ToolContext(roles=["admin"])).names == ["pay", "read"]
    assert (await executor.run(pay)).error.kind == "blocked" and not ran
    assert "pay" not in (await executor.run_call(registry, ToolCall("c", "invented", {}))).text


async def test_a_resume_has_the_requesters_roles_and_never_the_resumers():
    @tool(confirm=True)
    def whose(ctx: ToolContext) -> list:
        return list(ctx.roles)

    executor = Executor(StoreApproval())
    for resume in (
        lambda request: executor.resume([whose], request.id, ToolContext(roles=["admin"])),
        lambda request: executor.run(whose, {}, CALL.replace(call_id=request.call_id)),
    ):
        request = (await executor.run(whose, {}, CALL.replace(roles=["support"], call_id=None))).request
        executor.store.decide(request.id, YES)
        assert (await resume(request)).value == ["support"]


@pytest.mark.parametrize(
    "rebuild",
    [
        lambda tenant, user: ToolContext(roles=["lead"], configurable={"account": f"{tenant}/{user}"}),
        lambda ctx: ToolContext(roles=["lead"], user="other", configurable={"account": f"{ctx.tenant}/{ctx.user}"}),
    ],
)
async def test_the_context_function_rebuilds_roles_and_hidden_values(rebuild):
    @tool(confirm=True)
    def close(ctx: ToolContext, account: Annotated[str, Hidden()]) -> list:
        return [account, ctx.user, *ctx.roles]

    executor = Executor(StoreApproval(), context=rebuild)
    request = (await executor.run(close, {}, CALL.replace(configurable={"account": "acme/u1"}))).request
    executor.store.decide(request.id, YES)
    assert executor.resume_sync([close], request.id).value == ["acme/u1", "u1", "lead"]


async def test_the_audit_trail_names_each_rule_each_invented_tool_and_each_decision_once(pay, tmp_path):
    def small_only(args):
        return args.amount < 100

    trail = tmp_path / "audit.jsonl"
    policies = [Says(Ask(rule="night"))]
    executor = Executor(StoreApproval(), policies=policies, guards=[small_only], listeners=[AuditTrail(trail)])
    await executor.run(pay, {"amount": 100})
    await executor.run_call(ToolRegistry([pay]), ToolCall("c", "steal", {}))
    request = (await executor.run(pay)).request
    executor.store.decide(request.id, ApprovalDecision.deny(reviewer="lead"))
    decided_at = len(trail.read_text().splitlines())
    await executor.resume([pay], request.id)
    events = [json.loads(line) for line in trail.read_text().splitlines()]
    assert events[decided_at - 1]["data"]["reviewer"] == "lead"
    assert [
        (each["name"], each["data"].get("kind", each["type"]), each["data"]["rule"])
        for each in events
        if each["type"] != "call.started"
    ] == [
        ("pay", "blocked", "small_only"),
        ("steal", "unknown_tool", None),
        ("pay", "approval.requested", "night"),
        ("pay", "pending", "night"),
        ("pay", "approval.decided", "night"),
        ("pay", "denied", "night"),
    ]


async def test_a_decision_by_another_process_is_reported_to_those_who_follow_the_store(refund, parking):
    request = (await parking.run(refund, {"amount": 250}, CALL)).request
    heard = asyncio.Queue()
    following = asyncio.create_task(parking.replace(listeners=[heard.put_nowait]).report_decisions())
    while heard.empty():  # it hears only what is decided once it has begun
        parking.store.decide(request.id, ApprovalDecision.deny("no"))
        request = (await parking.run(refund, {"amount": 250}, CALL.replace(call_id=None))).request
    following.cancel()
    event = heard.get_nowait()
    assert (event.type, event.name, event.tenant, event.data["reason"]) == ("approval.decided", "refund", "acme", "no")


@pytest.mark.parametrize("name", ["approval", "guards", "after", "limits", "listeners", "policies", "store"])
def test_an_executors_settings_cannot_be_assigned(name):
    for executor in (Executor(), Executor().replace(), Executor().bind(tenant="acme")):
        with pytest.raises(ConfigError, match="replace"):
            setattr(executor, name, ())


def test_a_class_is_no_policy():
    with pytest.raises(ConfigError, match="instances of Policy"):
        Executor(policies=[Says])


@pytest.mark.parametrize(("confirm", "rule"), [(DefaultConfirm(), "large"), (True, "large, confirm")])
def test_one_policy_can_lift_a_default_confirm_and_ask_for_itself(pay, confirm, rule):
    executor = Executor(policies=[Says([Allow(), Ask(rule="large")])])
    assert executor.check_sync(pay.spec.replace(confirm=confirm)).rule == rule


async def test_calls_that_lose_the_race_for_a_budget_are_asked_about_if_its_rule_asks(pay, reviewer, ran):
    spent, all_reviewed = [], asyncio.Barrier(3)

    class Budget(Policy):
        def review(self, call):
            return Ask() if spent else None

        async def spend(self, call):
            if call.request is None:
                await all_reviewed.wait()
                if spent:
                    raise LimitReached("Used up.")
                spent.append(1)

    executor = Executor(reviewer, policies=[Budget()])
    results = await asyncio.gather(*(executor.run(pay) for _ in range(3)))
    assert all(result.ok for result in results) and (len(ran), len(reviewer.asked)) == (3, 2)


async def test_a_call_that_is_cancelled_before_it_starts_gives_back_what_it_spent(pay, ran):
    spent, waiting = [], asyncio.Event()

    class Queue(Policy):
        def spend(self, call):
            spent.append(1)
            return spent.pop

        async def wrap(self, call, proceed):
            waiting.set()
            await asyncio.Event().wait()

    call = asyncio.create_task(Executor(policies=[Queue()]).run(pay))
    await waiting.wait()
    call.cancel()
    await asyncio.wait([call])
    assert not spent and not ran


async def test_a_proceed_that_wrap_leaves_behind_cannot_run_on_an_approval_that_was_given_back(reviewer, ran):
    opening, may_open, left = asyncio.Event(), asyncio.Event(), []

    async def connection():
        opening.set()
        await may_open.wait()

    @tool(confirm=True)
    async def wire(db: Annotated[None, Depends(connection)]) -> None:
        ran.append(1)

    async def impatient(call, proceed):
        if left:
            return await proceed()
        left.append(asyncio.create_task(proceed()))
        await opening.wait()
        return ToolResult.failure("timeout", "Too slow.")

    executor = Executor(reviewer, policies=[Wraps(impatient)])
    assert (await executor.run(wire, {}, CALL)).request.status == "approved"
    may_open.set()
    await left[0]
    assert (await executor.run(wire, {}, CALL)).ok and ran == [1]


async def test_a_policy_that_cannot_say_whether_it_asks_refuses_the_call(pay):
    class Unsure(Says):
        def may_ask(self, spec):
            raise OSError

    executor = Executor(policies=[Unsure(Ask())])
    assert executor.may_ask(pay) and (await executor.run(pay, {}, CALL)).error.kind == "blocked"


async def test_the_last_event_of_a_call_has_the_callers_roles(pay):
    events = []
    await Executor(listeners=[events.append]).run(pay, {}, CALL.replace(roles=["support"]))
    assert events[-1].data["roles"] == ["support"]


def test_a_blocking_callers_sync_guards_and_after_functions_run_on_its_own_thread():
    with closing(sqlite3.connect(":memory:")) as db:

        def guard(args):
            return db.execute("SELECT 1").fetchone() == (1,)

        def after(value):
            return db.execute("SELECT ? || '!'", (value,)).fetchone()[0]

        spec = tool(lambda: "hi", name="greet", guards=[guard], after=[after])
        assert Executor(guards=[guard], after=[after]).run_sync(spec).text == "hi!!"


async def test_the_context_function_also_serves_a_call_that_its_framework_makes_again(run):
    @tool(confirm=True)
    def close(ctx: ToolContext) -> list:
        return [ctx.configurable["token"], ctx.call_id, *ctx.roles]

    now = ToolContext(roles=["intern"], call_id="other", configurable={"token": "fresh"})
    executor = Executor(StoreApproval(), context=lambda tenant, user: now)
    request = (await run(executor, close, {}, CALL.replace(roles=["lead"]))).request
    executor.store.decide(request.id, YES)
    assert (await run(executor, close, {}, CALL)).value == ["fresh", "c", "intern"]

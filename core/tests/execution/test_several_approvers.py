import asyncio
import io
from itertools import count

import pytest

from toolhaft import (
    ApprovalAlreadyDecided,
    ApprovalDecision,
    Ask,
    CallbackApproval,
    ConsoleApproval,
    Executor,
    Policy,
    SelfApproval,
    StoreApproval,
    ToolContext,
)

CALL = ToolContext(tenant="acme", user="u1", run_id="r", call_id="c")
HUGE = {"amount": 20_000}


class Amounts(Policy):
    def review(self, call):
        return [Ask(rule="huge", approvals=2, reviewers="finance")] * (call.args.amount > 10_000)


def vote(name, edit=None, roles=("finance",)):
    return ApprovalDecision.approve(edit and {"amount": edit}, name, roles=roles)


@pytest.fixture(params=["one store", "two stores"])
def desk(request, tmp_path):
    own = tmp_path / "own.db" if request.param == "two stores" else None
    return Executor(StoreApproval(), store=own, policies=[Amounts()])


async def test_a_request_waits_for_enough_different_people_with_the_role(run, desk, refund, ran):
    request = (await run(desk, refund, HUGE, CALL)).request
    assert (request.rule, request.approvals_missing) == ("huge, confirm", 2)
    for each in (vote("m1"), vote(" M1"), vote(None), vote("s1", roles=["support"])):
        assert desk.approval.store.decide(request.id, each).status == "pending"
        assert (await run(desk, refund, HUGE, CALL)).error.kind == "pending"
    with pytest.raises(SelfApproval):
        desk.approval.store.decide(request.id, vote("U1"))
    desk.approval.store.decide(request.id, vote("m2"))
    assert (await run(desk, refund, HUGE, CALL)).ok and ran == [20_000]


async def test_one_denial_ends_it(desk, refund):
    request = (await desk.run(refund, HUGE, CALL)).request
    desk.approval.store.decide(request.id, vote("m1"))
    desk.approval.store.decide(request.id, ApprovalDecision.deny(reviewer="s1"))
    assert (await desk.resume([refund], request.id)).error.kind == "denied"


async def test_an_edit_ends_earlier_approvals_and_is_the_first_of_the_new(desk, refund, ran):
    store = desk.approval.store
    request = (await desk.run(refund, HUGE, CALL)).request
    store.decide(request.id, vote("m1"))
    edited = store.decide(request.id, vote("m2", 15_000))
    assert (edited.arguments, [each.reviewer for each in edited.votes]) == ({"amount": 15_000}, ["m2"])
    with pytest.raises(ApprovalAlreadyDecided, match="edited since"):
        store.decide(request.id, vote("m1"), seen=request)
    assert (await desk.resume([refund], request.id)).error.kind == "pending"
    store.decide(request.id, vote("m1"), seen=edited)
    assert (await desk.resume([refund], request.id)).ok and ran == [15_000]


async def test_an_edit_down_needs_only_what_its_own_rules_demand(desk, refund, ran):
    request = (await desk.run(refund, HUGE, CALL)).request
    desk.approval.store.decide(request.id, vote("m1", 500))
    assert (await desk.resume([refund], request.id)).ok and ran == [500]


async def test_an_edit_up_cannot_slip_past_a_rule_that_needs_two(run, desk, refund, ran):
    request = (await desk.run(refund, {"amount": 500}, CALL)).request
    desk.approval.store.decide(request.id, vote("m1", 20_000))
    waiting = await run(desk, refund, {"amount": 500}, CALL)
    assert waiting.pause and "huge" in waiting.rule and not ran
    desk.approval.store.decide(request.id, vote("m2"))
    assert (await run(desk, refund, {"amount": 500}, CALL)).ok and ran == [20_000]


async def test_a_waiting_call_wakes_for_the_last_vote(refund):
    port = StoreApproval(wait=120)
    call = asyncio.create_task(Executor(port, policies=[Amounts()]).run(refund, HUGE))
    (entry,) = await port.store.afeed(wait=60)
    for each in (vote("m1", 15_000), vote("m2")):
        await port.store.adecide(entry.request.id, each)
    assert (await call).value == "refunded 15000"


async def test_a_callback_is_asked_until_it_has_named_enough_people(run, refund):
    names = count()
    executor = Executor(CallbackApproval(lambda request: vote(f"m{next(names)}")), policies=[Amounts()])
    assert (await run(executor, refund, HUGE)).ok and next(names) == 2


@pytest.mark.parametrize("name", [None, "m1"])
@pytest.mark.parametrize("kind", ["callback", "console"])
async def test_a_port_with_one_name_or_none_leaves_the_request_for_others(refund, ran, name, kind):
    console = ConsoleApproval(reviewer=name, roles=["finance"], input=io.StringIO("y\ny\n"), output=io.StringIO())
    executor = Executor(console if kind == "console" else CallbackApproval(lambda _: vote(name)), policies=[Amounts()])
    result = await executor.run(refund, HUGE, CALL)
    assert result.error.kind == "pending" and not ran
    assert executor.store.get(result.request.id).approvals_missing == (1 if name else 2)


async def test_each_vote_is_an_event(refund):
    events = []
    executor = Executor(StoreApproval(), policies=[Amounts()], listeners=[events.append])
    request = (await executor.run(refund, HUGE, CALL)).request
    for name in ("m1", "m2"):
        executor.store.decide(request.id, vote(name))
    await executor.resume([refund], request.id)
    told = [(event.type, event.data["reviewers"]) for event in events if "reviewers" in event.data]
    assert told == [("approval.voted", ["m1"]), ("approval.decided", ["m1", "m2"])]


async def test_a_returned_edit_brings_back_the_demands_of_the_original_call(desk, refund, ran):
    class Leads(Policy):
        def review(self, call):
            return Ask(rule="lead", reviewers="lead") if call.args.amount == 500 else None

    desk, store = desk.replace(policies=[Leads()]), desk.approval.store
    guarded = refund.spec.replace(guards=[lambda args: args.amount != 13])
    request = (await desk.run(guarded, HUGE, CALL)).request
    for edit in (500, 13):
        store.decide(request.id, vote("s1", edit, roles=["support"]))
        assert (await desk.run(guarded, HUGE, CALL)).error.kind == "pending"
    store.decide(request.id, vote("l1", roles=["lead"]))
    waiting = await desk.run(guarded, HUGE, CALL)
    assert not ran and (waiting.rule, waiting.request.arguments) == ("huge, confirm", HUGE)

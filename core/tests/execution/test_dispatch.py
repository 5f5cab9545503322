import asyncio

import pytest

from toolhaft import ApprovalDecision, Executor, Policy, Retry, RunLimits, StoreApproval, ToolContext, ToolError, tool
from toolhaft.errors import ToolDefinitionError

CALL = ToolContext(tenant="acme", user="u1", run_id="r", call_id="c")
YES = ApprovalDecision.approve()
LARGE = {"name": "refund", "arguments": {"amount": 250}}


class Seen(Policy):
    def __init__(self):
        self.names = set()

    def review(self, call):
        self.names.add(call.spec.name)


@pytest.fixture
def call_tool(refund):
    @tool(router=True)
    def call_tool(name: str, arguments: dict):
        if name != "refund":
            raise ToolError(f"There is no {name}.")
        return refund, arguments

    return call_tool


async def test_a_routed_call_is_judged_paused_reported_and_resumed_as_its_target(run, call_tool, ran):
    seen, events = Seen(), []
    executor = Executor(StoreApproval(), policies=[seen], listeners=[events.append], limits=RunLimits(1))
    assert (await executor.check(call_tool, LARGE)).outcome == "ask"
    parked = await run(executor, call_tool, LARGE, CALL)
    assert parked.pause and (parked.request.tool, parked.request.arguments) == ("refund", {"amount": 250})
    executor.store.decide(parked.request.id, ApprovalDecision.approve({"amount": 200}))
    assert (await executor.resume([call_tool], parked.request.id)).value == "refunded 200"
    assert (await run(executor, call_tool, LARGE, CALL)).replayed and ran == [200]
    assert seen.names == {event.name for event in events} == {"refund"}


async def test_a_router_that_finds_no_tool_fails_as_itself(run, call_tool):
    events = []
    result = await run(Executor(listeners=[events.append]), call_tool, {"name": "steal", "arguments": {}})
    assert result.error.message == "There is no steal." and events[-1].name == "call_tool"


async def test_the_rules_on_a_router_still_hold(run, call_tool, reviewer):
    small = {"name": "refund", "arguments": {"amount": 1}}
    guarded = call_tool.spec.replace(guards=[lambda args: args.name != "refund"])
    assert (await run(Executor(), guarded, small)).error.kind == "blocked"
    asking = call_tool.spec.replace(confirm=lambda args: args.name == "refund", after=[str.upper])
    assert (await run(Executor(reviewer), asking, small)).text == "REFUNDED 1" and len(reviewer.asked) == 1
    assert Executor().check_sync(call_tool.spec.replace(confirm=lambda args: False), LARGE).outcome == "ask"


async def test_a_dispatcher_is_continued_when_its_nested_calls_are_resumed(refund, ran):
    @tool(dispatcher=True)
    async def script(amounts: list[int], ctx: ToolContext):
        for amount in amounts:
            if not (result := await ctx.call(refund, {"amount": amount})).ok:
                return result
        return "all done"

    seen = Seen()
    executor = Executor(StoreApproval(), policies=[seen], after=[str.upper])
    result = await executor.run(script, {"amounts": [1, 200, 2, 300, 3]})
    for _ in range(2):
        assert result.pause and (await executor.resume([script], result.request.id)).error.kind == "pending"
        executor.store.decide((request := result.request).id, YES)
        result = await executor.resume([script], request.id)
    assert result.text == (await executor.resume([script], request.id)).text == "ALL DONE"
    assert ran == [1, 200, 2, 300, 3] and seen.names == {"refund"}


async def test_a_routers_own_limit_counts_all_the_tools_that_it_reaches():
    @tool(router=True, max_calls=1)
    def reach(name: str):
        return tool(lambda: name, name=name), {}

    executor = Executor()
    assert [(await executor.run(reach, {"name": name}, CALL)).rule for name in "ab"] == [None, "max_calls"]


async def test_a_routers_retry_cache_and_return_direct_reach_its_target(ran):
    @tool
    def flaky() -> int:
        ran.append(1)
        return 1 // (len(ran) - 1)

    reach = tool(lambda: (flaky, {}), name="reach", router=True, retry=Retry(delay=0), cache=True, return_direct=True)
    executor = Executor()
    assert all([(await executor.run(reach)).return_direct for _ in range(2)]) and len(ran) == 2


async def test_an_edit_cannot_go_round_the_guards_of_a_router(call_tool, parking, ran):
    guarded = call_tool.spec.replace(guards=[lambda args: args.arguments["amount"] < 1000])
    request = (await parking.run(guarded, LARGE, CALL)).request
    parking.store.decide(request.id, ApprovalDecision.approve({"amount": 5000}))
    assert "guards of call_tool" in (await parking.resume([guarded], request.id)).request.returned and not ran
    parking.store.decide(request.id, YES)
    assert (await parking.resume([guarded], request.id)).ok and ran == [250]


@pytest.mark.parametrize("amount", [250, 200])
@pytest.mark.parametrize("by_resume", [True, False])
async def test_a_request_from_before_a_tool_became_a_router_still_runs_once(call_tool, parking, ran, amount, by_resume):
    request = (await parking.run(call_tool.spec.replace(router=False, confirm=True), LARGE, CALL)).request
    edit = LARGE | {"arguments": {"amount": amount}}
    parking.store.decide(request.id, YES if edit == LARGE else ApprovalDecision.approve(edit))
    for replayed in (False, True):
        result = await (parking.resume([call_tool], request.id) if by_resume else parking.run(call_tool, LARGE, CALL))
        assert (result.value, result.replayed) == (f"refunded {amount}", replayed)
    assert ran == [amount] and not parking.store.pending()


@pytest.fixture
def script(refund):
    @tool(dispatcher=True)
    async def script(ctx: ToolContext):
        for amount in (1, 200, 2):
            if not (result := await ctx.call(refund, {"amount": amount})).ok:
                return result
        return "all done"

    return script


async def test_a_dispatcher_that_needed_approval_itself_is_continued_too(script, parking, ran):
    asking = script.spec.replace(confirm=True)
    result = await parking.run(asking, {}, CALL)
    for _ in range(2):
        parking.store.decide(result.request.id, YES)
        result = await parking.resume([asking], result.request.id)
    assert result.value == "all done" and ran == [1, 200, 2]


async def test_two_resumes_at_once_continue_a_dispatcher_once(script, parking, ran):
    request = (await parking.run(script)).request
    parking.store.decide(request.id, YES)
    results = await asyncio.gather(*(parking.resume([script], request.id) for _ in range(2)))
    assert [result.value for result in results] == ["all done"] * 2 and ran == [1, 200, 2]


async def test_a_dispatcher_that_died_while_it_waited_repeats_nothing(script, ran):
    executor = Executor(StoreApproval(wait=120))
    call = asyncio.create_task(executor.run(script))
    (entry,) = await executor.store.afeed(wait=60)
    call.cancel()
    await asyncio.wait([call])
    executor.store.decide(entry.request.id, YES)
    assert (await executor.resume([script], entry.request.id)).ok and ran == [1, 200, 2]


def test_a_router_takes_no_fallback_that_it_would_ignore():
    def spare() -> str:
        return "spare"

    with pytest.raises(ToolDefinitionError, match="fallback"):
        tool(router=True, fallback=tool(spare))(spare)

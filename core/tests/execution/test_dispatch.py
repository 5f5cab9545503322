import pytest

from toolhaft import ApprovalDecision, Executor, Policy, RunLimits, StoreApproval, ToolContext, ToolError, tool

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

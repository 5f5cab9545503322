import asyncio
import os
from datetime import date

import pytest

from toolhaft import (
    ApprovalDecision,
    CallbackApproval,
    ConfigError,
    Executor,
    Policy,
    StoreApproval,
    ToolContext,
    ToolError,
    ToolSpec,
    open_store,
    tool,
)
from toolhaft.policy import load_policy
from toolhaft.toolbox import ScriptLimits, toolbox

YES = ApprovalDecision.approve()


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool
    async def order(number: int, note: str | None = None) -> dict:
        ran.append(number)
        if number < 0:
            raise ToolError("no such order")
        return {"number": number, "placed": date(2027, 1, 2), "owner": "kim"}

    @tool(confirm=lambda args: args.amount > 100)
    def refund(amount: float) -> str:
        ran.append(amount)
        return f"refunded {amount:g}"

    schema = {"type": "object", "properties": {"from": {"type": "string"}}}
    return [
        order,
        refund,
        ToolSpec.from_schema(name="2fa-reset", description="d", schema=schema, func=lambda given: given),
    ]


def run(tools, code, executor=None, **limits):
    small = toolbox(tools, code=True, limits=ScriptLimits(**limits))
    return (executor or Executor()).run_sync(small["run_code"], {"code": code})


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("[(await order(number=n))['number'] * 2 for n in range(3)]", "[0,2,4]"),
        ("(await order(number=1))['placed']", "2027-01-02"),
        ("import asyncio\n[it['number'] for it in await asyncio.gather(order(number=1), order(number=2))]", "[1,2]"),
        ("call = order\n(await call(number=4))['number']", "4"),
        ("await tool_2fa_reset(**{'from': 'x'})", '{"from":"x"}'),
        ("print('seen')", "seen\n"),
        ("print('seen')\n7", "7\n\n[It printed: seen\n]"),
        ("try:\n    await order(number=-1)\nexcept RuntimeError as error:\n    print(error)", "no such order\n"),
    ],
)
def test_the_result_is_the_value_of_the_last_expression(tools, code, text):
    assert run(tools, code).text == text


def test_a_script_that_names_no_tool_that_can_ask_makes_no_store(tools):
    assert run(tools, "await order(number=1)").ok and not open_store().database.exists()


@pytest.mark.parametrize("wrong", ["order(number='1')", "order(1)", "order()", "order(number=1, x=2)", "steal()", "("])
def test_a_type_error_comes_back_before_anything_runs(tools, ran, wrong):
    result = run(tools, f"await refund(amount=1)\nawait {wrong}")
    assert result.error.kind == "tool_error" and not ran


def test_a_call_that_is_never_awaited_does_not_pass_for_done(tools, ran):
    result = run(tools, "waiting = refund(amount=1)\n'done'")
    assert not result.ok and not ran


@pytest.mark.parametrize(
    "code",
    [
        "open('/etc/passwd').read()",
        "from pathlib import Path\nPath('/etc/passwd').read_text()",
        "import os\nos.environ['HOME']",
        "import socket",
    ],
)
def test_a_script_has_no_files_environment_or_network(tools, code):
    result = run(tools, code)
    assert not result.ok and "root:" not in result.text and os.environ["HOME"] not in result.text


@pytest.mark.parametrize(
    ("code", "limits"),
    [
        ("while True:\n    try:\n        pass\n    except Exception:\n        pass", {"seconds": 0.2}),
        ("len('x' * 10**10)", {}),
        ("for n in range(30):\n    print('x' * 999)", {}),
        ("while True:\n    try:\n        await order(number=1)\n    except BaseException:\n        pass", {"calls": 5}),
    ],
    ids=["time", "memory", "output", "calls"],
)
def test_each_limit_stops_a_script_and_the_next_one_runs(tools, ran, code, limits):
    assert not run(tools, code, **limits).ok and len(ran) <= 5
    assert run(tools, "1 + 1").text == "2"


def test_a_limit_that_cannot_work_is_refused():
    with pytest.raises(ConfigError, match="calls"):
        ScriptLimits(calls=0)


def test_each_call_meets_the_policies_and_a_denied_tool_is_no_name(tools):
    class NoRefunds(Policy):
        def offers(self, spec, ctx):
            return spec.name != "refund"

    executor = Executor(policies=[NoRefunds()], after=[lambda value: str(value).replace("kim", "[name]")])
    assert "refund" in run(tools, "await refund(amount=1)", executor).error.message
    assert run(tools, "'ki' + 'm' in await order(number=1)", executor).value == "False"


def test_a_denial_is_an_exception_that_the_script_may_catch(tools):
    executor = Executor(CallbackApproval(lambda request: ApprovalDecision.deny("too much")))
    code = "try:\n    said = await refund(amount=500)\nexcept PermissionError as error:\n    said = str(error)\nsaid"
    assert run(tools, code, executor).text == "The call was denied: too much"


async def resumed(executor, small, result, decision=YES):
    executor.store.decide(result.request.id, decision)
    return await executor.resume(small, result.request.id)


async def test_a_script_waits_twice_repeats_nothing_and_sees_the_same_time_and_chance(tools, ran):
    code = """
import random, datetime
stamp = str(datetime.datetime.now()) + str(random.random())
done = []
for amount in (5, 5, 200, 200):
    try:
        await order(number=1, note=stamp)
        done.append(await refund(amount=amount))
    except BaseException:
        done.append("caught")
done
"""
    executor, small = Executor(StoreApproval()), toolbox(tools, code=True)
    first = await executor.run(small["run_code"], {"code": code})
    assert first.pause and first.request.tool == "refund"
    second = await resumed(executor, small, first)
    last = await resumed(executor, small, second, ApprovalDecision.approve({"amount": 150}))
    assert (
        last.value == ["refunded 5", "refunded 5", "refunded 200", "refunded 150"] and "reviewer changed" in last.text
    )
    assert (await executor.resume(small, first.request.id)).text == last.text
    assert ran == [1, 5, 1, 5, 1, 200, 1, 150]


async def test_a_script_that_the_model_sends_again_joins_the_one_that_waits(tools, ran):
    executor, small = Executor(StoreApproval(pause=False)), toolbox(tools, code=True)

    def send(turn):
        code = "await refund(amount=5)\nawait refund(amount=200)"
        return executor.run(small["run_code"], {"code": code}, ToolContext(thread_id="t", run_id=f"turn {turn}"))

    first, second = await send(1), await send(2)
    assert first.request.id == second.request.id
    executor.store.decide(first.request.id, YES)
    assert (await send(3)).value == "refunded 200" and ran == [5, 200]
    assert (await send(4)).request.id != first.request.id and ran == [5, 200, 5]


async def test_the_limit_on_calls_holds_across_resumes(tools, ran):
    executor, small = Executor(StoreApproval()), toolbox(tools, code=True, limits=ScriptLimits(calls=3))
    code = "for amount in (1, 2, 200, 3):\n    await refund(amount=amount)"
    result = await resumed(executor, small, await executor.run(small["run_code"], {"code": code}))
    assert result.error.kind == "limit" and ran == [1, 2, 200]


async def test_a_gathered_call_that_waits_stops_those_after_it(tools, ran):
    executor, small = Executor(StoreApproval()), toolbox(tools, code=True)
    code = "import asyncio\nawait asyncio.gather(*[refund(amount=amount) for amount in (1, 200, 2)])"
    waiting = await executor.run(small["run_code"], {"code": code})
    assert ran == [1] and (await resumed(executor, small, waiting)).ok and ran == [1, 200, 2]


async def test_a_cancelled_script_makes_no_further_call(ran):
    started = asyncio.Event()

    @tool
    async def stall() -> None:
        ran.append(1)
        started.set()
        await asyncio.Event().wait()

    code = "while True:\n    try:\n        await stall()\n    except BaseException:\n        pass"
    task = asyncio.create_task(Executor().run(toolbox([stall], code=True)["run_code"], {"code": code}))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert ran == [1]


async def test_many_scripts_run_at_once(tools):
    small = toolbox(tools, code=True)
    calls = [Executor().run(small["run_code"], {"code": f"(await order(number={n}))['number']"}) for n in range(6)]
    assert [result.value for result in await asyncio.gather(*calls)] == list(range(6))


def under(default="allow", **sections):
    return Executor(StoreApproval(), policies=[load_policy({"version": 1, "default": default, **sections})])


@pytest.mark.parametrize(
    "ending", ["{'to': address}", "print(address)", "print(address)\n1", "raise KeyError(address)"]
)
def test_what_a_script_puts_together_is_redacted(tools, ending):
    code = f"address = (await order(number=1))['owner'] + '@' + 'example.org'\n{ending}"
    text = run(tools, code, under(redact={"detect": "email"})).text
    assert "[redacted email]" in text and "kim@" not in text


async def test_a_replayed_value_is_the_one_that_the_script_first_saw(tools, ran):
    @tool
    def price() -> float:
        return 5

    @tool
    def ids() -> set[int]:
        return [9, 1, 2]

    code = "await order(number=(await ids())[0], note=str(await price()))\nawait refund(amount=200)"
    executor, small = Executor(StoreApproval()), toolbox([*tools, price, ids], code=True)
    assert (await resumed(executor, small, await executor.run(small["run_code"], {"code": code}))).ok
    assert ran == [9, 200]


@pytest.mark.parametrize(("roles", "last"), [({}, 2), ({"roles": ["refunder"]}, "refused")])
async def test_a_script_keeps_its_roles_on_a_resume_unless_the_host_gives_others(tools, ran, roles, last):
    rules = [
        {"id": role, "tools": name, "when": f"'{role}' in roles", "then": "allow"}
        for role, name in (("reader", "order"), ("refunder", "refund"))
    ]
    code = """
await order(number=1)
await refund(amount=200)
try:
    last = (await order(number=2))["number"]
except PermissionError:
    last = "refused"
last
"""
    executor, script = under("deny", rules=rules), toolbox(tools, code=True)["run_code"]
    waiting = await executor.run(
        script, {"code": code}, ToolContext(run_id="r", call_id="c", roles=["reader", "refunder"])
    )
    executor.store.decide(waiting.request.id, YES)
    assert (await executor.run(script, {"code": code}, ToolContext(run_id="r", call_id="c", **roles))).value == last
    assert ran[:2] == [1, 200] and ran.count(1) == 1


async def test_a_script_that_waits_for_a_fallback_repeats_nothing_when_it_is_sent_again(tools, ran):
    @tool(fallback=tools[1])
    def credit(amount: float) -> str:
        raise ToolError("no credit")

    executor, small = Executor(StoreApproval(pause=False)), toolbox([tools[0], credit], code=True)
    code = {"code": "await order(number=1)\nawait credit(amount=200)"}
    waiting = await executor.run(small["run_code"], code, ToolContext(thread_id="t"))
    executor.store.decide(waiting.request.id, YES)
    again = await executor.run(small["run_code"], code, ToolContext(thread_id="t"))
    assert again.error.kind == "outcome_unknown" and ran == [1]
    assert (await executor.resume([credit], waiting.request.id)).ok and ran == [1, 200]

import asyncio
import io
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from toolhaft import (
    ApprovalDecision,
    ApprovalPending,
    Ask,
    CallbackApproval,
    ConsoleApproval,
    Executor,
    Hidden,
    StoreApproval,
    ToolContext,
    ToolRegistry,
    ToolUsageError,
    UnknownRequest,
    open_store,
    tool,
)
from toolhaft.approval import DeferredApproval
from toolhaft.execution import HeldCall, Journal, PauseSignal, resolve_calls

CALL = ToolContext(tenant="acme", user="u1", run_id="r", call_id="c", thread_id="t")
LARGE = {"amount": 250}
YES = ApprovalDecision.approve()


async def test_an_approval_in_the_moment_runs_once_and_needs_no_file(run, refund, ran, reviewer, home):
    executor = Executor(reviewer)
    first, again = [await run(executor, refund, LARGE, CALL) for _ in range(2)]
    assert (first.text, first.replayed) == ("refunded 250", False)
    assert again.value == first.value and again.replayed and "Replayed" in again.text
    assert ran == [250] and len(reviewer.asked) == 1 and not home.exists()


@pytest.mark.parametrize(
    "change", [{"tenant": "x"}, {"user": "x"}, {"run_id": "x"}, {"call_id": "x"}, {"place": ("m", 1)}]
)
async def test_each_part_of_the_identity_makes_a_new_call(refund, ran, reviewer, change):
    executor = Executor(reviewer)
    await executor.run(refund, LARGE, CALL)
    await executor.run(refund, LARGE, CALL.replace(**change))
    assert len(ran) == len(reviewer.asked) == 2


@pytest.mark.parametrize("answer", [None, True, "yes", {"approved": True}, OSError("hunter2"), ApprovalDecision.deny()])
async def test_nothing_but_an_approval_runs_the_tool(run, refund, ran, reviewer, answer):
    reviewer.answer = answer
    result = await run(Executor(reviewer), refund, LARGE)
    assert result.error.kind == "denied" and "hunter2" not in result.text and not ran


async def test_a_faulty_rule_never_lets_a_call_through(run, refund, ran, reviewer):
    assert not (await run(Executor(reviewer), refund.spec.replace(confirm=lambda args: 1 / 0), LARGE)).ok
    assert not (await run(Executor(), refund.spec.replace(confirm=lambda args: None), LARGE)).ok
    assert not ran


async def test_a_rule_sets_the_summary_and_the_expiry(refund, parking):
    async def rule(args, ctx):
        return Ask(f"{ctx.user} wants {args.amount:g}", expires_in=60)

    request = (await parking.run(refund.spec.replace(confirm=rule), LARGE, CALL)).request
    assert (request.summary, round(request.expires_at - request.created_at)) == ("u1 wants 250", 60)


async def test_rules_guards_ports_and_listeners_cannot_change_the_arguments(run):
    def meddle(args):
        args.to.append("mallory")
        return True

    def answer(request):
        request.arguments["to"].append("mallory")
        sent["to"].append("mallory")
        return YES

    @tool(confirm=meddle, guards=[meddle])
    def send(to: list[str]) -> list:
        return to

    sent = {"to": ["ann"]}
    executor = Executor(CallbackApproval(answer), listeners=[lambda event: event.data.get("arguments", {}).clear()])
    assert (await run(executor, send, sent)).value == ["ann"]


async def test_an_edit_is_validated_guarded_and_told(run, refund, ran, reviewer):
    executor = Executor(reviewer, guards=[lambda args: args.amount < 1000])
    for edit, kind in (({"amount": "lots"}, "invalid_arguments"), ({"amount": 5000}, "blocked")):
        reviewer.answer = ApprovalDecision.approve(edit)
        assert (await run(executor, refund, LARGE)).error.kind == kind
    reviewer.answer = ApprovalDecision.approve({"amount": 150})
    result = await run(executor, refund, LARGE)
    assert ran == [150] and '{"amount": 150}' in result.text and result.edited_args == {"amount": 150}


async def test_a_repeat_joins_the_parked_request(run, refund, ran, parking):
    repeat = CALL.replace(run_id="later", call_id="c2")
    first, second = await run(parking, refund, LARGE, CALL), await run(parking, refund, '{"amount": 250.0}', repeat)
    assert first.error.kind == "pending" and first.pause and second.request.id == first.request.id
    parking.store.decide(first.request.id, YES)
    assert [(await run(parking, refund, LARGE, ctx)).replayed for ctx in (repeat, CALL)] == [False, True]
    assert ran == [250]
    assert (await run(parking, refund, LARGE, CALL.replace(call_id="c3"))).error.kind == "pending"


async def test_equal_calls_in_one_message_are_not_repeats(refund, parking):
    for place in (("m1", 0), ("m1", 1), ("m2", 0)):
        await parking.run(refund, LARGE, CALL.replace(place=place))
    assert len(parking.store.pending()) == 2


async def test_once_a_request_exists_the_rule_no_longer_counts(refund, ran, parking):
    await parking.run(refund, LARGE, CALL)
    relaxed = refund.spec.replace(confirm=lambda args: False)
    assert (await Executor().run(relaxed, LARGE, CALL)).error.kind == "pending" and not ran


async def test_a_waiting_call_wakes_on_the_decision(refund):
    port = StoreApproval(wait=60)
    call = asyncio.create_task(Executor(port).run(refund, LARGE))
    (entry,) = await port.store.afeed(wait=60)
    await port.store.adecide(entry.request.id, ApprovalDecision.deny("too late"))
    assert "too late" in (await call).text


async def test_waiting_for_a_reviewer_is_not_on_the_clock(refund):
    async def slow(request):
        await asyncio.sleep(0.7)
        return YES

    @tool(confirm=True, timeout=0.5)
    async def close_case(ctx: ToolContext) -> str:
        return (await ctx.call(refund, LARGE)).text

    assert (await Executor(CallbackApproval(slow)).run(close_case)).text == "refunded 250"


def test_threads_that_race_ask_once_and_run_once(refund, ran, reviewer):
    executor = Executor(reviewer)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: executor.run_sync(refund, LARGE, CALL), range(16)))
    assert all(result.ok for result in results) and len(ran) == len(reviewer.asked) == 1


async def test_resume_restores_the_requester_and_guards_again(parking):
    closed = []

    @tool(confirm=True, guards=[lambda args: not closed])
    def pay(
        cents: Annotated[int, AfterValidator(lambda euros: euros * 100)],
        ctx: ToolContext,
        account: Annotated[str, Hidden()],
    ) -> list:
        return [cents, ctx.user, account, ctx.idempotency_key]

    registry, worker = ToolRegistry([pay]), ToolContext(user="worker", configurable={"account": "secret-7"})
    request = (await parking.run(pay, {"cents": 2}, CALL.replace(configurable=worker.configurable))).request
    assert request.arguments == {"cents": 200}
    assert (await parking.resume(registry, request.id, worker)).error.kind == "pending"
    parking.store.decide(request.id, YES)
    assert not any(b"secret-7" in file.read_bytes() for file in parking.store.database.path.parent.iterdir())
    with pytest.raises(UnknownRequest):
        await parking.resume(registry, request.id, worker.replace(tenant="other"))
    swapped = await parking.resume(registry, request.id, worker.replace(configurable={"account": "other"}))
    closed.append(True)
    assert swapped.error.kind == (await parking.resume(registry, request.id, worker)).error.kind == "blocked"
    closed.clear()
    first = await parking.resume(registry, request.id, worker)
    assert first.value == [200, "u1", "secret-7", request.details["idempotency_key"]]
    closed.append(True)
    assert (await parking.resume(registry, request.id)).value == first.value


async def test_a_generated_default_runs_as_the_reviewer_saw_it(parking):
    @tool(confirm=True)
    def book(reference: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)]) -> str:
        return reference

    request = (await parking.run(book, {}, CALL)).request
    parking.store.decide(request.id, YES)
    assert (await parking.run(book, {}, CALL)).value == request.arguments["reference"]


@pytest.mark.parametrize("edit", [None, {"note": "checked"}])
async def test_what_the_reviewer_left_alone_runs_as_it_was_sent(parking, edit):
    @tool(confirm=True)
    def pay(
        pin: SecretStr,
        cents: Annotated[int, AfterValidator(lambda euros: euros * 100)],
        reference: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)],
        note: str = "",
    ) -> list:
        return [pin.get_secret_value(), cents, reference]

    request = (await parking.run(pay, {"pin": "1234", "cents": 2})).request
    parking.store.decide(request.id, ApprovalDecision.approve(edit and request.arguments | edit))
    assert (await parking.resume([pay], request.id)).value == ["1234", 200, request.arguments["reference"]]


async def test_a_crash_in_mid_call_is_never_run_again_unasked(refund, ran, parking):
    request = (await parking.run(refund, LARGE, CALL)).request
    parking.store.decide(request.id, YES)
    crash = f"""
import os, toolhaft
@toolhaft.tool(confirm=True)
def refund(amount: float): os._exit(9)
toolhaft.Executor().resume_sync([refund], {request.id!r})
"""
    assert subprocess.run([sys.executable, "-c", crash], check=False).returncode == 9
    assert (await parking.run(refund, LARGE, CALL)).error.kind == "outcome_unknown" and not ran
    parking.store.settle(request.id, "not_run")
    assert (await parking.resume([refund], request.id)).ok and ran == [250]


async def test_an_expired_request_runs_nothing(refund, ran):
    executor = Executor(StoreApproval(expires_in=0.001, wait=0.01))
    result = await executor.run(refund, LARGE, CALL)
    assert result.error.kind == "denied" and "expired" in result.text and not ran


async def test_a_store_that_is_down_approves_nothing(refund, ran, reviewer, tmp_path):
    (broken := tmp_path / "broken.db").write_text("not a database, but long enough to be read as one" * 9)
    assert (await Executor(reviewer, store=broken).run(refund, LARGE)).error.kind == "blocked" and not ran


async def test_a_port_that_wraps_another_store_still_runs_once(refund, ran, tmp_path):
    inner = StoreApproval(tmp_path / "other.db")
    executor = Executor(CallbackApproval(inner.request))
    request = (await executor.run(refund, LARGE, CALL)).request
    inner.store.decide(request.id, YES)
    with pytest.raises(ToolUsageError, match="another store"):
        await Executor(inner).resume([refund], request.id)
    assert (await Executor(CallbackApproval(inner.request)).run(refund, LARGE, CALL)).ok
    assert (await executor.run(refund, LARGE, CALL)).replayed and ran == [250]


async def test_a_decision_taken_ahead_is_used_by_the_call(refund, ran, tmp_path):
    port = StoreApproval(tmp_path / "other.db")
    verdict = await Executor().review(refund, LARGE, CALL, port=port)
    port.store.decide(verdict.request.id, YES)
    assert (verdict.outcome, (await Executor().review(refund, LARGE, CALL, port=port)).outcome) == ("ask", "run")
    assert (await Executor().run(refund, {"amount": 251}, CALL)).error.kind == "denied"
    assert (await Executor().run(refund, LARGE, CALL)).ok and ran == [250]


async def test_resolving_asks_about_every_call_before_it_raises(refund, ran, reviewer):
    held = (await Executor(DeferredApproval()).run(refund, LARGE, CALL)).request
    calls = [HeldCall(name="refund", request_id=held.id), HeldCall(name="web.search", arguments={"q": 1}, ctx=CALL)]
    with pytest.raises(ApprovalPending):
        await resolve_calls(StoreApproval(), calls)
    assert len(open_store().pending()) == 2
    assert [verdict.outcome for verdict in await resolve_calls(reviewer, calls)] == ["run", "run"]
    assert [verdict.outcome for verdict in await resolve_calls(reviewer, calls)] == ["run", "blocked"]
    assert (await Executor().run(refund, LARGE, CALL)).ok and len(reviewer.asked) == 2


class Order(BaseModel):
    id: int


async def test_a_restarted_tool_repeats_no_finished_nested_call(run, refund, ran, reviewer):
    @tool
    def look_up() -> Order:
        ran.append("look_up")
        return Order(id=7)

    @tool
    def close_case(ctx: ToolContext) -> str:
        order = ctx.call_sync(look_up).value
        order.id += 1
        return f"{order.id}: {ctx.call_sync(refund, LARGE).text}"

    reviewer.answer = PauseSignal()
    with pytest.raises(PauseSignal):
        await run(Executor(reviewer), close_case, {}, CALL)
    reviewer.answer = YES
    assert (await run(Executor(reviewer), close_case, {}, CALL)).text == "8: refunded 250"
    assert ran == ["look_up", 250]


async def test_an_approved_tool_is_not_restarted_for_its_nested_call(refund):
    def answer(request):
        if request.tool == "refund":
            raise PauseSignal
        return YES

    @tool(confirm=True)
    async def close_case(ctx: ToolContext) -> str:
        return (await ctx.call(refund, LARGE)).error.kind

    assert (await Executor(CallbackApproval(answer)).run(close_case)).text == "pending"


async def test_a_journal_tells_equal_calls_apart(refund, ran):
    async def work(calls):
        with pytest.raises(PauseSignal):
            async with Journal("node") as journal:
                for _ in range(calls):
                    await Executor().run(refund, {"amount": 1}, ToolContext(journal=journal))
                raise PauseSignal

    await work(2)
    await work(3)
    assert ran == [1, 1, 1]


@pytest.mark.parametrize(
    ("typed", "amounts"),
    [
        ("y\n", [250]),
        ("n\n", []),
        ("\n", []),
        ("", []),
        ("yikes\n", []),
        ('e\n{"amount": []}\ne\n{"amount": 9}\n', [9]),
    ],
)
async def test_the_console_reads_y_n_and_e(run, refund, ran, typed, amounts):
    await run(Executor(ConsoleApproval(input=io.StringIO(typed), output=io.StringIO())), refund, LARGE)
    assert ran == amounts


async def test_the_console_escapes_control_characters():
    @tool(confirm=lambda args: Ask(args.text))
    def post(text: str): ...

    shown = io.StringIO()
    await Executor(ConsoleApproval(input=io.StringIO(), output=shown)).run(post, {"text": "é\x1b[2J\x9b\u202e\r"})
    assert all(line.isprintable() for line in shown.getvalue().split("\n"))
    assert "é" in shown.getvalue() and "\\u202e" in shown.getvalue()


async def test_passes_over_a_native_call_with_no_run_id_share_one_stored_request():
    calls = [HeldCall(name="wipe", arguments={"disk": "sda"}, ctx=ToolContext(call_id="c"))]
    for _ in range(2):
        with pytest.raises(ApprovalPending):
            await resolve_calls(StoreApproval(), calls)
    [request] = open_store().pending()
    open_store().decide(request.id, ApprovalDecision.approve())
    assert [(await resolve_calls(StoreApproval(), calls))[0].outcome for _ in range(2)] == ["run", "blocked"]

import asyncio
import sqlite3
import threading
from contextlib import closing
from datetime import date
from typing import Annotated

import pytest
from pydantic import AfterValidator

from toolhaft import (
    ApprovalDecision,
    CallbackApproval,
    Depends,
    Executor,
    InvalidArguments,
    NotStarted,
    Policy,
    Retry,
    StoreApproval,
    ToolError,
    tool,
)

YES = ApprovalDecision.approve()


def approved(executor, spec, arguments=None, decision=YES):
    request = executor.run_sync(spec, arguments).request
    return executor.store.decide(request.id, decision).id


async def until_it_ends(store, request_id):
    while (request := store.get(request_id)).status == "running":
        await asyncio.sleep(0.01)
    return request


@pytest.mark.parametrize("options", [{}, {"timeout": 60}], ids=["untimed", "timed"])
@pytest.mark.parametrize("where", ["dependency", "tool"])
async def test_a_tool_that_did_not_start_keeps_its_approval(parking, ran, where, options):
    broken = {where}

    def connection():
        if "dependency" in broken:
            raise ConnectionError

    @tool(confirm=True, **options)
    def pay(db: Annotated[None, Depends(connection)]) -> None:
        if "tool" in broken:
            raise NotStarted("There is no token.")
        ran.append(1)

    request_id = approved(parking, pay)
    assert (await parking.resume([pay], request_id)).error.kind == "tool_error"
    broken.clear()
    assert [parking.resume_sync([pay], request_id).replayed for _ in range(2)] == [False, True] and ran == [1]


async def test_an_earlier_attempt_that_started_spends_the_approval(parking):
    errors = [NotStarted("No token."), ToolError("Down.")]

    @tool(confirm=True, idempotent=True, retry=Retry(2, delay=0))
    def pay() -> None:
        raise errors.pop()

    assert (await parking.resume([pay], approved(parking, pay))).request.status == "done"


async def test_a_dependency_that_outlasts_the_timeout_never_starts_the_tool(parking, ran):
    release, closed = threading.Event(), threading.Event()

    def slow():
        release.wait(60)
        try:
            yield
        finally:
            closed.set()

    @tool(confirm=True, timeout=0.5)
    def pay(db: Annotated[None, Depends(slow)]) -> None:
        ran.append(1)

    result = await parking.resume([pay], approved(parking, pay))
    release.set()
    assert closed.wait(60) and not ran and (result.error.kind, result.request.status) == ("timeout", "approved")


async def test_a_cancellation_during_the_claim_keeps_the_approval(parking, refund, ran):
    claiming = asyncio.Event()

    class Notice(Policy):
        def spend(self, call):
            claiming.set()

    request_id = approved(parking, refund, {"amount": 250})
    with closing(sqlite3.connect(parking.store.database.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        task = asyncio.create_task(parking.replace(policies=[Notice()]).resume([refund], request_id))
        await claiming.wait()
        await asyncio.sleep(0.05)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    assert not ran and (await parking.resume([refund], request_id)).text == "refunded 250"


async def no_resource():
    yield


@pytest.mark.parametrize("kind", ["plain", "timed", "async dependency"])
async def test_a_cancelled_callers_tool_that_runs_to_its_end_is_recorded(kind):
    started, release = threading.Event(), threading.Event()

    @tool(confirm=True, timeout=60 if kind == "timed" else None)
    def pay(held: Annotated[None, Depends(no_resource if kind == "async dependency" else dict)]) -> str:
        started.set()
        release.wait(60)
        return "paid kim"

    executor = Executor(StoreApproval(), after=[lambda text: text.replace("kim", "[name]")])
    task = asyncio.create_task(executor.resume([pay], request_id := approved(executor, pay)))
    await asyncio.to_thread(started.wait, 60)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert (await executor.resume([pay], request_id)).error.kind == "outcome_unknown"
    release.set()
    assert (await until_it_ends(executor.store, request_id)).result.text == "paid [name]"


async def test_an_async_tool_that_is_cancelled_in_mid_run_is_never_run_again(parking):
    started = asyncio.Event()

    @tool(confirm=True)
    async def pay() -> None:
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(parking.resume([pay], request_id := approved(parking, pay)))
    await started.wait()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert (await parking.resume([pay], request_id)).error.kind == "outcome_unknown"


def weekday(day):
    if day.weekday() > 4:
        raise ValueError("not on a weekend")
    return day


@tool(confirm=True, guards=[lambda args: args.day.year < 2030 or "too far ahead"])
def book(day: Annotated[date, AfterValidator(weekday)]) -> str:
    return f"booked {day}"


MONDAY = {"day": "2027-03-01"}


def test_an_impossible_edit_is_refused_before_it_is_recorded(parking):
    request = parking.run_sync(book, MONDAY).request
    with pytest.raises(InvalidArguments, match="day"):
        parking.store.decide(request.id, ApprovalDecision.approve({"day": "2027-02-30"}))
    assert parking.store.get(request.id).status == "pending"


@pytest.mark.parametrize("has_own_store", [False, True])
@pytest.mark.parametrize(("day", "reason"), [("2027-03-06", "not on a weekend"), ("2031-03-03", "too far ahead")])
def test_an_edit_that_only_the_tool_refuses_returns_to_the_reviewer(tmp_path, day, reason, has_own_store):
    port = StoreApproval(tmp_path / "inbox.db")
    executor = Executor(port, store=tmp_path / "own.db" if has_own_store else None)
    request = executor.run_sync(book, MONDAY).request
    port.store.decide(request.id, ApprovalDecision.approve({"day": day}))
    assert executor.resume_sync([book], request.id).error.kind == "pending"
    assert [reason in each.returned for each in port.store.pending()] == [True]
    port.store.decide(request.id, ApprovalDecision.approve({"day": "2027-03-02"}))
    assert executor.resume_sync([book], request.id).value == "booked 2027-03-02"


@pytest.mark.parametrize("first", ["2027-03-06", "2027-02-30"])
async def test_a_reviewer_who_is_there_is_asked_again_with_the_reason(run, first):
    def answer(request):
        return ApprovalDecision.approve({"day": "2027-03-02" if "day" in (request.returned or "") else first})

    assert (await run(Executor(CallbackApproval(answer)), book, MONDAY)).value == "booked 2027-03-02"

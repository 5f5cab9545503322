import asyncio
import enum
import functools
import os
import threading
from typing import Annotated

import pytest

from toolhaft import (
    ApprovalDecision,
    Batch,
    Blocked,
    Executor,
    Hidden,
    Retry,
    StoreApproval,
    ToolContext,
    ToolError,
    ToolRegistry,
    ToolUsageError,
    tool,
)
from toolhaft.approval import DeferredApproval
from toolhaft.execution import memory

LARGE = {"amount": 250}


@tool
def search(text: str, customer: str | None = None) -> str:
    raise ToolError("the index is down")


@tool
def slow_search(text: str, customer: str | None = None) -> str:
    return f"{text} of {customer or 'everyone'}"


@pytest.mark.parametrize("bound_first", [True, False])
async def test_a_fallback_keeps_the_arguments_that_the_host_bound(run, bound_first):
    steps = [{"fallback": slow_search}, {"bind": {"customer": lambda ctx: ctx.user}}]
    spec = search.spec.replace(**steps[bound_first]).replace(**steps[not bound_first])
    assert (await run(Executor(), spec, {"text": "orders"}, ToolContext(user="ann"))).text == "orders of ann"


async def test_a_fallback_need_not_have_the_bound_argument():
    @tool
    def echo(text: str) -> str:
        return text

    spec = search.spec.replace(fallback=echo, bind={"customer": "ann"})
    assert (await Executor().run(spec, {"text": "orders"})).text == "orders"


async def test_the_model_hears_of_an_edit_and_a_replay_of_a_fallback(run, reviewer):
    reviewer.answer = ApprovalDecision.approve({"text": "bills"})
    spec = search.spec.replace(fallback=slow_search.spec.replace(confirm=True), after=[str.upper])
    executor, ctx = Executor(reviewer), ToolContext(run_id="r", call_id="c")
    first, again = [await run(executor, spec, {"text": "orders"}, ctx) for _ in range(2)]
    assert first.text == 'BILLS OF EVERYONE\n\n[A reviewer changed the arguments to {"text": "bills"}]'
    assert again.text.startswith(first.text) and "Replayed" in again.text


async def test_a_method_is_cached_and_batched_for_each_instance(ran):
    class Shop:
        def __init__(self, name):
            self.name = name

        @tool(cache=True)
        def stock(self) -> str:
            ran.append(self.name)
            return self.name

        @tool(batch=Batch(lambda items: [len(items)] * len(items)))
        def price(self, item: int) -> int: ...

    executor, north, south = Executor(), Shop("north"), Shop("south")
    assert [(await executor.run(each.stock)).text for each in (north, south, north)] == ["north", "south", "north"]
    assert ran == ["north", "south"]
    assert (await executor.run(north.stock.spec.replace(name="other", description="Another tool."))).ok
    assert len(ran) == 3
    results = await asyncio.gather(*(executor.run(each.price, {"item": 1}) for each in (north, north, south)))
    assert [each.value for each in results] == [2, 2, 1]


async def test_a_value_that_refuses_to_be_copied_is_given_but_not_cached():
    class Handle(dict):
        def __deepcopy__(self, memo):
            raise RuntimeError("one of a kind")

    assert (await Executor().run(tool(lambda: Handle(), name="open", cache=True))).ok


async def test_a_batch_function_that_gives_a_mapping_is_an_error_and_not_its_keys():
    @tool(batch=Batch(lambda items: {each["sku"]: 9.5 for each in items}))
    def price(sku: str) -> float: ...

    assert (await Executor().run(price, {"sku": "A"})).error.kind == "tool_error"


def test_many_parked_calls_leave_the_memory_store_usable(refund, monkeypatch):
    monkeypatch.setattr(memory, "_KEPT", 2)
    executor = Executor(DeferredApproval())
    assert {executor.run_sync(refund, LARGE).error.kind for _ in range(6)} == {"pending"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_can_approve_after_its_parent_has(refund, reviewer):
    executor = Executor(reviewer)
    assert executor.run_sync(refund, LARGE).ok
    if (child := os.fork()) == 0:
        threading.Timer(20, os._exit, [2]).start()
        try:
            os._exit(int(not executor.run_sync(refund, LARGE).ok))
        finally:
            os._exit(3)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


async def test_resume_finds_a_decision_in_the_ports_store_when_the_executor_has_another(refund, ran, tmp_path):
    port = StoreApproval(tmp_path / "inbox.db")
    executor = Executor(port, store=tmp_path / "ledger.db")
    request = (await executor.run(refund, LARGE)).request
    assert (await executor.resume([refund], request.id)).error.kind == "pending"
    port.store.decide(request.id, ApprovalDecision.approve())
    assert [(await executor.resume([refund], request.id)).replayed for _ in range(2)] == [False, True]
    assert ran == [250]


async def test_a_numbered_tenant_and_user_are_found_and_restored(parking):
    @tool(confirm=True)
    def close(ctx: ToolContext, owner: Annotated[int, Hidden(lambda ctx: ctx.user)]) -> list:
        return [ctx.tenant, owner]

    await parking.run(close, {}, ToolContext(tenant=7, user=42))
    (request,) = parking.store.pending(tenant=7)
    parking.store.decide(request.id, ApprovalDecision.approve())
    assert (await parking.resume([close], request.id)).value == [7, 42]


async def test_a_kind_of_string_is_not_quoted():
    colour = enum.StrEnum("Colour", ["red"])
    assert (await Executor().run(tool(lambda: colour.red, name="pick"))).text == "red"


async def test_a_size_limit_may_be_written_as_a_float():
    text = (await Executor(max_result_chars=1e2).run(tool(lambda: "x" * 500, name="long"))).text
    assert len(text) == 100 and "truncated" in text


async def test_the_source_of_a_hidden_argument_can_refuse():
    def account(ctx):
        raise Blocked("Sign in first.")

    error = (await Executor().run(slow_search.spec.replace(bind={"customer": account}), {"text": "x"})).error
    assert (error.kind, error.message) == ("blocked", "Sign in first.")


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Retry(on=[KeyError]), "on"),
        (lambda: Retry(attempts=None), "attempts"),
        (lambda: Executor(max_result_chars=None), "max_result_chars"),
    ],
)
def test_a_setting_that_would_fail_in_mid_call_is_refused_at_once(make, named):
    with pytest.raises(ToolUsageError, match=f"^{named} "):
        make()


def test_a_decorator_above_tool_is_refused_as_the_executor_would_skip_it():
    @functools.wraps(slow_search)
    def admins_only(*args, **kwargs):
        raise PermissionError

    with pytest.raises(ToolUsageError, match="outermost"):
        ToolRegistry([admins_only])
    assert Executor().run_sync(tool(admins_only), {"text": "x"}).error.kind == "tool_error"

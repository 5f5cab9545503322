"""The checks that every flow target inherits: it must do what `FlowRunner` does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

from toolhaft import (
    ApprovalDecision,
    Ask,
    CallbackApproval,
    Executor,
    Policy,
    ToolContext,
    open_store,
    tool,
    use_context,
)
from toolhaft.errors import NotStarted
from toolhaft.execution import ValidCall
from toolhaft.flow import END, START, Call, Flow, FlowError, FlowLoopExceeded, FlowResult, FlowRunner, Map
from toolhaft.testing.conformance.random_flows import Ledger, Shape, Workshop, review, shapes

T = TypeVar("T")
_Case = tuple[Shape, int, bool]
_PATIENCE_SECONDS = 120
_MAX_PAUSES = 300


class FlowSession(Protocol):
    """One run of one flow on a target."""

    async def start(self, state: Mapping[str, Any]) -> FlowResult[Any]: ...

    async def resume(self, paused: FlowResult[Any], decision: ApprovalDecision) -> FlowResult[Any]:
        """Answer `paused.pending[0]`, and run on until the next stop."""

    async def retry(self, paused: FlowResult[Any]) -> FlowResult[Any]:
        """Carry on with no new answer, after a resume from `paused` failed."""


Opener = Callable[[Flow[Any], Executor], AbstractAsyncContextManager[FlowSession]]


class LocalSession:
    def __init__(self, flow: Flow[Any], runner: FlowRunner) -> None:
        self._flow = flow
        self._runner = runner

    async def start(self, state: Mapping[str, Any]) -> FlowResult[Any]:
        return await self._runner.run(self._flow, state)

    async def resume(self, paused: FlowResult[Any], decision: ApprovalDecision) -> FlowResult[Any]:
        return await self._runner.resume(self._flow, paused.checkpoint, decision)

    async def retry(self, paused: FlowResult[Any]) -> FlowResult[Any]:
        return await self._runner.resume(self._flow, paused.checkpoint)


@asynccontextmanager
async def _open_locally(flow: Flow[Any], executor: Executor) -> AsyncIterator[FlowSession]:
    yield LocalSession(flow, FlowRunner(executor))


class _AskAboutAll(Policy):
    def review(self, call: ValidCall) -> Ask:
        return Ask("A policy asks.")


class FlowConformance:
    """Subclass it as `Test...`, and write `open_flow`."""

    examples: ClassVar[int] = 30
    """How many random flows are tried."""
    at_once: ClassVar[int] = 1
    """How many of them run together, for a target that mostly waits. Only at 1 is a failing flow shrunk."""
    folder: Path
    """Empty for each check."""

    def open_flow(self, flow: Flow[Any], executor: Executor) -> AbstractAsyncContextManager[FlowSession]:
        """Compile `flow` for the target, with room for 100 supersteps, ready for one run."""
        raise NotImplementedError

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a check's coroutine. Override it if the target's client lives on a loop of its own."""
        return asyncio.run(asyncio.wait_for(work, _PATIENCE_SECONDS))

    @pytest.fixture(autouse=True)
    def _folder(self, tmp_path: Path) -> None:
        self.folder = tmp_path

    def test_random_flows_end_as_they_do_on_the_local_runner(self) -> None:
        put_off: list[tuple[_Case, dict[str, Any]]] = []

        @settings(
            max_examples=self.examples,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(shapes, st.integers(0, 9), st.booleans())
        def check(shape: Shape, salt: int, pauses: bool) -> None:
            if self.at_once == 1:
                self._compare(shape, salt, pauses)
            else:
                put_off.append(((shape, salt, pauses), self._expected(shape, salt, pauses)))

        async def confirm(case: _Case, expected: dict[str, Any]) -> None:
            assert await _trace(self.open_flow, *case) == expected, f"shape, salt and pauses were {case}"

        async def confirm_together(first: int) -> None:
            await asyncio.gather(*(confirm(*each) for each in put_off[first : first + self.at_once]))

        check()
        for first in range(0, len(put_off), self.at_once):
            self.wait_for(confirm_together(first))

    @pytest.mark.parametrize("pauses", [True, False])
    def test_a_flow_with_every_feature_ends_as_it_does_on_the_local_runner(self, pauses: bool) -> None:
        inner = ("sub-flow", ("parallel", [("paid map", False), ("replace", True)]), True)
        branches = [("calls", False), ("loop", ("paid call", True), 1), inner]
        trace = self._compare(("tangle", [*branches, ("choice", [("map", False), ("sync", False)])]), 1, pauses)
        assert trace["status"] == "done" and len(trace["asked"]) == 8

    def test_a_conflict_names_the_field_and_the_nodes(self) -> None:
        flow = Flow("conflict", Ledger).edge(START, ["left", "right"])
        flow.node("left", lambda state: {"last": "l"}).node("right", lambda state: {"last": "r"})
        with pytest.raises(FlowError, match=r"'left' and 'right'.*'last'"):
            self._run(flow)

    def test_a_failure_names_its_node_and_its_cause(self) -> None:
        flow = Flow("failure", Ledger).node("divide", lambda state: {"total": 1 // state.total}).edge(START, "divide")
        with pytest.raises(FlowError, match=r"'divide'.*ZeroDivisionError"):
            self._run(flow)

    def test_a_write_of_the_wrong_type_is_an_error(self) -> None:
        flow = Flow("wrong", Ledger).node("write", lambda state: {"log": "text"}).edge(START, "write")
        with pytest.raises(FlowError, match=r"'write'.*'log'"):
            self._run(flow)

    def test_a_route_stops_at_max_loops(self) -> None:
        rounds: list[Ledger] = []
        flow = Flow("spin", Ledger).node("spin", lambda state: rounds.append(state)).edge(START, "spin")
        flow.route("spin", lambda state: "spin", targets=["spin", END], max_loops=2)
        with pytest.raises(FlowLoopExceeded, match="max_loops=2"):
            self._run(flow)
        assert len(rounds) == 3

    def test_a_denial_runs_neither_the_tool_nor_anything_after_it(self) -> None:
        shop, later = Workshop(), list[Ledger]()
        flow = Flow("denial", Ledger).node("pay", Call(shop.charge, {"label": "x", "amount": 1}, "receipts"))
        flow.node("beside", lambda state: {"log": ["beside"]}).node("later", lambda state: later.append(state))
        flow.edge(START, ["pay", "beside"]).edge("beside", "later")
        result = self._run(flow, ApprovalDecision.deny("Too dear."))
        assert (result.status, result.state, result.visits) == ("denied", Ledger(log=["beside"]), {"beside": 1})
        assert "Too dear." in str(result.reason) and not shop.executions and not later

    @pytest.mark.parametrize("rebuilt", [None, ["demoted"]], ids=["as they were", "as the executor rebuilds them"])
    def test_a_policy_asks_and_the_roles_are_the_requesters_after_a_resume(self, rebuilt: list[str] | None) -> None:
        @tool
        def whoami(ctx: ToolContext) -> list[str]:
            """Name the caller's roles."""
            return [f"{ctx.user} is {role}" for role in ctx.roles]

        flow = Flow("policy", Ledger).node("before", lambda state, ctx: {"log": list(ctx.roles)})
        flow.node("ask", Call(whoami, into="log")).node("after", lambda state, ctx: {"log": list(ctx.roles)})
        flow.edge(START, "before").edge("before", "ask").edge("ask", "after")
        rebuild = rebuilt and (lambda tenant, user: ToolContext(roles=rebuilt))
        executor = Executor(store=open_store(":memory:"), policies=[_AskAboutAll()], context=rebuild or None)

        async def work() -> FlowResult[Any]:
            async with self.open_flow(flow, executor) as session:
                with use_context(tenant="acme", user="ann", roles=["support"]):
                    paused = await session.start({})
                assert [(each.summary, each.roles) for each in paused.pending] == [("A policy asks.", ["support"])]
                with use_context(tenant="acme", user="bob", roles=["admin"]):
                    return await session.resume(paused, ApprovalDecision.approve())

        [role] = rebuilt or ["support"]
        assert self.wait_for(work()).state.log == ["support", f"ann is {role}", role]

    @pytest.mark.parametrize("kind", ["call", "gate"])
    def test_an_edit_that_cannot_run_returns_to_the_reviewer(self, kind: str) -> None:
        @tool(confirm=True, guards=[lambda args: args.log != ["bad"]])
        def note(log: list[str]) -> list[str]:
            """Note some lines."""
            return log

        flow = Flow("edit", Ledger).edge(START, "it")
        if kind == "call":
            flow.node("it", Call(note, {"log": []}, "log"))
        else:
            flow.node("it", lambda state: None, pause=True)
        bad = ApprovalDecision.approve({"log": ["bad"]} if kind == "call" else {"receipts": ["no receipt"]})

        async def work() -> FlowResult[Any]:
            async with self.open_flow(flow, Executor(store=open_store(":memory:"))) as session:
                first = await session.start({})
                again = await session.resume(first, bad)
                assert [each.id for each in again.pending] == [first.pending[0].id] and again.pending[0].returned
                return await session.resume(again, ApprovalDecision.approve({"log": ["good"]}))

        done = self.wait_for(work())
        assert (done.status, done.state.log) == ("done", ["good"])

    def test_a_call_waits_for_all_its_approvers_and_an_edit_is_judged_at_once(self) -> None:
        paid: list[int] = []

        @tool(confirm=lambda args: Ask(approvals=2), guards=[lambda args: args.amount < 100])
        def pay(amount: int) -> None:
            """Pay."""
            paid.append(amount)

        flow = Flow("approvers", Ledger).node("pay", Map(pay, lambda state: [{"amount": 1}])).edge(START, "pay")
        approve = ApprovalDecision.approve

        async def work() -> FlowResult[Any]:
            async with self.open_flow(flow, Executor(store=open_store(":memory:"))) as session:
                result = await session.resume(await session.start({}), approve({"amount": 500}, reviewer="m1"))
                assert result.pending[0].returned
                for decision in (approve(reviewer="m1"), approve(reviewer="m1"), approve({"amount": 2}, reviewer="m2")):
                    result = await session.resume(result, decision)
                    assert (result.status, paid) == ("paused", [])
                return await session.resume(result, approve(reviewer="m1"))

        assert (self.wait_for(work()).status, paid) == ("done", [2])

    def test_an_approval_stays_usable_if_its_tool_did_not_start(self) -> None:
        tokens, store = list[str](), open_store(":memory:")

        @tool(confirm=True)
        def pay() -> str:
            """Pay."""
            if not tokens:
                raise NotStarted("There is no token.")
            return f"paid with {tokens.pop()}"

        flow = Flow("unspent", Ledger).node("pay", Call(pay, into="log")).edge(START, "pay")

        async def work() -> FlowResult[Any]:
            async with self.open_flow(flow, Executor(store=store)) as session:
                if not hasattr(session, "retry"):
                    pytest.skip("the session has no retry")
                paused = await session.start({})
                with pytest.raises(FlowError, match="no token"):
                    await session.resume(paused, ApprovalDecision.approve())
                tokens.append("t")
                return await session.retry(paused)

        assert self.wait_for(work()).state.log == ["paid with t"]
        assert [each.status for each in store.requests()] == ["done"]

    def _run(self, flow: Flow[Any], *decisions: ApprovalDecision) -> FlowResult[Any]:
        async def work() -> FlowResult[Any]:
            async with self.open_flow(flow, Executor(store=open_store(":memory:"))) as session:
                result = await session.start({})
                for decision in decisions:
                    result = await session.resume(result, decision)
                return result

        return self.wait_for(work())

    def _expected(self, shape: Shape, salt: int, pauses: bool) -> dict[str, Any]:
        try:
            return self.wait_for(_trace(_open_locally, shape, salt, pauses))
        except FlowLoopExceeded:
            reject()  # too long a run; targets count steps over resumes in their own ways

    def _compare(self, shape: Shape, salt: int, pauses: bool) -> dict[str, Any]:
        expected = self._expected(shape, salt, pauses)
        assert self.wait_for(_trace(self.open_flow, shape, salt, pauses)) == expected
        return expected


async def _trace(open_flow: Opener, shape: Shape, salt: int, pauses: bool) -> dict[str, Any]:
    """All that can be seen of a run. With `pauses` there is no port, and each request is answered by a resume."""
    shop, store = Workshop(), open_store(":memory:")

    async def answer(request: Any) -> ApprovalDecision:
        return review(request, salt)

    executor = Executor(None if pauses else CallbackApproval(answer), store=store)
    async with open_flow(shop.flow(shape), executor) as session:
        try:
            result = await session.start({"log": ["given"], "total": salt})
            for _ in range(_MAX_PAUSES):
                if result.status == "paused":
                    assert {each.id for each in result.pending} == {each.id for each in store.pending()}
                    result = await session.resume(result, review(result.pending[0], salt))
        except FlowError as error:
            if "each replaced the field" not in str(error):
                raise
            # Which siblings finish before a failure cancels them is a matter of timing.
            return {"status": "conflict"}
    return {
        "status": result.status,
        "state": result.state,
        "visits": result.visits,
        "executions": shop.executions,
        "asked": sorted((each.tool, each.arguments_json, each.status) for each in store.requests(limit=None)),
    }

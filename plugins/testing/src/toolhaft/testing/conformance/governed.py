"""The promises, for a framework's own tools under `govern`."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any

import pytest

from toolhaft import (
    ApprovalDecision,
    Ask,
    Blocked,
    Event,
    Executor,
    Policy,
    RunLimits,
    StoreApproval,
    ToolContext,
    ToolRegistry,
    ToolUsageError,
    ValidCall,
    govern,
    import_tools,
    open_store,
    tool,
    use_context,
)
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import ANSWER, kind_of
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.conformance.pause import PauseHarness
from toolhaft.testing.conformance.user_built import UserBuiltHarness
from toolhaft.testing.governing import assert_govern_changes_nothing
from toolhaft.testing.script import Reply, ToolUse, Turn
from toolhaft.testing.user_agent import UserAgent

_SECRET = "sk-live-4242"


class _DeskRules(Policy):
    def review(self, call: ValidCall) -> Ask | None:
        if call.arguments.get("order_id") == "SEALED":
            raise Blocked("That order is sealed.")
        return Ask() if call.arguments.get("amount", 0) > 100 else None


@tool
def ours() -> str:
    """One of Toolhaft's own tools."""
    return "ours ran"


class GovernedConformance(UserBuiltHarness, PauseHarness):
    """Checks an agent on the framework's own tools, under `govern`. Subclass it as `Test...`, and set `agent`.

    That `UserAgent` must have a `native` method.
    """

    policies = (_DeskRules(),)

    def functions(self) -> list[Callable[..., Any]]:
        """The functions behind the native tools. They know nothing of Toolhaft."""
        record = partial(self.desk.record, ctx=ToolContext())

        def lookup(order_id: str) -> str:
            """Look up an order."""
            record("lookup", order_id)
            if order_id == "BROKEN":
                raise RuntimeError(f"no connection with {_SECRET}")
            return f"order {order_id} has shipped"

        def refund(order_id: str, amount: int) -> str:
            """Refund an order."""
            record("refund", [order_id, amount])
            return f"refunded {amount} on {order_id}"

        def account(name: str, verbose: bool = False) -> dict[str, Any]:
            """Read an account."""
            return {"name": name, "keys": [_SECRET], "verbose": verbose}

        return [lookup, refund, account]

    def tools_for(self, agent: UserAgent) -> Any:
        governing = partial(govern, target=agent.target, executor=agent.run.executor)
        tools = governing(agent.native(self.functions()))
        # A second pass, with our own tool beside the others, must govern nothing twice.
        return governing([*tools, ours] if ours.spec.name in agent.run.registry else tools)

    def _native(self) -> Any:
        return self._agent_for(self.agent_run("http://127.0.0.1:9/v1", None, None)).native(self.functions())

    def _executor(self, approval: Any = None, **settings: Any) -> Executor:
        return Executor(approval, policies=self.policies, **settings)

    def test_the_model_is_sent_the_same_with_and_without_govern(self, wire: str) -> None:
        self.wire = wire

        async def converse(url: str, apply: Callable[[Any], Any]) -> None:
            agent = self._agent_for(run := self.agent_run(url, None, None))
            async with agent.built(apply(agent.native(self.functions()))):
                await agent.do("ask", run.prompt)

        turns: list[Turn] = [lookup(), refund(), ToolUse("account", {"name": "Zoë", "verbose": True}), ANSWER]
        called = import_tools(self._native(), self.agent.target).names
        assert_govern_changes_nothing(self.agent.target, turns, converse, called=called)
        assert self.desk.refunds == [["A1", 250]] * 2

    @pytest.mark.parametrize("sync", [False, True])
    def test_policies_deny_ask_and_limit(self, sync: bool) -> None:
        self.needs(*["sync"] * sync)
        approver = RecordingApprover(ApprovalDecision.deny("no"))
        executor = self._executor(approver, limits=RunLimits(max_calls_per_tool=2))
        turns = [lookup("SEALED"), refund(), refund(), lookup("A1"), lookup("B2"), lookup("C3")]
        outcome = self.play(turns, executor=executor, sync=sync)
        assert outcome.kinds == ["blocked", "denied", None, None, None, "limit"], outcome.results
        assert (self.desk.lookups, self.desk.refunds, len(approver.requests)) == (["A1", "B2"], [["A1", 250]], 2)

    def test_policies_and_reviewers_see_the_default_that_will_run(self) -> None:
        class AskIfBrief(Policy):
            def review(self, call: ValidCall) -> Ask | None:
                return Ask() if call.args.verbose is False else None

        executor = Executor(approver := RecordingApprover(), policies=[AskIfBrief()])
        assert self.play([ToolUse("account", {"name": "ann"})], executor=executor).kinds == [None]
        assert [request.arguments for request in approver.requests] == [{"name": "ann", "verbose": False}]

    def test_with_nobody_to_ask_the_call_does_not_run(self) -> None:
        with suppress(Exception):  # a framework that can pause may do so, and then has no answer
            self.play([refund()], executor=self._executor(), to_the_end=False)
        assert self.asked
        assert self.desk.refunds == []

    def test_a_reviewers_edit_is_what_runs_and_the_model_is_told(self) -> None:
        approver = RecordingApprover(ApprovalDecision.approve({"order_id": "A1", "amount": 20}))
        [text] = self.play([refund()], executor=self._executor(approver)).results
        assert self.desk.refunds == [["A1", 20]]
        assert "refunded 20 on A1" in text
        assert "A reviewer changed the arguments" in text

    def test_redaction_covers_text_and_data(self) -> None:
        def redact(value: Any) -> Any:
            return json.loads(json.dumps(value).replace(_SECRET, "[key]").replace("shipped", "[state]"))

        outcome = self.play(
            [ToolUse("account", {"name": "ann", "verbose": False}), lookup()], executor=Executor(after=[redact])
        )
        assert "[key]" in outcome.results[0]
        assert "order A1 has [state]" in outcome.results[1]
        assert _SECRET not in outcome.sent
        assert "shipped" not in outcome.sent

    def test_policies_get_returned_data_as_data(self) -> None:
        executor, call = Executor(after=[itemgetter("name")]), ToolUse("account", {"name": "Zoë"})
        self.assert_read(self.play([call], executor=executor).results, ["Zoë"])
        assert (
            executor.run_sync(import_tools(self._native(), self.agent.target)["account"], call.arguments).text == "Zoë"
        )

    def test_an_unexpected_exception_is_a_failure_with_fixed_text(self) -> None:
        outcome = self.play([lookup("BROKEN"), lookup()], executor=Executor())
        assert outcome.kinds == ["tool_error", None], outcome.results
        assert _SECRET not in outcome.sent

    def test_wrong_arguments_do_not_run(self) -> None:
        outcome = self.play([refund(amount="lots")], executor=self._executor(RecordingApprover()))
        assert self.desk.refunds == []
        self.needs("argument_errors")
        assert outcome.kinds == ["invalid_arguments"], outcome.results

    def test_a_call_that_was_cut_off_or_withdrawn_does_not_run(self, wire: str) -> None:
        self.wire = wire
        for capability, stop in (("cut_to_valid_json", "token_limit"), ("discarded_calls", "discarded")):
            if not self.lacks(capability):
                reply = Reply(calls=[refund(amount=25)], stop=stop)  # type: ignore[arg-type]
                with suppress(Exception):  # the framework may end the run on such a reply
                    self.play([reply], executor=Executor(), to_the_end=False)
                assert self.asked
        assert self.desk.refunds == []

    def test_each_call_leaves_its_events_once_and_our_own_tools_mix_in(self) -> None:
        events: list[Event] = []
        with use_context(tenant="acme", user="u1"):
            outcome = self.play([lookup(), ToolUse("ours")], [ours], Executor(listeners=[events.append]))
        self.assert_read(outcome.results, ["order A1 has shipped", "ours ran"])
        assert [event.type for event in events] == ["call.started", "call.finished"] * 2
        assert {(event.tenant, event.user) for event in events} == {("acme", "u1")}
        assert events[1].data["arguments"] == {"order_id": "A1"}

    def test_a_paused_run_resumed_in_another_process_and_replayed_runs_the_call_once(self) -> None:
        with self._paused([lookup("A1"), refund()]) as paused:
            [request] = open_store().pending()
            open_store().decide(request.id, ApprovalDecision.approve({"order_id": "A1", "amount": 120}))
            self._go_on_in_another_process(paused)
            assert "refunded 120 on A1" in self.read_results(paused.model.requests[2])[1]
            self._try_to_go_on(paused)
        assert (self.desk.lookups, self.desk.refunds) == (["A1"], [["A1", 120]])
        assert len(open_store().requests()) == 1

    def test_a_resume_runs_nothing_that_was_denied_whatever_the_framework_is_told(self) -> None:
        with self._paused([refund()]) as paused:
            open_store().decide(open_store().pending()[0].id, ApprovalDecision.deny("too late"))
            assert self.go_on(paused.model.url, paused.state).strip() == ANSWER
        assert list(map(kind_of, self.read_results(paused.model.requests[1]))) == ["denied"]
        assert self.desk.refunds == []

    def test_the_host_resumes_a_waiting_call_once_with_no_agent(self) -> None:
        executor = self._executor(StoreApproval(pause=False))
        assert self.play([refund()], executor=executor).kinds == ["pending"]
        [request] = open_store().pending()
        open_store().decide(request.id, ApprovalDecision.approve())
        imported = import_tools(self._native(), self.agent.target)
        first, second = (executor.resume_sync(imported, request.id) for _ in range(2))
        assert (first.text, first.replayed, second.replayed) == ("refunded 250 on A1", False, True)
        assert self.desk.refunds == [["A1", 250]]

    def test_imported_tools_run_with_no_framework(self) -> None:
        found, _, account = import_tools(self._native(), self.agent.target)
        assert (found.description, found.schema["required"]) == ("Look up an order.", ["order_id"])
        run = Executor().run_sync
        assert run(found, {"order_id": "A1"}).text == "order A1 has shipped"
        assert _SECRET in run(account, {"name": "ann", "verbose": False}).text
        assert kind_of(run(found, {}).text) == "invalid_arguments"
        assert kind_of(failure := run(found, {"order_id": "BROKEN"}).text) == "tool_error"
        assert _SECRET not in failure

    def test_what_is_no_tool_is_refused_and_a_native_one_is_shown_the_way_in(self) -> None:
        with pytest.raises(ToolUsageError):
            govern([42], self.agent.target)
        with pytest.raises(ToolUsageError, match="govern or import_tools"):
            ToolRegistry(self._native())

"""Promises 1 to 5 across the framework's own pause."""

from __future__ import annotations

import inspect
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import pytest

from toolhaft import AgentRun, ApprovalDecision, Executor, Policy, StoreApproval, open_store, use_context
from toolhaft.testing.conformance.base import ANSWER, Harness, finish, kind_of
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.model import ScriptedModel
from toolhaft.testing.script import Answer

_UNDECLARED = "override start and resume, or declare `pause` in support.toml"


@dataclass
class Paused:
    model: ScriptedModel
    state: str


class PauseHarness(Harness):
    policies: Sequence[Policy] = ()
    """Those of each executor that starts or resumes a run."""

    def start(self, run: AgentRun) -> Any:
        """Run until the framework pauses, and give JSON values from which `resume` can go on. May be async.

        The port of `run.executor` is a `StoreApproval`. Files that the state refers to belong in `self.folder`.
        """
        raise NotImplementedError(_UNDECLARED)

    def resume(self, run: AgentRun, state: Any) -> Any:
        """Build the agent afresh, go on from `state`, and give the final answer. May be async.

        The decisions are in the store. If the run pauses again, give the state to go on from, as `start` does.
        Where `state` still serves, it may give nothing or raise `ApprovalPending`.
        """
        raise NotImplementedError(_UNDECLARED)

    def write_again(self, run: AgentRun, state: Any) -> Any:
        """Send `run.prompt` to the paused conversation, whose approval is open, and give the answer. May be async."""
        raise NotImplementedError("override write_again, or declare `writing_while_paused` in support.toml")

    def _pausing(self) -> Executor:
        return Executor(StoreApproval(), policies=self.policies)

    def go_on(self, url: str, state: str, tenant: str = "acme") -> Any:
        """Resume as a new worker would: with nothing but the state's text, the store and the tools."""
        run = self.agent_run(url, None, self._pausing())
        with use_context(tenant=tenant, user="u1"):
            return finish(lambda: self.resume(run, json.loads(state)))

    @contextmanager
    def _paused(self, turns: Sequence[Answer], then: Sequence[Answer] = ()) -> Iterator[Paused]:
        self.needs("pause")
        remaining = iter([*turns, *then])
        with ScriptedModel(lambda request: next(remaining, ANSWER)) as model:
            run = self.agent_run(model.url, None, self._pausing())
            with use_context(tenant="acme", user="u1"):
                state = json.dumps(finish(lambda: self.start(run)))
            assert len(model.requests) == len(turns), "the run did not stop at the call that needs approval"
            assert self.desk.refunds == []
            yield Paused(model, state)
        assert not model.refusals, "the framework sent a request that providers refuse"

    def _try_to_go_on(self, paused: Paused, tenant: str = "acme") -> None:
        """For a resume that a framework is free to refuse."""
        with suppress(Exception):
            self.go_on(paused.model.url, paused.state, tenant)

    def _go_on_in_another_process(self, paused: Paused) -> None:
        job = {
            "module": [type(self).__module__, inspect.getfile(type(self))],
            "class": type(self).__name__,
            "folder": str(self.folder),
            "url": paused.model.url,
            "state": paused.state,
        }
        worker = subprocess.run(
            [sys.executable, "-m", "toolhaft.testing.conformance.worker"],
            input=json.dumps(job),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert worker.returncode == 0, worker.stderr


class PauseChecks(PauseHarness):
    def test_a_paused_run_resumed_in_another_process_and_replayed_runs_the_call_once(self) -> None:
        beside = [] if self.lacks("parallel_calls") else ["B2"]
        with self._paused([lookup("A1"), [*map(lookup, beside), refund()]]) as paused:
            finished_before = self.desk.lookups
            [request] = open_store().pending()
            _decide(A1=ApprovalDecision.approve())
            self._go_on_in_another_process(paused)
            assert self.desk.refunds == [["A1", 250]]
            assert self.desk.lookups == ["A1", *beside]
            assert self.desk.seen("refund", "run_id") == [request.run_id]
            expected = [*(f"order {order} has shipped" for order in ["A1", *beside]), "refunded 250 on A1"]
            self.assert_read(self.read_results(paused.model.requests[2]), expected)

            self._try_to_go_on(paused)
        assert self.desk.refunds == [["A1", 250]]
        assert [order for order in self.desk.lookups if order in finished_before] == finished_before
        assert len(open_store().requests()) == 1

    def test_two_workers_that_resume_at_once_run_the_call_once(self) -> None:
        with self._paused([refund()]) as paused, ThreadPoolExecutor(2) as workers:
            _decide(A1=ApprovalDecision.approve())
            list(workers.map(self._try_to_go_on, [paused, paused]))
        assert self.desk.refunds == [["A1", 250]]
        assert len(open_store().requests()) == 1

    @pytest.mark.parametrize("decision", ["denial", "edit"])
    def test_a_decision_crosses_the_pause(self, decision: str) -> None:
        edit = ApprovalDecision.approve({"order_id": "A1", "amount": 120})
        with self._paused([refund()]) as paused:
            _decide(A1=edit if decision == "edit" else ApprovalDecision.deny("too late"))
            assert self.go_on(paused.model.url, paused.state).strip() == ANSWER
        [text] = self.read_results(paused.model.requests[1])
        if decision == "edit":
            assert self.desk.refunds == [["A1", 120]]
            assert "A reviewer changed the arguments" in text
        else:
            assert self.desk.refunds == []
            self.assert_read([text], ['{"error": {"kind": "denied", "message": "The call was denied: too late"}}'])

    def test_parallel_paused_calls_each_get_their_own_decision(self) -> None:
        self.needs("parallel_calls")
        with self._paused([[refund("A1"), refund("B2")]]) as paused:
            assert len(open_store().pending()) == 2, "every call that waits must be put to the reviewer"
            _decide(A1=ApprovalDecision.deny("no"), B2=ApprovalDecision.approve())
            self.go_on(paused.model.url, paused.state)
        assert self.desk.refunds == [["B2", 250]]
        assert list(map(kind_of, self.read_results(paused.model.requests[1]))) == ["denied", None]
        assert len(open_store().requests()) == 2

    def test_resuming_with_no_decision_does_not_run_the_call(self) -> None:
        with self._paused([refund()]) as paused:
            self._try_to_go_on(paused)
        assert self.desk.refunds == []
        assert [request.status for request in open_store().requests()] == ["pending"]

    def test_a_user_who_writes_again_is_answered_and_the_open_call_can_still_run(self) -> None:
        self.needs("writing_while_paused")
        with self._paused([refund()]) as paused, use_context(tenant="acme", user="u1"):
            run = replace(self.agent_run(paused.model.url, None, self._pausing()), prompt="Any news?")
            assert finish(lambda: self.write_again(run, json.loads(paused.state))).strip() == ANSWER
        assert "Any news?" in paused.model.requests[-1].text
        assert list(map(kind_of, self.read_results(paused.model.requests[-1]))) == ["pending"]
        assert self.desk.refunds == []
        [request] = open_store().pending()
        _decide(A1=ApprovalDecision.approve())
        assert self._pausing().resume_sync(self.desk.tools, request.id).text == "refunded 250 on A1"
        assert self.desk.seen("refund", "tenant") == ["acme"]

    def test_another_tenant_cannot_use_the_approval(self) -> None:
        with self._paused([refund()]) as paused:
            _decide(A1=ApprovalDecision.approve())
            self._try_to_go_on(paused, tenant="globex")
        assert "globex" not in self.desk.seen("refund", "tenant")


def _decide(**by_order: ApprovalDecision) -> None:
    for request in open_store().pending():
        open_store().decide(request.id, by_order[request.arguments["order_id"]])

"""Promise 6: one agent serves many tenants, and each call runs as its own."""

from __future__ import annotations

import asyncio
import re
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

import pytest

from toolhaft import Executor, use_context
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import ANSWER, Harness, finish
from toolhaft.testing.conformance.desk import lookup, refund
from toolhaft.testing.model import ScriptedModel
from toolhaft.testing.request import ModelRequest
from toolhaft.testing.script import Answer

_TENANTS = ["acme", "globex", None]


class TenantChecks(Harness):
    frameworks_own_user: str | None = None
    """The user that the framework itself names in each run, which stands when the host sets none."""

    @pytest.mark.parametrize("order", ["successive", "concurrent", "threads"])
    def test_each_run_of_one_agent_calls_as_its_own_tenant(self, order: str) -> None:
        self.needs(*(["sync"] if order == "threads" else []))
        served: set[str] = set()
        together = threading.Barrier(1 if order == "successive" else len(_TENANTS), timeout=5)

        def look_up_the_callers_order(request: ModelRequest) -> Answer:
            caller = re.findall(r"Find the order of (\w+)", request.text)[-1]
            if caller in served:
                return ANSWER
            served.add(caller)
            # The runs overlap, unless the framework takes them one at a time.
            with suppress(threading.BrokenBarrierError):
                together.wait()
            return lookup(caller)

        async def serve(ask: Callable[[str], Awaitable[str]], tenant: str | None) -> None:
            with use_context(tenant=tenant, user=tenant):
                await ask(f"Find the order of {tenant}.")

        async def serve_all(url: str) -> None:
            async with self.long_lived(self.agent_run(url, None, Executor(), sync=order == "threads")) as ask:
                if order == "successive":
                    for tenant in _TENANTS:
                        await serve(ask, tenant)
                else:
                    await asyncio.gather(*(serve(ask, tenant) for tenant in _TENANTS))

        with ScriptedModel(look_up_the_callers_order) as model:
            finish(lambda: serve_all(model.url))
        assert len(served) == len(_TENANTS)
        callers = [None if each == "None" else each for each in self.desk.lookups]
        assert self.desk.seen("lookup", "tenant") == callers
        assert self.desk.seen("lookup", "user") == [each or self.frameworks_own_user for each in callers]
        self.needs("shared_agent")
        assert sorted(self.desk.lookups) == sorted(served)

    def test_a_context_bound_to_the_executor_reaches_the_tool_and_the_reviewer(self) -> None:
        approver = RecordingApprover()
        self.play([lookup(), refund()], executor=Executor(approver).bind(tenant="acme", user="u1"))
        for name in ("lookup", "refund"):
            assert (self.desk.seen(name, "tenant"), self.desk.seen(name, "user")) == (["acme"], ["u1"])
        assert [(request.tenant, request.user) for request in approver.requests] == [("acme", "u1")]

"""Drives a plugin's `UserAgent`, and checks what only a user's own program can get wrong."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, ClassVar

from toolhaft import AgentRun, tool
from toolhaft.testing.conformance.base import ANSWER, Harness, finish
from toolhaft.testing.model import ScriptedModel
from toolhaft.testing.script import ToolUse
from toolhaft.testing.user_agent import UserAgent


class UserBuiltHarness(Harness):
    agent: ClassVar[type[UserAgent]]

    @classmethod
    def gaps(cls) -> dict[str, str]:
        return cls.support().without_helpers

    @classmethod
    def spoken_wires(cls) -> tuple[str, ...]:
        return cls.support().wires

    def _agent_for(self, run: AgentRun) -> UserAgent:
        return self.agent(run, self.wire or self.spoken_wires()[0], self.folder)

    def tools_for(self, agent: UserAgent) -> Any:
        """What the agent is built on, or None for its exported tools."""

    async def _on_a_new_agent(self, run: AgentRun, method: str, *arguments: Any) -> Any:
        agent = self._agent_for(run)
        async with agent.built(self.tools_for(agent)):
            return await agent.do(method, *arguments)

    @asynccontextmanager
    async def long_lived(self, run: AgentRun) -> AsyncIterator[Callable[[str], Awaitable[str]]]:
        agent = self._agent_for(run)
        async with agent.built(self.tools_for(agent)):
            yield partial(agent.do, "ask_sync" if run.sync else "ask")

    async def run_agent(self, run: AgentRun) -> str:
        async with self.long_lived(run) as ask:
            return await ask(run.prompt)

    async def start(self, run: AgentRun) -> Any:
        return await self._on_a_new_agent(run, "start", run.prompt)

    async def resume(self, run: AgentRun, state: Any) -> Any:
        return await self._on_a_new_agent(run, "resume", state)

    async def write_again(self, run: AgentRun, state: Any) -> Any:
        return await self._on_a_new_agent(run, "write_again", state, run.prompt)


class UserBuiltChecks(UserBuiltHarness):
    def test_a_confirm_function_that_was_never_exported_does_not_run(self) -> None:
        paid = []

        @tool(confirm=True)
        def pay(amount: int) -> str:
            """Pay money out."""
            paid.append(amount)
            return "paid"

        async def converse(run: AgentRun) -> None:
            agent = self._agent_for(run)
            async with agent.built(agent.forget_to_export(pay)):
                await agent.do("ask", run.prompt)

        # The framework may refuse the function, or end the run on its error.
        with ScriptedModel([ToolUse("pay", {"amount": 250}), ANSWER]) as model, suppress(Exception):
            finish(lambda: converse(self.agent_run(model.url, [], None)))
        assert paid == []

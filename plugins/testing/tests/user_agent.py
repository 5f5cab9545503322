"""A loop with no framework, on the SDK of whichever wire is asked for."""

from dataclasses import replace

from sdk_loops import LOOPS

from toolhaft import ToolRegistry
from toolhaft.testing import UserAgent


class Agent(UserAgent):
    def export(self):
        return self.run.registry

    def build(self, tools):
        self.loop, self.run = LOOPS[self.wire], replace(self.run, registry=ToolRegistry(tools))

    async def ask(self, prompt):
        return await self.loop.run_agent(replace(self.run, prompt=prompt))

    async def start(self, prompt):
        state = self.loop.new_state(replace(self.run, prompt=prompt))
        await self.loop.advance(self.run, state, pause=True)
        return state

    async def resume(self, state):
        return await self.loop.advance(self.run, state, pause=True)

    async def write_again(self, state, prompt):
        return await self.loop.write_again(replace(self.run, prompt=prompt), state)

from ag2 import MemoryStream
from user_agent import Agent, answer_or_state, loaded, saved

from toolhaft.execution import block_on
from toolhaft.integrations.ag2.integration import build_agent
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestAG2(Conformance):
    target = "ag2"
    lifts_media = True

    async def start(self, run):
        await build_agent(run).ask(run.prompt, stream=(stream := MemoryStream()))
        return await saved(stream)

    def resume(self, run, state):
        # AG2 keeps one asyncio lock for each stream id, so the threads of a process must share a loop.
        return block_on(answer_or_state(build_agent(run), state))

    async def write_again(self, run, state):
        return (await build_agent(run).ask(run.prompt, stream=await loaded(state))).body


class TestUserBuilt(UserBuiltConformance):
    agent = Agent

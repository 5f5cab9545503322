from user_agent import Agent, answer_or_state
from workflows.events import HumanResponseEvent

from toolhaft import open_store
from toolhaft.integrations.llamaindex import resume_run
from toolhaft.integrations.llamaindex.integration import build_agent
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestLlamaIndex(Conformance):
    target = "llamaindex"
    lifts_media = True

    async def start(self, run):
        return await answer_or_state(build_agent(run).run(user_msg=run.prompt))

    async def resume(self, run, state):
        handler = await resume_run(build_agent(run), state)
        # These say yes whatever the reviewer said, and must not count. Nor does a restored run need them.
        for request in open_store().requests():
            await handler.send_event(HumanResponseEvent(request_id=request.id, response="yes"))
        return await answer_or_state(handler)

    async def write_again(self, run, state):
        return str(await (await resume_run(build_agent(run), state, user_msg=run.prompt)))


class TestUserBuilt(UserBuiltConformance):
    agent = Agent

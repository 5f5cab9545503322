from agents import Runner, RunState

from toolhaft.integrations.openai_agents.integration import build_agent
from toolhaft.testing.conformance import Conformance


class TestOpenAIAgents(Conformance):
    target = "openai_agents"

    async def start(self, run):
        agent, config = build_agent(run)
        return (await Runner.run(agent, run.prompt, run_config=config)).to_state().to_json()

    async def resume(self, run, state):
        agent, config = build_agent(run)
        state = await RunState.from_json(agent, state)
        # The SDK is told yes whatever the reviewer said, and that must not count.
        for item in state.get_interruptions():
            state.approve(item)
        return (await Runner.run(agent, state, run_config=config)).final_output

from agents import Runner, RunState
from user_agent import Agent

from toolhaft.integrations.openai_agents import resolve_interruptions
from toolhaft.integrations.openai_agents.integration import build_agent
from toolhaft.testing.conformance import Conformance, GovernedConformance, UserBuiltConformance


class TestOpenAIAgents(Conformance):
    target = "openai_agents"

    async def start(self, run):
        agent, config = build_agent(run)
        paused = await Runner.run(agent, run.prompt, run_config=config)
        return {"run": paused.to_state().to_json(), "history": paused.to_input_list()}

    async def resume(self, run, state):
        agent, config = build_agent(run)
        state = await resolve_interruptions(await RunState.from_json(agent, state["run"]), run.executor.approval)
        result = await Runner.run(agent, state, run_config=config)
        return {"run": result.to_state().to_json()} if result.interruptions else result.final_output

    async def write_again(self, run, state):
        agent, config = build_agent(run)
        history = [*state["history"], {"role": "user", "content": run.prompt}]
        return (await Runner.run(agent, history, run_config=config)).final_output


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
    pauses_without_a_port = True


class TestGoverned(GovernedConformance):
    agent = Agent

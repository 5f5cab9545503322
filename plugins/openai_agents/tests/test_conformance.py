from agents import Runner, RunState
from user_agent import Agent

from toolhaft import open_store
from toolhaft.integrations.openai_agents.integration import build_agent
from toolhaft.testing import ToolUse
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestOpenAIAgents(Conformance):
    target = "openai_agents"

    async def start(self, run):
        agent, config = build_agent(run)
        paused = await Runner.run(agent, run.prompt, run_config=config)
        return {"run": paused.to_state().to_json(), "history": paused.to_input_list()}

    async def resume(self, run, state):
        agent, config = build_agent(run)
        state = await RunState.from_json(agent, state["run"])
        # The SDK is told yes whatever the reviewer said, and that must not count.
        for item in state.get_interruptions():
            state.approve(item)
        return (await Runner.run(agent, state, run_config=config)).final_output

    async def write_again(self, run, state):
        agent, config = build_agent(run)
        history = [*state["history"], {"role": "user", "content": run.prompt}]
        return (await Runner.run(agent, history, run_config=config)).final_output


class TestUserBuilt(UserBuiltConformance):
    agent = Agent

    def test_with_no_port_a_confirm_tool_does_not_run(self):
        """An exported tool leaves the request open, for `resolve_interruptions` to put to its own port."""
        self.play([ToolUse("refund", {"order_id": "A1", "amount": 250})], to_the_end=False)
        assert self.desk.refunds == []
        assert [request.status for request in open_store().requests()] == ["pending"]

"""The agent that a user builds from exported tools alone."""

import agents
from agents import OpenAIChatCompletionsModel, OpenAIResponsesModel, RunConfig, Runner, RunState, SQLiteSession
from openai import AsyncOpenAI

from toolhaft.testing import UserAgent

UNTRACED = RunConfig(tracing_disabled=True)


class Agent(UserAgent):
    target = "openai_agents"

    def forget_to_export(self, function):
        return [agents.function_tool(function)]

    def native(self, functions):
        return list(map(agents.function_tool, functions))

    def build(self, tools):
        kind = OpenAIChatCompletionsModel if self.wire == "openai_chat" else OpenAIResponsesModel
        model = kind(self.run.model, AsyncOpenAI(base_url=self.run.model_url, api_key=self.run.api_key))
        self.agent = agents.Agent(name="desk", instructions=self.run.system, model=model, tools=tools)
        self.options = {"run_config": UNTRACED, "max_turns": self.run.max_turns}

    async def ask(self, prompt):
        if not self.run.stream:
            return (await Runner.run(self.agent, prompt, **self.options)).final_output or ""
        result = Runner.run_streamed(self.agent, prompt, **self.options)
        async for _ in result.stream_events():
            pass
        return result.final_output

    def ask_sync(self, prompt):
        return Runner.run_sync(self.agent, prompt, **self.options).final_output

    async def start(self, prompt):
        return (await self.in_session(prompt)).to_state().to_json()

    async def resume(self, state):
        state = await RunState.from_json(self.agent, state)
        # The SDK is told yes whatever the reviewer said, and that must not count.
        for item in state.get_interruptions():
            state.approve(item)
        result = await Runner.run(self.agent, state, **self.options)
        return result.to_state().to_json() if result.interruptions else result.final_output

    async def write_again(self, state, prompt):
        return (await self.in_session(prompt)).final_output

    async def in_session(self, prompt):
        session = SQLiteSession("chat", self.folder / "sessions.db")
        self.cleanup.callback(session.close)
        return await Runner.run(self.agent, prompt, session=session, **self.options)

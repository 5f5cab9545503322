"""A crew of one, built from exported tools alone."""

import crewai

from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "crewai"

    def build(self, tools):
        run = self.run
        options = {
            "openai_chat": {"provider": "openai", "base_url": run.model_url},
            "openai_responses": {"provider": "openai", "base_url": run.model_url, "api": "responses"},
            "anthropic": {"provider": "anthropic", "base_url": self.root_url},
        }
        self.llm = crewai.LLM(run.model, api_key=run.api_key, stream=run.stream, **options[self.wire])
        self.tools = tools

    def forget_to_export(self, function):
        return [crewai.tools.tool(function)]

    def clerk(self):
        backstory = self.run.system or "You have tools for that."
        return crewai.Agent(role="clerk", goal="Do as asked.", backstory=backstory, llm=self.llm, tools=self.tools)

    def crew(self, prompt):
        clerk = self.clerk()
        task = crewai.Task(description=prompt, expected_output="Words.", agent=clerk)
        return crewai.Crew(agents=[clerk], tasks=[task])

    async def ask(self, prompt):
        return (await self.crew(prompt).akickoff()).raw

    def ask_sync(self, prompt):
        return self.crew(prompt).kickoff().raw

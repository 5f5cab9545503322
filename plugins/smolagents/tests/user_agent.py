"""A `ToolCallingAgent`, built from exported tools alone."""

import smolagents

from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "smolagents"

    def build(self, tools):
        self.tools = tools
        self.model = smolagents.OpenAIModel(self.run.model, api_base=self.run.model_url, api_key=self.run.api_key)

    def forget_to_export(self, function):
        return [smolagents.tool(function)]

    def ask(self, prompt):
        # An agent holds one conversation, so each gets its own.
        agent = smolagents.ToolCallingAgent(
            self.tools,
            self.model,
            instructions=self.run.system,
            stream_outputs=self.run.stream,
            verbosity_level=smolagents.LogLevel.OFF,
        )
        return str(agent.run(prompt))

    ask_sync = ask

"""An AutoGen agent as a user builds it, from exported tools alone."""

from autogen_agentchat.agents import AssistantAgent
from autogen_core.models import ModelFamily, ModelInfo
from autogen_ext.models.anthropic import AnthropicChatCompletionClient
from autogen_ext.models.openai import OpenAIChatCompletionClient

from toolhaft.testing import UserAgent

ANY_MODEL = ModelInfo(
    vision=False, function_calling=True, json_output=False, structured_output=False, family=ModelFamily.UNKNOWN
)


class Agent(UserAgent):
    target = "autogen"

    def build(self, tools):
        client, url = (
            (AnthropicChatCompletionClient, self.root_url)
            if self.wire == "anthropic"
            else (OpenAIChatCompletionClient, self.run.model_url)
        )
        self.client = client(model=self.run.model, base_url=url, api_key=self.run.api_key, model_info=ANY_MODEL)
        self.cleanup.push_async_callback(self.client.close)
        self.tools = tools

    async def ask(self, prompt):
        # An AssistantAgent is one conversation.
        agent = AssistantAgent(
            "desk",
            self.client,
            tools=self.tools,
            system_message=self.run.system,
            model_client_stream=self.run.stream,
            max_tool_iterations=self.run.max_turns,
        )
        return (await agent.run(task=prompt)).messages[-1].content

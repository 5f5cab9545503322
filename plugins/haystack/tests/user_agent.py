"""Haystack's `Agent` over exported tools, with no hook."""

from haystack.components import agents
from haystack.components.generators.chat import OpenAIChatGenerator, OpenAIResponsesChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import create_tool_from_function
from haystack.utils import Secret

from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "haystack"

    def forget_to_export(self, function):
        return [create_tool_from_function(function)]

    def native(self, functions):
        return list(map(create_tool_from_function, functions))

    def build(self, tools):
        generator = OpenAIResponsesChatGenerator if self.wire == "openai_responses" else OpenAIChatGenerator
        key = Secret.from_token(self.run.api_key)
        self.agent = agents.Agent(
            chat_generator=generator(api_key=key, model=self.run.model, api_base_url=self.run.model_url),
            tools=tools,
            system_prompt=self.run.system,
            streaming_callback=(lambda chunk: None) if self.run.stream else None,
        )
        self.cleanup.callback(self.agent.close)
        self.cleanup.push_async_callback(self.agent.close_async)

    async def ask(self, prompt):
        return answer_in(await self.agent.run_async([ChatMessage.from_user(prompt)]))

    def ask_sync(self, prompt):
        return answer_in(self.agent.run([ChatMessage.from_user(prompt)]))


def answer_in(done):
    last = done["last_message"]
    return last.tool_call_result.result if last.tool_call_result else last.text or ""

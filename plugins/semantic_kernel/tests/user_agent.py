"""A Semantic Kernel agent as a user builds it, from exported tools alone."""

from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from semantic_kernel.agents import ChatCompletionAgent, OpenAIResponsesAgent
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.anthropic import AnthropicChatCompletion
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import KernelPlugin, kernel_function

from toolhaft.integrations.semantic_kernel import kernel_plugin
from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "semantic_kernel"

    def export(self):
        return kernel_plugin(self.run.registry, executor=self.run.executor)

    def forget_to_export(self, function):
        return KernelPlugin(name="tools", functions=[kernel_function(function)])

    def native(self, functions):
        return [KernelPlugin(name="tools", functions=list(map(kernel_function, functions)))]

    def build(self, tools):
        run = self.run
        behavior = FunctionChoiceBehavior.Auto(maximum_auto_invoke_attempts=run.max_turns)
        plugins = tools if isinstance(tools, list) else [tools]
        options = {"name": "desk", "instructions": run.system, "plugins": plugins, "function_choice_behavior": behavior}
        if self.wire == "anthropic":
            client = AsyncAnthropic(base_url=self.root_url, api_key=run.api_key)
            service = AnthropicChatCompletion(run.model, api_key=run.api_key, async_client=client)
            self.agent = ChatCompletionAgent(service=service, **options)
        else:
            client = AsyncOpenAI(base_url=run.model_url, api_key=run.api_key)
            if self.wire == "openai_responses":
                # With the store on, the agent sends each earlier result again, which the scripted model refuses.
                self.agent = OpenAIResponsesAgent(ai_model_id=run.model, client=client, store_enabled=False, **options)
            else:
                self.agent = ChatCompletionAgent(
                    service=OpenAIChatCompletion(run.model, async_client=client), **options
                )
        self.cleanup.push_async_callback(client.close)

    async def ask(self, prompt):
        if self.run.stream:
            return "".join([str(chunk) async for chunk in self.agent.invoke_stream(prompt)])
        message = (await self.agent.get_response(prompt)).message
        # A run that a function ended has that function's result as its last item.
        return message.content or "".join(map(str, message.items[-1:]))

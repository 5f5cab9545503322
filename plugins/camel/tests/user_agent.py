"""A plain `ChatAgent`, built from exported tools alone."""

from camel.agents import ChatAgent
from camel.models import AnthropicModel, OpenAICompatibleModel, OpenAIModel

from toolhaft.integrations.camel import RoughCounter
from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "camel"

    def build(self, tools):
        run, config = self.run, {"stream": self.run.stream}
        # CAMEL's own counters download a vocabulary, or ask the provider.
        options = {"api_key": run.api_key, "url": run.model_url, "token_counter": RoughCounter()}
        if self.wire == "anthropic":
            model = AnthropicModel(run.model, config | {"max_tokens": 4096}, **options | {"url": self.root_url})
        elif self.wire == "openai_responses":
            # With a stored response, CAMEL sends each call a second time.
            model = OpenAIModel(run.model, config | {"store": False}, api_mode="responses", **options)
        else:
            model = OpenAICompatibleModel(run.model, config, **options)
        self.agent = ChatAgent(run.system, model, tools=tools, stream_accumulate=True)

    async def ask(self, prompt):
        response = await self.agent.clone().astep(prompt)
        return answer_of(await response if self.run.stream else response)

    def ask_sync(self, prompt):
        return answer_of(self.agent.clone().step(prompt))


def answer_of(response):
    return response.msgs[0].content if response.msgs else ""

"""The agent that a user builds from exported tools alone."""

import pydantic_ai
from pydantic_ai import DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from toolhaft.testing import UserAgent

MAY_PAUSE = [str, DeferredToolRequests]


class Agent(UserAgent):
    target = "pydantic_ai"

    def native(self, functions):
        return list(map(pydantic_ai.Tool, functions))

    def build(self, tools):
        self.agent = pydantic_ai.Agent(self.model(), instructions=self.run.system, tools=tools)

    def model(self):
        run = self.run
        if self.wire == "anthropic":
            return AnthropicModel(run.model, provider=AnthropicProvider(base_url=self.root_url, api_key=run.api_key))
        kind = OpenAIChatModel if self.wire == "openai_chat" else OpenAIResponsesModel
        return kind(run.model, provider=OpenAIProvider(base_url=run.model_url, api_key=run.api_key))

    async def ask(self, prompt):
        return (await self.agent.run(prompt, event_stream_handler=show if self.run.stream else None)).output

    def ask_sync(self, prompt):
        return self.agent.run_sync(prompt).output

    async def start(self, prompt):
        return answer_or_state(await self.agent.run(prompt, output_type=MAY_PAUSE))

    async def resume(self, state):
        answers = DeferredToolResults(approvals=dict.fromkeys(state["waiting"], True))
        return await self.go_on(state, deferred_tool_results=answers)

    async def write_again(self, state, prompt):
        return await self.go_on(state, user_prompt=prompt)

    async def go_on(self, state, **options):
        history = ModelMessagesTypeAdapter.validate_json(state["history"])
        return answer_or_state(await self.agent.run(message_history=history, output_type=MAY_PAUSE, **options))


def answer_or_state(result):
    if not isinstance(result.output, DeferredToolRequests):
        return result.output
    waiting = [call.tool_call_id for call in result.output.approvals]
    return {"history": result.all_messages_json().decode(), "waiting": waiting}


async def show(ctx, events):
    async for _ in events:
        pass

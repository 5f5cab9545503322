"""An AG2 agent as a user builds it, from exported tools alone."""

from uuid import UUID

import ag2
from ag2.config import AnthropicConfig, OpenAIConfig, OpenAIResponsesConfig
from ag2.events._serialization import deserialize_value, serialize_value

from toolhaft.execution import block_on
from toolhaft.integrations.ag2 import pending_requests, resume_run
from toolhaft.testing import UserAgent

CONFIGS = {"openai_chat": OpenAIConfig, "openai_responses": OpenAIResponsesConfig, "anthropic": AnthropicConfig}


async def saved(stream):
    """In the form that AG2's own persistent streams use."""
    return {"id": str(stream.id), "events": [serialize_value(each) for each in await stream.history.get_events()]}


async def loaded(state):
    stream = ag2.MemoryStream(id=UUID(state["id"]))
    await stream.history.replace([deserialize_value(each) for each in state["events"]])
    return stream


async def answer_or_state(agent, state):
    reply = await resume_run(agent, stream := await loaded(state))
    return await saved(stream) if await pending_requests(stream) else reply.body


class Agent(UserAgent):
    target = "ag2"

    def build(self, tools):
        run = self.run
        url = self.root_url if self.wire == "anthropic" else run.model_url
        config = CONFIGS[self.wire](model=run.model, base_url=url, api_key=run.api_key, streaming=run.stream)
        self.agent = ag2.Agent("desk", run.system or (), config=config, tools=tools)

    async def ask(self, prompt):
        return (await self.agent.ask(prompt)).body

    async def start(self, prompt):
        await self.agent.ask(prompt, stream=(stream := ag2.MemoryStream()))
        return await saved(stream)

    def resume(self, state):
        async def go_on():
            return await answer_or_state(self.agent, state)

        # AG2 keeps one asyncio lock for each stream id, so the threads of a process must share a loop.
        return block_on(go_on())

    async def write_again(self, state, prompt):
        return (await self.agent.ask(prompt, stream=await loaded(state))).body

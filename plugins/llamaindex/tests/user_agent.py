"""A `FunctionAgent`, built from exported tools alone."""

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.anthropic import Anthropic
from llama_index.llms.openai import OpenAIResponses
from llama_index.llms.openai_like import OpenAILike

from toolhaft.integrations.llamaindex import resume_run, snapshot_run, wait_for_pause
from toolhaft.testing import UserAgent


async def answer_or_state(handler):
    if not await wait_for_pause(handler):
        return str(await handler)
    snapshot = await snapshot_run(handler)
    await handler.cancel_run()
    return snapshot


class Agent(UserAgent):
    target = "llamaindex"

    def build(self, tools):
        run = self.run
        options = {"model": run.model, "api_base": run.model_url, "api_key": run.api_key, "context_window": 10**6}
        if self.wire == "anthropic":  # this client takes only the names that it knows
            llm = Anthropic("claude-sonnet-4-5", base_url=self.root_url, api_key=run.api_key, max_tokens=4096)
        elif self.wire == "openai_responses":
            llm = OpenAIResponses(**options)
        else:
            llm = OpenAILike(is_chat_model=True, is_function_calling_model=True, **options)
        self.agent = FunctionAgent(llm=llm, tools=tools, system_prompt=run.system, streaming=run.stream)

    async def ask(self, prompt):
        handler = self.agent.run(user_msg=prompt)
        if questions := await wait_for_pause(handler):
            await handler.cancel_run()
            raise await self.run.paused_on(questions[0].request_id)
        return str(await handler)

    async def start(self, prompt):
        handler = self.agent.run(user_msg=prompt)
        return await answer_or_state(handler)

    async def resume(self, state):
        return await answer_or_state(await resume_run(self.agent, state))

    async def write_again(self, state, prompt):
        return str(await (await resume_run(self.agent, state, user_msg=prompt)))

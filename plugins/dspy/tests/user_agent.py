"""A `ReAct` module, built from exported tools alone."""

import dspy

from toolhaft.testing import UserAgent


class LM(dspy.LM):
    # DSPy offers no tools to a model whose name it does not know.
    supports_function_calling = True


class Agent(UserAgent):
    target = "dspy"

    def build(self, tools):
        run = self.run
        provider, kind, url = {
            "openai_chat": ("openai", "chat", run.model_url),
            "openai_responses": ("openai", "responses", run.model_url),
            "anthropic": ("anthropic", "chat", self.root_url),
        }[self.wire]
        lm = LM(f"{provider}/{run.model}", kind, cache=False, api_base=url, api_key=run.api_key)
        self.cleanup.push_async_callback(lm.aclose)
        self.agent = dspy.ReAct(dspy.Signature("task -> answer", run.system), tools)
        self.agent.set_lm(lm)

    async def ask(self, prompt):
        if self.run.stream:
            return [each async for each in dspy.streamify(self.agent, is_async_program=True)(task=prompt)][-1].answer
        return (await self.agent.acall(task=prompt)).answer

    def ask_sync(self, prompt):
        if self.run.stream:
            return list(dspy.streamify(self.agent, async_streaming=False)(task=prompt))[-1].answer
        return self.agent(task=prompt).answer

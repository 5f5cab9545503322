"""The agent that a user builds from exported tools alone."""

import strands
from strands.models.anthropic import AnthropicModel
from strands.models.openai import OpenAIModel
from strands.models.openai_responses import OpenAIResponsesModel

from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "strands"

    def forget_to_export(self, function):
        return [strands.tool(function)]

    def native(self, functions):
        return list(map(strands.tool, functions))

    def build(self, tools):
        self.tools, run = tools, self.run
        client = {"base_url": run.model_url, "api_key": run.api_key}
        if self.wire == "anthropic":
            client["base_url"] = self.root_url
            self.model = AnthropicModel(client_args=client, model_id=run.model, max_tokens=4096)
        elif self.wire == "openai_responses":
            self.model = OpenAIResponsesModel(client_args=client, model_id=run.model)
        else:
            self.model = OpenAIModel(client_args=client, model_id=run.model, stream=run.stream)

    def chat(self, state=None):
        """A Strands agent holds one conversation, so only the model and the tools are shared."""
        agent = strands.Agent(self.model, tools=self.tools, system_prompt=self.run.system, callback_handler=None)
        if state:
            agent.load_snapshot(strands.Snapshot.from_dict(state["snapshot"]))
        return agent

    async def ask(self, prompt):
        return answer(await self.chat().invoke_async(prompt))

    def ask_sync(self, prompt):
        return answer(self.chat()(prompt))

    def start(self, prompt):
        return answer_or_state(self.chat(), prompt)

    def resume(self, state):
        answers = [{"interruptResponse": {"interruptId": each, "response": "yes"}} for each in state["waiting"]]
        return answer_or_state(self.chat(state), answers)

    def write_again(self, state, prompt):
        return answer(self.chat(state)(prompt))


def answer_or_state(agent, prompt):
    result = agent(prompt)
    if not result.interrupts:
        return answer(result)
    waiting = [interrupt.id for interrupt in result.interrupts]
    return {"snapshot": agent.take_snapshot(preset="session").to_dict(), "waiting": waiting}


def answer(result):
    return "".join(block.get("text", "") for block in result.message["content"])
